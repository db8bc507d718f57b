// The query of a materialized view, analysed and planned once for all the segments that a statement writes.
#pragma once

#include "materialize/definition.hpp"
#include "materialize/view_query.hpp"

#include <map>

extern "C" {
#include "nodes/plannodes.h"
#include "tcop/dest.h"
}

namespace jsonlake::materialize {

// Use it as the table's owner.
class PreparedView {
public:
    static PreparedView &of(const Definition &definition);

    // Call it when the catalogs may have changed, or locks have been given up. No view may be in use.
    static void forget_all();

    // For pg::make_owned only.
    PreparedView(const ViewQuery &query, MemoryContext context) : query_(query), context_(context) {}

    const ViewQuery &query() const { return query_; }

    // Sends the rows for the documents at `tids`, a tid[], in the partition of `days`, by the active snapshot.
    void run(collection::DayRange days, Datum tids, DestReceiver *receiver);

private:
    PlannedStmt *plan_for(collection::DayRange days, Datum tids);

    ViewQuery query_;
    MemoryContext context_; // of the plans
    std::map<json::Day, PlannedStmt *> plans_;
};

} // namespace jsonlake::materialize
