#include "scan/statistics.hpp"

#include "pg/list.hpp"
#include "pg/tree.hpp"
#include "scan/sample.hpp"

#include <unordered_map>

extern "C" {
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/placeholder.h"
#include "parser/parsetree.h"
#include "utils/acl.h"
}

namespace jsonlake::scan {
namespace {

// What samples have found, by the fingerprint of their data and their expression. When the data grows, so does that.
class SampleCache {
public:
    // `take` runs in a memory context of its own, and returns bytes that are copied.
    template <class Take>
    std::string_view get(uint64 key, const Take &take) {
        if (const auto known = entries_.find(key); known != entries_.end())
            return known->second;
        MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "jsonlake sample", ALLOCSET_DEFAULT_SIZES);
        MemoryContext caller_context = MemoryContextSwitchTo(context);
        const std::string_view bytes = take();
        MemoryContextSwitchTo(caller_context);

        if (entries_.size() == max_entries)
            entries_.clear();
        const std::string_view kept = entries_.emplace(key, bytes).first->second;
        MemoryContextDelete(context);
        return kept;
    }

private:
    static constexpr size_t max_entries = 500;

    std::unordered_map<uint64, std::string> entries_;
} cache;

double sampled_rows(const Lineage &lineage, size_t functions) {
    double rows = 0;
    const auto count = [&] {
        rows = count_sampled_rows({lineage.table, lineage.functions.first(functions)});
        return std::string_view(reinterpret_cast<const char *>(&rows), sizeof rows);
    };
    return json::load<double>(cache.get(lineage.fingerprint + functions, count).data());
}

// If not, only leakproof operators may be applied to the sampled values.
bool may_see_all_rows(PlannerInfo *root, const Table &table) {
    const RangeTblEntry *entry = planner_rt_fetch(table.rel->relid, root);
    const Oid user = OidIsValid(table.rel->userid) ? table.rel->userid : GetUserId();
    return entry->securityQuals == NIL && pg_class_aclcheck(entry->relid, user, ACL_SELECT) == ACLCHECK_OK;
}

// Core looks for the ends of a histogram in the relation's indexes, and asserts that only a table has any.
RelOptInfo *without_indexes(RelOptInfo *function) {
    RelOptInfo *&copy = Notes::of(function).without_indexes;
    if (copy == nullptr)
        copy = static_cast<RelOptInfo *>(MemoryContextAlloc(GetMemoryChunkContext(function), sizeof *copy));
    *copy = *function;
    copy->indexlist = NIL;
    return copy;
}

// Null if there are none.
HeapTuple sampled_statistics(const Lineage &lineage, Node *expression) {
    expression = without_placeholders(expression);
    // The sample holds rows that the query never sees, and those must not raise an error.
    if (chooses_fallible_constant(expression))
        return nullptr;
    const double rows = total_rows(lineage);
    const std::string_view bytes = cache.get(lineage.fingerprint ^ fingerprint_of(expression), [&] {
        HeapTuple row = analyze_sample(lineage, expression, rows);
        return row != nullptr ? std::string_view(reinterpret_cast<const char *>(row->t_data), row->t_len) : "";
    });
    HeapTupleData row{static_cast<uint32>(bytes.size()),
                      {},
                      InvalidOid,
                      reinterpret_cast<HeapTupleHeader>(const_cast<char *>(bytes.data()))};
    return !bytes.empty() ? heap_copytuple(&row) : nullptr;
}

bool supply(PlannerInfo *root, const Lineage &lineage, Node *expression, VariableStatData *data) {
    if (form_of(exprType(expression)) == Form::None)
        return false;
    // The planner asks again for each element of an IN list.
    Notes &notes = Notes::of(data->rel);
    if (!equal(notes.last_sampled, expression)) {
        MemoryContext caller_context = MemoryContextSwitchTo(GetMemoryChunkContext(data->rel));
        notes.last_statistics = sampled_statistics(lineage, expression);
        notes.last_sampled = pg::copy_node(expression);
        MemoryContextSwitchTo(caller_context);
    }
    if (notes.last_statistics == nullptr)
        return false;

    data->statsTuple = notes.last_statistics;
    data->freefunc = [](HeapTuple /*kept*/) {};
    data->acl_ok = may_see_all_rows(root, *lineage.table);
    if (!lineage.functions.empty())
        data->rel = without_indexes(data->rel);
    return true;
}

const Lineage *known_lineage(const RelOptInfo *rel) {
    const Notes *notes = Notes::find(rel);
    return notes != nullptr ? notes->lineage : nullptr;
}

// Collects the expressions that are computed from the relation's columns alone. Returns whether `node` is one, or a
// constant.
bool collect(Node *node, Index range_index, List *&found) {
    if (IsA(node, Var))
        return castNode(Var, node)->varlevelsup == 0 && static_cast<Index>(castNode(Var, node)->varno) == range_index &&
               castNode(Var, node)->varattno > 0;
    bool is_pure = !IsA(node, Param) && !IsA(node, SubPlan) && !IsA(node, Aggref) && !IsA(node, WindowFunc) &&
                   !IsA(node, CaseTestExpr);
    pg::any_child(node, [&](Node *child) {
        is_pure &= collect(child, range_index, found);
        return false;
    });
    const bool is_value = IsA(node, OpExpr) || IsA(node, FuncExpr) || IsA(node, CoerceViaIO) || IsA(node, CaseExpr) ||
                          IsA(node, CoalesceExpr) || IsA(node, PlaceHolderVar)
#if PG_VERSION_NUM >= 170000
                          || IsA(node, JsonExpr)
#endif
        ;
    if (is_pure && is_value && form_of(exprType(node)) != Form::None && contain_var_clause(node)) {
        found = list_append_unique(found, node);
        // Some versions look through placeholders for statistics.
        found = list_append_unique(found, without_placeholders(node));
    }
    return is_pure;
}

} // namespace

double total_rows(const Lineage &lineage) {
    if (lineage.functions.empty())
        return lineage.table->documents;
    return lineage.table->documents * sampled_rows(lineage, lineage.functions.size()) /
           std::max(sampled_rows(lineage, 0), 1.0);
}

double items_per_row(const Lineage &function) {
    const size_t depth = function.functions.size();
    return std::max(sampled_rows(function, depth), 1.0) / std::max(sampled_rows(function, depth - 1), 1.0);
}

// The planner looks for statistics of expressions in indexes. This one has no access method and is never scanned.
void offer_expression_statistics(PlannerInfo *root, RelOptInfo *rel) {
    List *expressions = NIL;
    for (const void *part : {static_cast<void *>(root->processed_tlist), static_cast<void *>(root->parse->jointree)})
        if (part != nullptr)
            collect(static_cast<Node *>(const_cast<void *>(part)), rel->relid, expressions);
    for (RestrictInfo *condition : pg::each<RestrictInfo>(rel->baserestrictinfo))
        collect(pg::as_node(condition->clause), rel->relid, expressions);
    if (expressions == NIL)
        return;

    IndexOptInfo *index = makeNode(IndexOptInfo);
    index->rel = rel;
    index->hypothetical = true;
    index->ncolumns = list_length(expressions);
    index->indexkeys = pg::allocate_array<int>(index->ncolumns).data();
    index->indexprs = expressions;
    rel->indexlist = lappend(rel->indexlist, index);
}

bool column_statistics(PlannerInfo *root, RangeTblEntry *entry, AttrNumber attribute, VariableStatData *data) {
    const Lineage *lineage = data->var != nullptr && attribute > 0 ? known_lineage(data->rel) : nullptr;
    return lineage != nullptr && IsA(data->var, Var) &&
           data->rel->relid < static_cast<Index>(root->simple_rel_array_size) &&
           root->simple_rel_array[data->rel->relid] == data->rel && root->simple_rte_array[data->rel->relid] == entry &&
           supply(root, *lineage, data->var, data);
}

bool index_statistics(PlannerInfo *root, Oid index, AttrNumber attribute, VariableStatData *data) {
    if (OidIsValid(index))
        return false;
    const Lineage *lineage = known_lineage(data->rel);
    return lineage != nullptr && supply(root, *lineage,
                                        static_cast<Node *>(list_nth(
                                            llast_node(IndexOptInfo, data->rel->indexlist)->indexprs, attribute - 1)),
                                        data);
}

} // namespace jsonlake::scan
