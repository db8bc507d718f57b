// Feeds rows that C++ produces to one ordinary INSERT, so that all that a user has put on the table applies to them.
#pragma once

#include "pg/postgres.hpp"

namespace jsonlake::collection {

class RowStream {
public:
    // Fills one value for each column of the table, in the current memory context, or returns false at the end.
    virtual bool next(Datum *values, bool *nulls) = 0;

protected:
    ~RowStream() = default;
};

// Inserts these columns, a list of attribute numbers, and returns the number of rows.
uint64 insert_stream(Relation table, const List *columns, RowStream &rows, const char *conflict_clause = "");

} // namespace jsonlake::collection
