// The changes that views refreshed on demand have yet to follow, in two tables that writers only append to.
//
// jsonlake.view_changes has a row for each statement and day, and one without a day for the last refresh. It is public,
// so that anyone can dump it. The ids are in jsonlake.view_change_ids, which is neither. Whatever is missing errs on
// the safe side: a day that lacks ids is rebuilt, and so is a view that lacks its last refresh.
#pragma once

#include "collection/partitions.hpp"
#include "materialize/definition.hpp"

namespace jsonlake::materialize {

// `ids` is a text[], or zero for all of the day's partition.
void add_pending_change(const Definition &view, json::Day day, Datum ids, int64 changes);

// Within run_refresh, and with other refreshes of the view locked out. Takes the changes out of the tables. Returns
// false if they were not applied, since they are unknown or `complete` is set: the caller must then rebuild the view.
bool apply_pending_changes(Relation collection, const Definition &view, bool complete);

// Of some days, or all records of a table.
void forget_pending_changes(Oid table, std::optional<collection::DayRange> days = std::nullopt);

} // namespace jsonlake::materialize
