// AND, OR, NOT, tests for null and truth, CASE and COALESCE. Kernels cannot fail, so an arm is computed
// for all rows of a batch. But a constant in it can, so it is not computed unless some row reaches it.
#include "pg/list.hpp"
#include "pg/tree.hpp"
#include "scan/compiler.hpp"
#include "scan/value_kernel.hpp"

extern "C" {
#include "optimizer/optimizer.h"
}

namespace jsonlake::scan {
namespace {

struct Arms {
    std::vector<Kernel *> kernels;
    bool guard_constants = false; // whether any but the first has a fallible constant
};

class ArmsKernel : public Kernel {
public:
    ArmsKernel(Stage &stage, const Arms &arms)
        : Kernel(stage, arms.kernels.back()->form(), arms.kernels), guards_constants_(arms.guard_constants) {}

    // Asking the arms would evaluate their constants.
    bool is_free_of_errors() override { return !guards_constants_ && Kernel::is_free_of_errors(); }

protected:
    template <class Test>
    bool any_row(const Test &test) const {
        for (uint32 row = 0; row < result_.count; ++row)
            if (test(row))
                return true;
        return false;
    }

private:
    bool guards_constants_;
};

// A kernel of any number of inputs, which are collected first so that no vector is in hand while PostgreSQL is called.
class InputList {
public:
    InputList(Compiler &compiler, Stage &stage) : compiler_(compiler), stage_(stage), arms_(*make<Arms>()) {}

    void add(void *expression) {
        auto *node = static_cast<Node *>(expression);
        const bool is_guarded = !arms_.kernels.empty() && has_fallible_constant(node);
        arms_.guard_constants |= is_guarded;
        // Inner arms would be chosen by rows that never reach this one.
        arms_.kernels.push_back(is_guarded && chooses_fallible_constant(node) ? nullptr
                                                                              : compiler_.kernel(node, stage_));
    }
    void add_all(const List *nodes) {
        for (Node *node : pg::each<Node>(nodes))
            add(node);
    }

    template <class Type, class... Arguments>
    Kernel *into(Arguments... arguments) const {
        const bool is_complete = std::ranges::find(arms_.kernels, nullptr) == arms_.kernels.end();
        return is_complete ? make<Type>(stage_, arms_, arguments...) : nullptr;
    }

private:
    Compiler &compiler_;
    Stage &stage_;
    Arms &arms_;
};

// AND is decided by the first false, and OR by the first true.
class ConnectiveKernel final : public ArmsKernel {
public:
    ConnectiveKernel(Stage &stage, const Arms &arms, bool decisive)
        : ArmsKernel(stage, arms), decisive_(decisive ? 1 : 0) {}

    bool is_never_true() override {
        return decisive_ != 0 ? std::ranges::all_of(inputs_, &Kernel::is_never_true)
                              : std::ranges::any_of(inputs_, &Kernel::is_never_true);
    }

private:
    void compute() override {
        const uint32 count = stage_.count();
        result_.begin(count);
        std::fill_n(result_.integers.begin(), count, 1 - decisive_);
        const auto is_open = [this](uint32 row) {
            return result_.integers[row] != decisive_ && !result_.is_unusual(row);
        };
        for (Kernel *input : inputs_) {
            if (!any_row(is_open))
                break;
            const Vector &next = input->evaluate();
            if (next.all_present && result_.all_present) {
                for (uint32 row = 0; row < count; ++row)
                    result_.integers[row] = next.integers[row] == decisive_ ? decisive_ : result_.integers[row];
                continue;
            }
            result_.all_present = false;
            for (uint32 row = 0; row < count; ++row) {
                if (!is_open(row))
                    continue;
                uint8 &state = result_.statuses[row];
                state |= next.statuses[row];
                if (next.statuses[row] == status::present && next.integers[row] == decisive_) {
                    result_.integers[row] = decisive_;
                    state = status::present;
                }
            }
        }
    }

    int64 decisive_;
};

// IS [NOT] NULL, TRUE, FALSE or UNKNOWN, by its answers for false, true and null.
class TestKernel final : public Kernel {
public:
    TestKernel(Kernel *input, std::array<bool, 3> answers)
        : Kernel(input->stage(), Form::Integer, {input}), answers_(answers) {}

    bool is_never_true() override { return !answers_[0] && !answers_[2] && inputs_[0]->is_never_true(); }

private:
    void compute() override {
        const Vector &in = inputs_[0]->evaluate();
        result_.begin(in.count);
        const bool reads_value = answers_[0] != answers_[1];
        for (uint32 row = 0; row < in.count; ++row) {
            result_.integers[row] =
                answers_[in.statuses[row] != status::present ? 2 : reads_value && in.integers[row] != 0];
            if (in.is_unusual(row))
                result_.set(row, status::unusual);
        }
    }

    std::array<bool, 3> answers_;
};

// The inputs are conditions and results in turn, and last the default; for COALESCE, just results.
class ChoiceKernel final : public ArmsKernel {
public:
    ChoiceKernel(Stage &stage, const Arms &arms, bool has_conditions)
        : ArmsKernel(stage, arms), has_conditions_(has_conditions) {}

private:
    void compute() override {
        const uint32 count = stage_.count();
        result_.begin(count);
        Array<bool> decided;
        std::fill_n(decided.begin(), count, false);
        const auto is_open = [&](uint32 row) { return !decided[row]; };
        for (auto input = inputs_.begin(); input != inputs_.end() && any_row(is_open); ++input) {
            const bool is_default = input + 1 == inputs_.end();
            const Vector &test = (*input)->evaluate();
            Kernel *const arm = has_conditions_ && !is_default ? *++input : *input;
            for (uint32 row = 0; row < count; ++row) {
                if (decided[row])
                    continue;
                if (test.is_unusual(row))
                    result_.set(row, status::unusual);
                else if (is_default || (has_conditions_ ? test.is_true(row) : test.statuses[row] == status::present))
                    result_.copy(row, arm->evaluate(), row);
                else
                    continue;
                decided[row] = true;
            }
        }
    }

    bool has_conditions_;
};

Kernel *test_kernel(Kernel *input, std::array<bool, 3> answers) {
    return input != nullptr ? make<TestKernel>(input, answers) : nullptr;
}

Kernel *not_kernel(Kernel *input) {
    if (input == nullptr)
        return nullptr;
    return unary_kernel(Form::Integer, Fallible::No, input, [](const Vector &in, uint32 row, Vector &out) {
        out.integers[row] = in.integers[row] == 0;
        return true;
    });
}

Kernel *null_test_kernel(Compiler &compiler, const NullTest *test, Stage &stage) {
    const bool wants_null = test->nulltesttype == IS_NULL;
    if (Locator *place = compiler.place(pg::as_node(test->arg))) {
        Kernel *has_value = lift(has_value_kernel(*place), stage);
        return wants_null ? not_kernel(has_value) : has_value;
    }
    return test_kernel(compiler.kernel(pg::as_node(test->arg), stage), {!wants_null, !wants_null, wants_null});
}

Kernel *truth_test_kernel(Compiler &compiler, const BooleanTest *test, Stage &stage) {
    const BoolTestType type = test->booltesttype;
    const bool negated = type == IS_NOT_TRUE || type == IS_NOT_FALSE || type == IS_NOT_UNKNOWN;
    std::array<bool, 3> answers{negated, negated, negated};
    answers[type == IS_FALSE || type == IS_NOT_FALSE ? 0 : type == IS_TRUE || type == IS_NOT_TRUE ? 1 : 2] = !negated;
    return test_kernel(compiler.kernel(pg::as_node(test->arg), stage), answers);
}

// CASE x WHEN y compares a stand-in for x, perhaps cast, with y. Any stand-in within y is another construct's.
Node *with_subject(Node *part, Expr *subject) {
    if (IsA(part, CaseTestExpr))
        return pg::as_node(subject);
    Node *copy = pg::copy_node(part);
    if (IsA(copy, RelabelType))
        castNode(RelabelType, copy)->arg =
            reinterpret_cast<Expr *>(with_subject(pg::as_node(castNode(RelabelType, copy)->arg), subject));
    List *arguments = IsA(copy, OpExpr)     ? castNode(OpExpr, copy)->args
                      : IsA(copy, FuncExpr) ? castNode(FuncExpr, copy)->args
                                            : NIL;
    if (arguments != NIL)
        linitial(arguments) = with_subject(static_cast<Node *>(linitial(arguments)), subject);
    return copy;
}

} // namespace

Kernel *logic_kernel(Compiler &compiler, Node *node, Stage &stage) {
    InputList inputs(compiler, stage);
    switch (nodeTag(node)) {
    case T_BoolExpr: {
        const BoolExpr *expression = castNode(BoolExpr, node);
        if (expression->boolop == NOT_EXPR)
            return not_kernel(compiler.kernel(static_cast<Node *>(linitial(expression->args)), stage));
        inputs.add_all(expression->args);
        return inputs.into<ConnectiveKernel>(expression->boolop == OR_EXPR);
    }
    case T_NullTest:
        return null_test_kernel(compiler, castNode(NullTest, node), stage);
    case T_BooleanTest:
        return truth_test_kernel(compiler, castNode(BooleanTest, node), stage);
    case T_CoalesceExpr:
        inputs.add_all(castNode(CoalesceExpr, node)->args);
        return inputs.into<ChoiceKernel>(false);
    case T_CaseExpr: {
        const CaseExpr *expression = castNode(CaseExpr, node);
        for (const CaseWhen *arm : pg::each<CaseWhen>(expression->args)) {
            Node *condition = pg::as_node(arm->expr);
            if (expression->arg != nullptr) {
                condition = with_subject(condition, expression->arg);
                if (pg::any_node(condition, [](Node *part) { return IsA(part, CaseTestExpr); }))
                    return nullptr;
            }
            inputs.add(condition);
            inputs.add(arm->result);
        }
        inputs.add(expression->defresult);
        return inputs.into<ChoiceKernel>(true);
    }
    default:
        return nullptr;
    }
}

} // namespace jsonlake::scan
