// What a scan makes of its last stage: rows, or the partial states of groups.
#pragma once

#include "scan/pipeline.hpp"
#include "scan/top.hpp"

namespace jsonlake::scan {

class Producer {
public:
    virtual ~Producer() = default;

    // After the pipeline has begun.
    virtual void begin() = 0;

    // Stores the next row, whose values last until the next call, or returns false at the end.
    virtual bool next(TupleTableSlot *slot) = 0;

    virtual void end() {}
};

// `outputs` is a list of expressions. With `top`, rows that cannot be among the first are left out.
Producer *make_row_producer(Pipeline &pipeline, const List *outputs, const std::optional<TopRows> &top);

// Each of `outputs` is a partial aggregate, or else a key to group by. A group may come in several rows.
Producer *make_group_producer(Pipeline &pipeline, const List *outputs, const std::optional<TopRows> &top);

} // namespace jsonlake::scan
