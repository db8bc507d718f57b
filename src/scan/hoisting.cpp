#include "scan/hoisting.hpp"

#include "pg/list.hpp"
#include "pg/tree.hpp"
#include "scan/syntax.hpp"

extern "C" {
#include "access/genam.h"
#include "optimizer/optimizer.h"
#include "optimizer/placeholder.h"
#include "rewrite/rewriteManip.h"
}

namespace jsonlake::scan {
namespace {

class Hoister {
public:
    Hoister(PlannerInfo *root, Relation table, Index range_index, AttrNumber document_column)
        : root_(root), range_index_(static_cast<int>(range_index)), document_column_(document_column) {
        const List *indexes = RelationGetIndexList(table);
        for (const Oid index_id : pg::each<Oid>(indexes)) {
            Relation index = index_open(index_id, AccessShareLock);
            indexed_ = list_concat(indexed_, RelationGetIndexExpressions(index));
            index_close(index, NoLock);
        }
        ChangeVarNodes(pg::as_node(indexed_), 1, range_index_, 0);
    }

    void rewrite_query() {
        Query *query = root_->parse;
        for (TargetEntry *entry : pg::each<TargetEntry>(root_->processed_tlist))
            rewrite(entry->expr);
        rewrite(query->havingQual);
#if PG_VERSION_NUM < 170000
        for (WindowClause *window : pg::each<WindowClause>(query->windowClause))
            rewrite(window->runCondition);
#endif
        rewrite_joins(pg::as_node(query->jointree));
        for (RangeTblEntry *entry : pg::each<RangeTblEntry>(query->rtable)) {
            if (!entry->lateral)
                continue;
            rewrite(entry->functions);
            rewrite(entry->values_lists);
            if (entry->rtekind == RTE_SUBQUERY && entry->subquery != nullptr)
                entry->subquery = castNode(Query, rewritten(pg::as_node(entry->subquery), 0));
        }
    }

private:
    template <class T>
    void rewrite(T *&node) {
        node = reinterpret_cast<T *>(rewritten(pg::as_node(node), 0));
    }

    // `depth` counts the subqueries between the node and this query.
    Node *rewritten(Node *node, int depth) {
        return pg::replace_nodes(node, [&](Node *part) -> Node * {
            if (IsA(part, Query))
                return pg::as_node(pg::replace_in_query(castNode(Query, part),
                                                        [&](Node *inner) { return rewritten(inner, depth + 1); }));
            // An index matches only the expression itself.
            if (IsA(part, PlaceHolderVar) || IsA(part, Var) || (depth == 0 && list_member(indexed_, part)))
                return part;
            // The planner already has pointers to these.
            if (IsA(part, Aggref) && depth == 0) {
                rewrite(castNode(Aggref, part)->args);
                rewrite(castNode(Aggref, part)->aggfilter);
                return part;
            }
            if (IsA(part, WindowFunc) && depth == 0) {
                rewrite(castNode(WindowFunc, part)->args);
                rewrite(castNode(WindowFunc, part)->aggfilter);
                return part;
            }
            return placeholder_for(part, depth);
        });
    }

    bool is_document_or_item(const Var *variable) const {
        if (variable->varno == range_index_)
            return variable->varattno == document_column_;
        return root_->simple_rte_array[variable->varno]->rtekind == RTE_FUNCTION;
    }

    // A path gives NULL for NULL and raises no error, so it may be computed below any outer join or filter.
    Node *placeholder_for(Node *path, int depth) {
        const std::optional<Access> access = parse_access(path);
        if (!access || access->can_raise() || std::cmp_not_equal(access->root->varlevelsup, depth) ||
            !is_document_or_item(access->root) ||
            pg::any_node(path, [](Node *part) { return IsA(part, PlaceHolderVar); }))
            return nullptr;

        path = pg::copy_node(path);
        IncrementVarSublevelsUp(path, -depth, 1);
        Node *placeholder = pg::copy_node(placeholder_for(path));
        IncrementVarSublevelsUp(placeholder, depth, 0);
        return placeholder;
    }

    // Equal paths share one.
    Node *placeholder_for(Node *path) {
        for (const List *pair : pg::each<List>(placeholders_))
            if (equal(linitial(pair), path))
                return static_cast<Node *>(lsecond(pair));
        Node *placeholder = pg::as_node(make_placeholder(pg::copy_node(path)));
        placeholders_ = lappend(placeholders_, list_make2(path, placeholder));
        return placeholder;
    }

    PlaceHolderVar *make_placeholder(Node *path) const {
        Var *variable = linitial_node(Var, pull_var_clause(path, PVC_RECURSE_PLACEHOLDERS));
        PlaceHolderVar *placeholder =
            make_placeholder_expr(root_, reinterpret_cast<Expr *>(path), bms_make_singleton(variable->varno));
#if PG_VERSION_NUM >= 160000
        placeholder->phnullingrels = std::exchange(variable->varnullingrels, nullptr);
#endif
        return placeholder;
    }

    // A condition on one table is evaluated there anyway, and must stay as it is to match indexes.
    void rewrite_conditions(Node *conditions) {
        ListCell *cell = nullptr;
        foreach (cell, conditions != nullptr && IsA(conditions, List) ? castNode(List, conditions) : NIL)
            if (bms_membership(pull_varnos(root_, static_cast<Node *>(lfirst(cell)))) == BMS_MULTIPLE)
                rewrite(lfirst(cell));
    }

    void rewrite_joins(Node *join_tree) {
        check_stack_depth();
        if (IsA(join_tree, FromExpr)) {
            for (Node *item : pg::each<Node>(castNode(FromExpr, join_tree)->fromlist))
                rewrite_joins(item);
            rewrite_conditions(castNode(FromExpr, join_tree)->quals);
        } else if (IsA(join_tree, JoinExpr)) {
            rewrite_joins(castNode(JoinExpr, join_tree)->larg);
            rewrite_joins(castNode(JoinExpr, join_tree)->rarg);
            rewrite_conditions(castNode(JoinExpr, join_tree)->quals);
        }
    }

    PlannerInfo *root_;
    int range_index_;
    AttrNumber document_column_;
    List *indexed_ = NIL;
    List *placeholders_ = NIL; // of pairs: a path and its placeholder
};

} // namespace

void hoist_paths(PlannerInfo *root, Relation table, Index range_index, AttrNumber document_column) {
    // The plans that were made for min() and max() must still match their aggregates.
    // Grouping sets mark the Vars in their expressions.
    if (root->minmax_aggs == NIL && root->parse->groupingSets == NIL)
        Hoister(root, table, range_index, document_column).rewrite_query();
}

} // namespace jsonlake::scan
