// A kernel computes an expression for all selected rows of a stage. vector.hpp has the rule that they all keep.
#pragma once

#include "pg/memory.hpp"
#include "scan/stage.hpp"

namespace jsonlake::scan {

// What a segment holds of a value that is read straight from one of its columns. With neither, all are NULL.
struct StoredValues {
    segment::DecimalColumn *numbers = nullptr;
    segment::StringColumn *strings = nullptr;
};

class Kernel {
public:
    Kernel(Stage &stage, Form form, std::vector<Kernel *> inputs = {})
        : stage_(stage), inputs_(std::move(inputs)), result_(form) {}
    virtual ~Kernel() = default;

    const Vector &evaluate() {
        if (version_ != stage_.version()) {
            compute();
            version_ = stage_.version();
        }
        return result_;
    }

    Stage &stage() const { return stage_; }
    Form form() const { return result_.form; }

    // For a constant or a parameter: its value, as the first of a vector.
    virtual const Vector *constant() { return nullptr; }

    // These speak of all rows of the current segment, and may say no whenever they cannot tell.
    virtual bool is_free_of_errors();
    virtual bool is_never_true() { return false; }
    virtual std::optional<StoredValues> stored_values() { return std::nullopt; }

protected:
    virtual void compute() = 0;

    Stage &stage_;
    std::vector<Kernel *> inputs_;
    Vector result_;

private:
    uint64 version_ = 0;
};

// Kernels live in the current memory context.
template <class Type, class... Arguments>
Type *make(Arguments &&...arguments) {
    return pg::make_owned<Type>(CurrentMemoryContext, std::forward<Arguments>(arguments)...);
}

enum class Fallible : bool { No, Yes };

// A strict function of one or two arguments. `Function` sets a row of the result, or returns false for an unusual one.
// It is also called for rows that are null, which hold zeros.
template <class Function>
class StrictKernel : public Kernel {
public:
    StrictKernel(Form form, Fallible fallible, Kernel *a, Kernel *b, Function function)
        : Kernel(a->stage(), form, {a, b}), fallible_(fallible), function_(std::move(function)) {}

    bool is_free_of_errors() override { return fallible_ == Fallible::No && Kernel::is_free_of_errors(); }

private:
    void compute() override {
        const Vector &a = inputs_[0]->evaluate();
        const Vector &b = inputs_[1]->evaluate();
        result_.begin_strict(a, b);
        for (uint32 row = 0, count = a.count; row < count; ++row)
            if (!function_(a, b, row, result_)) [[unlikely]]
                result_.set(row, result_.statuses[row] == status::present ? status::unusual : result_.statuses[row]);
    }

    Fallible fallible_;
    Function function_;
};

template <class Function>
Kernel *binary_kernel(Form form, Fallible fallible, Kernel *a, Kernel *b, Function function) {
    return make<StrictKernel<Function>>(form, fallible, a, b, function);
}

template <class Function>
Kernel *unary_kernel(Form form, Fallible fallible, Kernel *a, Function function) {
    return binary_kernel(form, fallible, a, a,
                         [function](const Vector &in, const Vector & /*same*/, uint32 row, Vector &out) mutable {
                             return function(in, row, out);
                         });
}

// Remembers one result for each entry of the current dictionary.
template <class Result>
class DictionaryMemo {
public:
    // Returns whether it forgot what it had.
    bool use(const Dictionary &dictionary, Result unknown) {
        if (std::exchange(serial_, dictionary.serial) == dictionary.serial)
            return false;
        results_.assign(dictionary.entries.size(), unknown);
        return true;
    }
    Result &operator[](int64 code) { return results_[code]; }

private:
    uint64 serial_ = 0;
    json::Buffer<Result> results_;
};

// The values of a kernel of an earlier stage, repeated for the rows that come from each.
Kernel *lift(Kernel *kernel, Stage &stage);

// For an expression that has no kernel: every row is unusual.
Kernel *unusual_kernel(Stage &stage, Form form);

} // namespace jsonlake::scan
