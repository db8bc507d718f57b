// Walks and rewrites expression trees with lambdas. They run inside PostgreSQL's walkers, so what they throw is raised.
#pragma once

#include "pg/guard.hpp"

extern "C" {
#include "nodes/nodeFuncs.h"
}

namespace jsonlake::pg {

// Before version 16 the walkers take functions without a prototype.
template <class Result>
auto as_callback(Result (*function)(Node *, void *)) {
#if PG_VERSION_NUM >= 160000
    return function;
#else
    return reinterpret_cast<Result (*)()>(reinterpret_cast<void (*)()>(function));
#endif
}

// Calls `visit` for each child of an expression or query, until it returns true.
template <class Visit>
bool any_child(Node *node, Visit visit) {
    const auto callback = as_callback(+[](Node *child, void *self) {
        return child != nullptr && entry([&] { return (*static_cast<Visit *>(self))(child); });
    });
    return IsA(node, Query) ? query_tree_walker(castNode(Query, node), callback, &visit, 0)
                            : expression_tree_walker(node, callback, &visit);
}

// Whether `test` holds for the node or for any under it, those of subqueries included.
template <class Test>
bool any_node(Node *node, const Test &test) {
    return node != nullptr && (test(node) || any_child(node, [&](Node *child) { return any_node(child, test); }));
}

// A copy of an expression in which each node for which `replace` returns another is that one.
template <class Replace>
Node *replace_nodes(Node *node, const Replace &replace) {
    if (node == nullptr)
        return nullptr;
#if PG_VERSION_NUM >= 160000
    // Core's mutator visits these, though they are no expressions and its walker does not know them.
    if (IsA(node, JsonFormat) || IsA(node, JsonReturning))
        return node;
#endif
    if (Node *replacement = entry([&]() -> Node * { return replace(node); }))
        return replacement;
    const auto callback =
        as_callback(+[](Node *child, void *self) { return replace_nodes(child, *static_cast<const Replace *>(self)); });
    return expression_tree_mutator(node, callback, const_cast<Replace *>(&replace));
}

// A copy of a query in which each of its own expressions and subqueries is what `replace` makes of it.
template <class Replace>
Query *replace_in_query(Query *query, Replace replace) {
    const auto callback = as_callback(+[](Node *part, void *self) { return (*static_cast<Replace *>(self))(part); });
    return query_tree_mutator(query, callback, &replace, 0);
}

} // namespace jsonlake::pg
