// Turns the query's expressions into leaves, kernels and programs for PostgreSQL's executor.
#pragma once

#include "scan/document_stage.hpp"
#include "scan/expression.hpp"
#include "scan/unnest_stage.hpp"

#include <map>
#include <set>
#include <string>

namespace jsonlake::scan {

// A column of a function in FROM.
struct FunctionColumn {
    enum class Kind : uint8_t { Element, ElementText, Ordinality, TableColumn, RecordField };

    Kind kind;
    Branch *branch;
    json_table::Column *column = nullptr;
    const FormData_pg_attribute *field = nullptr;
};

// A call of a function or an operator.
struct Call {
    Oid function;
    std::string_view operator_name; // of a built-in operator only
    const List *arguments;
    Oid type;
    Oid collation;

    Node *argument(int index) const { return static_cast<Node *>(list_nth(arguments, index)); }
};

// All that it makes lives in the current memory context.
class Compiler {
public:
    Compiler(DocumentStage &documents, const Source &source, PlanState *parent)
        : documents_(documents), source_(source), parent_(parent) {}

    void define(Index range_index, AttrNumber attribute, const FunctionColumn &column) {
        columns_[{range_index, attribute}] = column;
    }
    Stage &stage_of_function_column(Index range_index, AttrNumber attribute) const;

    // A volatile expression is evaluated for each row of `stage`, and any other for each row of its own.
    Operand &operand(Node *node, Stage &stage);

    // The same, for a caller that asks for vectors too.
    Operand &vector_operand(Node *node, Stage &stage);

    // Null unless the expression has one value for the whole scan. That is at position 0.
    Operand *constant(Node *node);

    // Null if the expression has none.
    Kernel *kernel(Node *node, Stage &stage);

    // Where a jsonb expression lies, if it is a path into a document or into an item of one.
    Locator *place(Node *node);
    Locator *place(const Access &access);

    // Where the value lies that a text expression gives as ->> does, if it is of that kind.
    Locator *text_place(Node *node);

    // For EXPLAIN.
    void note_read(const Locator &place, std::span<const json::Step> below = {});
    const std::set<std::string> &paths_read() const { return paths_read_; }
    const List *without_kernel() const { return without_kernel_; }
    bool builds_documents() const { return builds_documents_; }

private:
    struct Compiled {
        Node *node;
        Expression *expression;
    };

    Expression &compile(Node *node, Stage &latest);
    Kernel *kernel(Expression &expression, Stage &stage);
    Expression *compile_leaf(Node *node);
    Expression *compile_function_column(const FunctionColumn &column);
    Expression *compile_access(Locator &locator, const Access &access);
    Node *extract_inputs(Node *node, Stage &stage, bool is_always_evaluated, List *&inputs);
    Stage &stage_of(Node *node);
    bool is_document(const Var *variable) const;

    DocumentStage &documents_;
    Source source_;
    PlanState *parent_;
    std::map<std::pair<Index, AttrNumber>, FunctionColumn> columns_;
    std::vector<Compiled> compiled_;
    std::map<std::pair<Expression *, Stage *>, Kernel *> lifted_;
    std::set<std::string> paths_read_;
    List *without_kernel_ = NIL;
    bool builds_documents_ = false;
};

// Each returns null for an expression that is not of its kind, or whose arguments have no kernels.
Kernel *logic_kernel(Compiler &compiler, Node *node, Stage &stage);
Kernel *comparison_kernel(Compiler &compiler, const Call &call, Stage &stage);
Kernel *membership_kernel(Compiler &compiler, const ScalarArrayOpExpr *test, Stage &stage);
Kernel *arithmetic_kernel(Compiler &compiler, const Call &call, Stage &stage);
Kernel *cast_kernel(Compiler &compiler, const Call &call, Stage &stage);
Kernel *io_cast_kernel(Compiler &compiler, const CoerceViaIO *cast, Stage &stage);
Kernel *calendar_kernel(Compiler &compiler, const Call &call, Stage &stage);

// Empty for an operator that is not built in.
std::string_view builtin_operator_name(Oid operator_oid);

} // namespace jsonlake::scan
