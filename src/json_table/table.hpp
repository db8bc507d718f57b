// A JSON_TABLE, set up once and then applied to many documents. The rules for callers in column.hpp hold here too.
#pragma once

#include "json_table/column.hpp"

#include <vector>

extern "C" {
#include "utils/tuplestore.h"
}

namespace jsonlake::json_table {

// The row path or a NESTED PATH. Each item that it selects gives the rows of its nested levels, one level after the
// other with the others' columns NULL, or one row if they give none. A path that fails selects no items at all.
class Level {
public:
    static Level *make(MemoryContext context, const LevelSpec &spec, const Environment &environment);

    // For pg::make_owned only.
    Level(const JsonPath *path, const Environment &environment) : path_(path, environment) {}

    const JsonPath *jsonpath() const { return path_.jsonpath(); }

    // Relative to an item of the level above. Null if the path is not simple.
    const json::Path *simple_path() const { return path_.steps() ? &*path_.steps() : nullptr; }
    std::span<Column *const> columns() const { return columns_; }
    std::span<Level *const> nested() const { return nested_; }

    // The items for an item of the level above, or for the document. The list is in the current memory context.
    std::span<const json::JsonbView> select(const json::JsonbView &parent_item) const;

    // Sets this level's own columns in a row that is indexed by attribute number - 1.
    void fill(const json::JsonbView &item, int64 ordinal, std::span<Datum> values, std::span<bool> nulls);

private:
    // Leading members of columns' paths, looked up once for each row. The first stands for the row's item.
    struct Prefix {
        size_t parent;
        std::string_view key;
        size_t length;
        std::optional<json::JsonbView> reached; // none unless it was reached through objects alone
    };

    size_t add_prefixes(const json::Path *path);

    CompiledPath path_;
    std::vector<Column *> columns_;
    std::vector<size_t> column_prefixes_;
    std::vector<Prefix> prefixes_{1};
    std::vector<Level *> nested_;
};

class Table {
public:
    // From the arguments of jsonlake.json_table, which it copies. `columns` may be null, and `variables` zero.
    static Table *make(MemoryContext context, const JsonPath *row_path, const char *columns, Datum variables,
                       TupleDesc result);

    // `spec` has one column for each attribute of `result`, and what it points to lasts as long as `context`.
    static Table *make(MemoryContext context, const LevelSpec &spec, Datum variables, TupleDesc result);

    Column &column(AttrNumber attribute) const { return *columns_[attribute - 1]; }
    Level &root() const { return *root_; }

    // Copies a jsonb object, or zero for no variables.
    void set_variables(Datum variables);

    // Leaves some garbage in the current memory context.
    void write_rows(const json::JsonbView &document, Tuplestorestate *rows);

private:
    void index_columns(const Level &level, size_t depth);
    bool write_level(Level &level, size_t depth, const json::JsonbView &parent_item, Tuplestorestate *rows);

    MemoryContext context_ = nullptr;
    Environment environment_;
    TupleDesc result_ = nullptr;
    Level *root_ = nullptr;
    std::span<Column *> columns_;
    std::span<Datum> values_;
    std::span<bool> nulls_;
    std::vector<MemoryContext> row_contexts_; // for the current row at each depth
};

} // namespace jsonlake::json_table
