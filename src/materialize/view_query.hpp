// The query of a view that can be materialized: one whose rows each depend on a single document.
#pragma once

#include "collection/partitions.hpp"

extern "C" {
#include "nodes/parsenodes.h"
}

namespace jsonlake::materialize {

class ViewQuery {
public:
    // With the views under it expanded, for the current user. Raises an error that says why if it is of another kind.
    static ViewQuery of(Oid view);

    // Raises an error if the same document might give other rows at another time.
    void require_repeatable() const;

    Oid collection() const { return collection_; }

    // The view's columns that show the collection's id and day.
    AttrNumber id_column() const { return id_column_; }
    AttrNumber day_column() const { return day_column_; }

    TupleDesc columns() const { return columns_; }

    // The OIDs of this view and of those under it.
    const List *views() const { return views_; }

    // The query for the documents at `tids`, a tid[], in the partition of `days`.
    Query *restricted_to(collection::DayRange days, Datum tids) const;

private:
    explicit ViewQuery(Oid view) : view_(view) {}

    [[noreturn]] void refuse(const char *reason) const;
    void inspect_sources(const Query *level);
    void inspect(Query *query) const;
    void inspect_joins(Query *query, Node *join_tree, bool is_nullable) const;
    AttrNumber find_output(AttrNumber collection_column) const;

    Oid view_;
    Query *query_ = nullptr;
    TupleDesc columns_ = nullptr;
    Oid collection_ = InvalidOid;
    AttrNumber collection_day_column_ = InvalidAttrNumber;
    AttrNumber id_column_ = InvalidAttrNumber;
    AttrNumber day_column_ = InvalidAttrNumber;
    List *views_ = NIL;
};

} // namespace jsonlake::materialize
