// An expression of the query, evaluated by a kernel where that can and row by row where it cannot.
#pragma once

#include "scan/kernel.hpp"

extern "C" {
#include "nodes/execnodes.h"
}

namespace jsonlake::scan {

class Expression {
public:
    Expression(Stage &stage, Oid type) : stage_(stage), type_(type), parent_context_(CurrentMemoryContext) {}
    virtual ~Expression() = default;

    Stage &stage() const { return stage_; }
    Oid type() const { return type_; }

    // Null if it has none.
    Kernel *kernel() const { return kernel_; }
    void set_kernel(Kernel *kernel) { kernel_ = kernel; }

    // For a row of its own stage. It is computed once for all later rows that come from that, and lasts until the
    // expression is asked about another.
    NullableDatum value(uint32 position) {
        if (position != position_ || version_ != stage_.version())
            remember(position);
        return value_;
    }

    // False only if no row of the current segment can make it raise an error.
    virtual bool may_raise() { return kernel_ == nullptr || !kernel_->is_free_of_errors(); }

protected:
    // The exact value, in the current memory context or in `scratch_`.
    virtual NullableDatum compute(uint32 position) = 0;

    Stage &stage_;
    json::Bytes scratch_;

private:
    void remember(uint32 position);

    Oid type_;
    Kernel *kernel_ = nullptr;
    MemoryContext parent_context_;
    MemoryContext context_ = nullptr;
    uint64 version_ = 0;
    uint32 position_ = 0;
    NullableDatum value_{};
};

// An expression as the rows of its own or of a later stage see it.
class Operand {
public:
    // vector() and outlook() need a kernel.
    Operand(Expression &expression, Stage &stage, Kernel *kernel = nullptr)
        : expression_(expression), stage_(stage), kernel_(kernel) {}

    Expression &expression() const { return expression_; }
    Stage &stage() const { return stage_; }
    Oid type() const { return expression_.type(); }

    const Vector &vector() { return kernel_->evaluate(); }
    NullableDatum value(uint32 position) {
        return expression_.value(stage_.position_in(expression_.stage(), position));
    }

    // As a condition.
    bool is_true(uint32 position) {
        const NullableDatum result = value(position);
        return !result.isnull && DatumGetBool(result.value);
    }
    Outlook outlook();

private:
    Expression &expression_;
    Stage &stage_;
    Kernel *kernel_;
};

// Runs PostgreSQL's executor on `program`, in which OUTER_VAR's columns stand for `inputs`.
Expression *executor_expression(Stage &stage, Node *program, const List *inputs, PlanState *parent);

// Evaluates an expression of the first stage once, for the kernels that use it.
Kernel *constant_kernel(Expression &expression);

} // namespace jsonlake::scan
