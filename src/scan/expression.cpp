#include "scan/expression.hpp"

#include "pg/list.hpp"
#include "scan/syntax.hpp"

extern "C" {
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
}

namespace jsonlake::scan {
namespace {

class ExecutorExpression final : public Expression {
public:
    ExecutorExpression(Stage &stage, Oid type, Node *program, const List *inputs, PlanState *parent)
        : Expression(stage, type), program_(program), inputs_(inputs), parent_(parent), home_(CurrentMemoryContext) {}

private:
    struct Remembered {
        bool is_known;
        NullableDatum value;
    };

    // Most expressions never get here, since their kernel has served every row.
    void prepare() {
        MemoryContext caller_context = MemoryContextSwitchTo(home_);
        TupleDesc descriptor = CreateTemplateTupleDesc(list_length(inputs_));
        AttrNumber column = 0;
        for (const Expression *input : pg::each<Expression>(inputs_))
            TupleDescInitEntry(descriptor, ++column, nullptr, input->type(), -1, 0);
        context_ = parent_ != nullptr ? CreateExprContext(parent_->state) : CreateStandaloneExprContext();
        context_->ecxt_outertuple = ExecStoreAllNullTuple(MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual));
        get_typlenbyval(type(), &length_, &is_by_value_);

        Kernel *only_input =
            list_length(inputs_) == 1 ? static_cast<Expression *>(linitial(inputs_))->kernel() : nullptr;
        if (only_input != nullptr && &only_input->stage() == &stage_ && !varies_by_itself(program_)) {
            coded_input_ = only_input;
            memo_context_ = AllocSetContextCreate(home_, "jsonlake dictionary", ALLOCSET_SMALL_SIZES);
        }
        state_ = ExecInitExpr(reinterpret_cast<Expr *>(program_), parent_);
        MemoryContextSwitchTo(caller_context);
    }

    // The result is copied to `into`, since it may be one of the inputs.
    NullableDatum run(uint32 position, MemoryContext into) {
        TupleTableSlot *slot = context_->ecxt_outertuple;
        for (int column = 0; Expression * input : pg::each<Expression>(inputs_)) {
            const NullableDatum value = input->value(stage_.position_in(input->stage(), position));
            slot->tts_values[column] = value.value;
            slot->tts_isnull[column++] = value.isnull;
        }
        ResetExprContext(context_);
        NullableDatum result{};
        result.value = ExecEvalExprSwitchContext(state_, context_, &result.isnull);
        if (!result.isnull && !is_by_value_) {
            MemoryContext caller_context = MemoryContextSwitchTo(into);
            result.value = datumCopy(result.value, false, length_);
            MemoryContextSwitchTo(caller_context);
        }
        return result;
    }

    NullableDatum compute(uint32 position) override {
        if (state_ == nullptr)
            prepare();
        const Vector *input = coded_input_ != nullptr ? &coded_input_->evaluate() : nullptr;
        if (input == nullptr || !input->is_coded() || input->statuses[position] != status::present)
            return run(position, CurrentMemoryContext);

        if (memo_.use(input->dictionary, {}))
            MemoryContextReset(memo_context_);
        Remembered &remembered = memo_[input->integers[position]];
        if (remembered.is_known)
            return remembered.value;
        if (MemoryContextMemAllocated(memo_context_, false) > static_cast<Size>(work_mem) * 1024)
            return run(position, CurrentMemoryContext);
        remembered = {true, run(position, memo_context_)};
        return remembered.value;
    }

    Node *program_;
    const List *inputs_;
    PlanState *parent_;
    MemoryContext home_;
    ExprContext *context_ = nullptr;
    ExprState *state_ = nullptr;
    int16 length_ = 0;
    bool is_by_value_ = false;

    Kernel *coded_input_ = nullptr;
    MemoryContext memo_context_ = nullptr;
    DictionaryMemo<Remembered> memo_;
};

class ConstantKernel final : public Kernel {
public:
    explicit ConstantKernel(Expression &expression)
        : Kernel(expression.stage(), form_of(expression.type())), expression_(expression) {}

private:
    void compute() override {
        result_.begin(1);
        result_.set_datum(0, expression_.type(), expression_.value(0));
    }

    Expression &expression_;
};

} // namespace

void Expression::remember(uint32 position) {
    version_ = 0;
    const Vector *vector = kernel_ != nullptr ? &kernel_->evaluate() : nullptr;
    if (vector != nullptr && vector->statuses[position] == status::present) {
        value_ = {vector->datum(position, scratch_), false};
    } else if (vector != nullptr && vector->statuses[position] == status::null) {
        value_ = {0, true};
    } else {
        if (context_ == nullptr)
            context_ = AllocSetContextCreate(parent_context_, "jsonlake value", ALLOCSET_SMALL_SIZES);
        MemoryContextReset(context_);
        MemoryContext caller_context = MemoryContextSwitchTo(context_);
        value_ = compute(position);
        MemoryContextSwitchTo(caller_context);
    }
    version_ = stage_.version();
    position_ = position;
}

Outlook Operand::outlook() {
    if (!kernel_->is_free_of_errors() && expression_.may_raise())
        return Outlook::Unknown;
    return kernel_->is_never_true() ? Outlook::NoRows : Outlook::NoErrors;
}

Expression *executor_expression(Stage &stage, Node *program, const List *inputs, PlanState *parent) {
    return make<ExecutorExpression>(stage, exprType(program), program, inputs, parent);
}

Kernel *constant_kernel(Expression &expression) {
    return make<ConstantKernel>(expression);
}

} // namespace jsonlake::scan
