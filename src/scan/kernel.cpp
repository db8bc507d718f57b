#include "scan/kernel.hpp"

namespace jsonlake::scan {
namespace {

class LiftKernel final : public Kernel {
public:
    LiftKernel(Kernel *input, Stage &stage) : Kernel(stage, input->form(), {input}) {}

    bool is_never_true() override { return inputs_[0]->is_never_true(); }
    std::optional<StoredValues> stored_values() override { return inputs_[0]->stored_values(); }

private:
    void compute() override {
        const Vector &from = inputs_[0]->evaluate();
        const uint32 count = stage_.count();
        result_.begin(count);
        result_.dictionary = from.dictionary;
        result_.all_present = from.all_present;
        const auto gather = [&](auto &to, const auto &values) {
            for (uint32 row = 0; row < count; ++row)
                to[row] = values[stage_.parent_position(row)];
        };
        if (!from.all_present)
            gather(result_.statuses, from.statuses);
        if (from.form == Form::Text && !from.is_coded())
            gather(result_.texts, from.texts);
        else
            gather(result_.integers, from.integers);
        if (from.form == Form::Decimal)
            gather(result_.scales, from.scales);
    }
};

class BroadcastKernel final : public Kernel {
public:
    BroadcastKernel(Kernel *input, Stage &stage) : Kernel(stage, input->form(), {input}) {}

    const Vector *constant() override { return &inputs_[0]->evaluate(); }
    bool is_free_of_errors() override { return !constant()->is_unusual(0); }

private:
    void compute() override {
        const uint32 count = stage_.count();
        const uint64 scan = inputs_[0]->stage().version();
        if (std::exchange(scan_, scan) != scan || count > filled_) {
            const Vector &value = *constant();
            result_.begin(filled_ = std::min(std::max(count, filled_) * 2, max_rows));
            for (uint32 row = 0; row < filled_; ++row)
                result_.copy(row, value, 0);
        }
        result_.count = count;
    }

    uint64 scan_ = 0;
    uint32 filled_ = 0;
};

class UnusualKernel final : public Kernel {
public:
    UnusualKernel(Stage &stage, Form form) : Kernel(stage, form) {
        result_.begin(max_rows);
        for (uint32 row = 0; row < max_rows; ++row)
            result_.set(row, status::unusual);
    }

    bool is_free_of_errors() override { return false; }

private:
    void compute() override { result_.count = stage_.count(); }
};

} // namespace

bool Kernel::is_free_of_errors() {
    return std::ranges::all_of(inputs_, &Kernel::is_free_of_errors);
}

Kernel *lift(Kernel *kernel, Stage &stage) {
    if (&kernel->stage() == &stage)
        return kernel;
    if (kernel->stage().depth() == 0)
        return make<BroadcastKernel>(kernel, stage);
    return make<LiftKernel>(lift(kernel, *stage.parent()), stage);
}

Kernel *unusual_kernel(Stage &stage, Form form) {
    return make<UnusualKernel>(stage, form);
}

} // namespace jsonlake::scan
