// Values as jsonb, each with the place that it came from.
#pragma once

#include "load/file.hpp"
#include "json/tape.hpp"

namespace jsonlake::load {

class RowList {
public:
    void add(const json::TapeView &value, Origin origin) {
        values_.resize(json::jsonb_format::align(values_.size()));
        const size_t start = values_.size();
        json::write_jsonb(value, values_);
        rows_.push_back({start, values_.size(), origin});
    }

    size_t size() const { return rows_.size(); }
    const Origin &origin(size_t row) const { return rows_[row].origin; }

    // What follows the varlena header.
    std::string_view jsonb(size_t row) const {
        return values_.view().substr(rows_[row].start, rows_[row].end - rows_[row].start);
    }

    size_t memory_bytes() const { return values_.capacity() + rows_.capacity() * sizeof(Row); }

private:
    struct Row {
        size_t start;
        size_t end;
        Origin origin;
    };

    json::Bytes values_;
    json::Buffer<Row> rows_;
};

} // namespace jsonlake::load
