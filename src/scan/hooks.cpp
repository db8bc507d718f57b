// The scan's setting and its hooks into the planner.
#include "collection/access_method.hpp"
#include "pg/hook.hpp"
#include "scan/hoisting.hpp"
#include "scan/members_read.hpp"
#include "scan/paths.hpp"
#include "scan/plan.hpp"
#include "scan/relabel.hpp"
#include "scan/settings.hpp"
#include "scan/statistics.hpp"

extern "C" {
#include "access/table.h"
#include "optimizer/geqo.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"
#include "utils/guc.h"
}

namespace jsonlake::scan {

int column_scan = scan_on;

namespace {

get_relation_info_hook_type next_relation_info;
set_rel_pathlist_hook_type next_relation_paths;
set_join_pathlist_hook_type next_join_paths;
join_search_hook_type next_join_search;
create_upper_paths_hook_type next_upper_paths;
get_relation_stats_hook_type next_column_statistics;
get_index_stats_hook_type next_index_statistics;

constexpr auto modes = std::to_array<config_enum_entry>({
    {"off", scan_off, false},
    {"on", scan_on, false},
    {"require", scan_required, false},
    {"false", scan_off, true},
    {"true", scan_on, true},
    {nullptr, 0, false},
});

void meet_relation(PlannerInfo *root, Oid oid, RelOptInfo *rel) {
    Relation relation = table_open(oid, NoLock);
    if (collection::uses_access_method(relation))
        correct_size(relation, rel);
    // Or a branch of UNION ALL, but not a partition, which is read with its parent.
    const bool is_base = rel->reloptkind == RELOPT_BASEREL;
    const bool is_whole = is_base || !OidIsValid(root->append_rel_array[rel->relid]->parent_reloid);
    const bool may_scan = column_scan != scan_off && is_whole && rel->fdw_private == nullptr;
    if (const AttrNumber column = may_scan ? scanned_column(relation) : InvalidAttrNumber;
        column != InvalidAttrNumber) {
        Notes::of(rel);
        if (is_base && root->rowMarks == NIL &&
            (root->parse->commandType == CMD_SELECT || root->parse->commandType == CMD_INSERT))
            hoist_paths(root, relation, rel->relid, column);
    }
    table_close(relation, NoLock);
}

void relation_info(PlannerInfo *root, Oid oid, bool is_parent, RelOptInfo *rel) {
    if (next_relation_info != nullptr)
        next_relation_info(root, oid, is_parent, rel);
    // CREATE INDEX and CLUSTER borrow the planner with no query.
    if (root->parse->jointree != nullptr)
        pg::entry([&] { meet_relation(root, oid, rel); });
}

void relation_paths(PlannerInfo *root, RelOptInfo *rel, Index range_index, RangeTblEntry *entry) {
    if (next_relation_paths != nullptr)
        next_relation_paths(root, rel, range_index, entry);
    if (entry->rtekind == RTE_RELATION && Notes::find(rel) != nullptr)
        pg::entry([&] { add_table_paths(root, rel); });
    else if (entry->lateral && (entry->rtekind == RTE_FUNCTION || entry->rtekind == RTE_TABLEFUNC))
        pg::entry([&] { size_function(root, rel); });
}

void join_paths(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner, JoinType type,
                JoinPathExtraData *extra) {
    if (next_join_paths != nullptr)
        next_join_paths(root, join, outer, inner, type, extra);
    pg::entry([&] { add_join_paths(root, join, outer, inner, type, extra->restrictlist); });
}

RelOptInfo *standard_search(PlannerInfo *root, int levels, List *rels) {
    return enable_geqo && levels >= geqo_threshold ? geqo(root, levels, rels)
                                                   : standard_join_search(root, levels, rels);
}

RelOptInfo *join_search(PlannerInfo *root, int levels, List *rels) {
    RelOptInfo *join = next_join_search(root, levels, rels);
    if (bms_is_subset(root->all_baserels, join->relids))
        finish_joins(root);
    return join;
}

void upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output, void *extra) {
    if (next_upper_paths != nullptr)
        next_upper_paths(root, stage, input, output, extra);
    pg::entry([&] {
        if (stage == UPPERREL_GROUP_AGG)
            add_aggregate_paths(root, input, output, *static_cast<GroupPathExtraData *>(extra));
        else if (stage == UPPERREL_DISTINCT)
            add_distinct_paths(root, input, output);
        else if (stage == UPPERREL_FINAL)
            finish_paths(root);
    });
}

bool relation_statistics(PlannerInfo *root, RangeTblEntry *entry, AttrNumber attribute, VariableStatData *data) {
    return (next_column_statistics != nullptr && next_column_statistics(root, entry, attribute, data)) ||
           pg::entry([&] { return column_statistics(root, entry, attribute, data); });
}

bool expression_statistics(PlannerInfo *root, Oid index, AttrNumber attribute, VariableStatData *data) {
    return pg::entry([&] { return index_statistics(root, index, attribute, data); }) ||
           (next_index_statistics != nullptr && next_index_statistics(root, index, attribute, data));
}

} // namespace

void refuse_whole_documents(const char *table, const char *reason) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("query would build whole documents of \"%s\"", table),
            errdetail_internal("%s", reason), errhint("jsonlake.column_scan is set to \"require\"."));
    pg_unreachable();
}

void initialize() {
    DefineCustomEnumVariable("jsonlake.column_scan", "Sets whether queries read the columns of collections.",
                             "With \"require\", a query that would build whole documents is an error.", &column_scan,
                             scan_on, modes.data(), PGC_USERSET, GUC_EXPLAIN, nullptr, nullptr, nullptr);
    RegisterCustomScanMethods(&scan_plan_methods);
    register_relabel_node();
    collection::find_members_read = members_read;

    next_relation_info = pg::install_hook(get_relation_info_hook, relation_info);
    next_relation_paths = pg::install_hook(set_rel_pathlist_hook, relation_paths);
    next_join_paths = pg::install_hook(set_join_pathlist_hook, join_paths);
    next_join_search = pg::install_hook(join_search_hook, join_search, standard_search);
    next_upper_paths = pg::install_hook(create_upper_paths_hook, upper_paths);
    next_column_statistics = pg::install_hook(get_relation_stats_hook, relation_statistics);
    next_index_statistics = pg::install_hook(get_index_stats_hook, expression_statistics);
}

} // namespace jsonlake::scan
