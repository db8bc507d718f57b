#include "json_table/default_value.hpp"

#include "pg/list.hpp"

extern "C" {
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parser.h"
}

namespace jsonlake::json_table {
namespace {

bool is_literal(Node *raw) {
    while (IsA(raw, TypeCast))
        raw = castNode(TypeCast, raw)->arg;
    return IsA(raw, A_Const);
}

Const *evaluate(Node *expression) {
    assign_expr_collations(nullptr, expression);
    return castNode(Const, evaluate_expr(reinterpret_cast<Expr *>(expression), exprType(expression),
                                         exprTypmod(expression), exprCollation(expression)));
}

} // namespace

Node *parse_default(const char *text) {
    // This mode reads all that may follow SELECT.
    const RawStmt *statement = linitial_node(RawStmt, raw_parser(text, RAW_PARSE_PLPGSQL_EXPR));
    const SelectStmt *select = castNode(SelectStmt, statement->stmt);
    SelectStmt *targets_only = makeNode(SelectStmt);
    targets_only->targetList = select->targetList;
    const ResTarget *target = list_length(select->targetList) == 1 && equal(select, targets_only)
                                  ? linitial_node(ResTarget, select->targetList)
                                  : nullptr;
    if (target == nullptr || target->name != nullptr)
        ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("DEFAULT must be followed by one value"));
    if (!is_literal(target->val))
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH), errmsg("DEFAULT value must be a constant"),
                errhint("Apply COALESCE to the column for a value that is computed."));

    ParseState *state = make_parsestate(nullptr);
    state->p_sourcetext = text;
    return transformExpr(state, target->val, EXPR_KIND_FROM_FUNCTION);
}

Node *jsonb_constant(const char *json) {
    const Datum value = DirectFunctionCall1(jsonb_in, CStringGetDatum(json));
    return pg::as_node(makeConst(JSONBOID, -1, InvalidOid, -1, value, false, false));
}

Const *behavior_value(Node *constant, const ColumnSpec &column) {
    // A domain's constraints apply only when the value is used.
    int32 typmod = column.typmod;
    const Oid type = getBaseTypeAndTypmod(column.type, &typmod);
    const Oid source_type = exprType(constant);

    if (IsA(constant, Const) && castNode(Const, constant)->constisnull)
        return nullptr;
    if (source_type == JSONBOID)
        return evaluate(constant);
    if (source_type == BOOLOID && column.truth_as_number)
        return behavior_value(parse_default(DatumGetBool(evaluate(constant)->constvalue) ? "1" : "0"), column);
    if (source_type == BOOLOID && type != BOOLOID && type != INT4OID)
        return evaluate(jsonb_constant(DatumGetBool(evaluate(constant)->constvalue) ? "true" : "false"));

    // An explicit cast would cut a string that is too long.
    const TYPCATEGORY category = TypeCategory(type);
    const bool is_string = category == TYPCATEGORY_STRING || category == TYPCATEGORY_BITSTRING;
    Node *cast = coerce_to_target_type(nullptr, constant, source_type, type, typmod,
                                       is_string ? COERCION_ASSIGNMENT : COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1);
    if (cast == nullptr)
        ereport(ERROR, errcode(ERRCODE_CANNOT_COERCE),
                errmsg("cannot cast DEFAULT value of type %s to %s", format_type_be(source_type),
                       format_type_be(column.type)));

    // Labelled with the column's type, a value for a domain over jsonb is not taken for JSON that needs converting.
    Const *value = evaluate(cast);
    value->consttype = column.type;
    return value;
}

} // namespace jsonlake::json_table
