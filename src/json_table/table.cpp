#include "json_table/table.hpp"

#include "json_table/columns_clause.hpp"
#include "pg/jsonb_datum.hpp"
#include "pg/list.hpp"

#include <algorithm>

namespace jsonlake::json_table {

using json::JsonbView;

Level *Level::make(MemoryContext context, const LevelSpec &spec, const Environment &environment) {
    check_stack_depth();
    auto *level = pg::make_owned<Level>(context, spec.path, environment);
    for (const ColumnSpec *column_spec : pg::each<ColumnSpec>(spec.columns)) {
        CHECK_FOR_INTERRUPTS();
        Column *column = Column::make(context, *column_spec, environment);
        level->columns_.push_back(column);
        level->column_prefixes_.push_back(level->add_prefixes(column->simple_path()));
    }
    for (const LevelSpec *nested : pg::each<LevelSpec>(spec.nested))
        level->nested_.push_back(make(context, *nested, environment));
    return level;
}

// Returns the longest prefix of `path`, short of the whole.
size_t Level::add_prefixes(const json::Path *path) {
    size_t prefix = 0;
    for (size_t length = 1; path != nullptr && length < path->size(); ++length) {
        const json::Step &step = (*path)[length - 1];
        if (step.selector != json::Step::Selector::Member)
            break;
        const size_t parent = prefix;
        const auto same = [&](const Prefix &known) { return known.parent == parent && known.key == step.key; };
        prefix = std::find_if(prefixes_.begin() + 1, prefixes_.end(), same) - prefixes_.begin();
        if (prefix == prefixes_.size())
            prefixes_.push_back({.parent = parent, .key = step.key, .length = length});
    }
    return prefix;
}

std::span<const JsonbView> Level::select(const JsonbView &parent_item) const {
    return path_.select(parent_item, pg::OnBadData::Return).value_or(std::span<const JsonbView>());
}

void Level::fill(const JsonbView &item, int64 ordinal, std::span<Datum> values, std::span<bool> nulls) {
    prefixes_.front().reached = item;
    for (Prefix &prefix : std::span(prefixes_).subspan(1)) {
        const std::optional<JsonbView> &parent = prefixes_[prefix.parent].reached;
        prefix.reached = parent && parent->kind() == json::Kind::Object ? parent->member(prefix.key) : std::nullopt;
    }

    for (size_t i = 0; i < columns_.size(); ++i) {
        Column &column = *columns_[i];
        const Prefix &prefix = prefixes_[column_prefixes_[i]];
        NullableDatum value;
        if (column.kind() == ColumnKind::Ordinality)
            value = column.from_ordinal(ordinal);
        else
            value = prefix.reached ? column.evaluate_from(item, *prefix.reached, prefix.length) : column.evaluate(item);
        values[column.attribute() - 1] = value.value;
        nulls[column.attribute() - 1] = value.isnull;
    }
}

Table *Table::make(MemoryContext context, const JsonPath *row_path, const char *columns, Datum variables,
                   TupleDesc result) {
    MemoryContext caller_context = MemoryContextSwitchTo(context);
    LevelSpec *spec = parse_columns_clause(columns, result);
    spec->path = DatumGetJsonPathPCopy(PointerGetDatum(row_path));
    MemoryContextSwitchTo(caller_context);
    return make(context, *spec, variables, result);
}

Table *Table::make(MemoryContext context, const LevelSpec &spec, Datum variables, TupleDesc result) {
    auto *table = pg::make_owned<Table>(context);
    MemoryContext caller_context = MemoryContextSwitchTo(context);
    table->context_ = context;
    table->result_ = CreateTupleDescCopy(result);
    table->columns_ = pg::allocate_array<Column *>(result->natts);
    table->values_ = pg::allocate_array<Datum>(result->natts);
    table->nulls_ = pg::allocate_array<bool>(result->natts);
    MemoryContextSwitchTo(caller_context);

    table->set_variables(variables);
    table->root_ = Level::make(context, spec, table->environment_);
    table->index_columns(*table->root_, 0);
    return table;
}

void Table::index_columns(const Level &level, size_t depth) {
    check_stack_depth();
    if (depth == row_contexts_.size())
        row_contexts_.push_back(AllocSetContextCreate(context_, "json_table row", ALLOCSET_DEFAULT_SIZES));
    for (Column *column : level.columns())
        columns_[column->attribute() - 1] = column;
    for (const Level *nested : level.nested())
        index_columns(*nested, depth + 1);
}

void Table::set_variables(Datum variables) {
    Datum &current = environment_.variables;
    if (variables != 0 && current != 0 && pg::varlena_bytes(variables) == pg::varlena_bytes(current))
        return;
    if (variables != 0 && pg::jsonb_view(variables).kind() != json::Kind::Object)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("jsonpath variables must be a JSON object"));

    if (current != 0)
        pfree(DatumGetPointer(std::exchange(current, 0)));
    if (variables != 0) {
        MemoryContext caller_context = MemoryContextSwitchTo(context_);
        current = PointerGetDatum(PG_DETOAST_DATUM_COPY(variables));
        MemoryContextSwitchTo(caller_context);
    }
}

void Table::write_rows(const JsonbView &document, Tuplestorestate *rows) {
    std::ranges::fill(nulls_, true);
    write_level(*root_, 0, document, rows);
}

// Returns whether it wrote any rows, and leaves the level's columns NULL.
bool Table::write_level(Level &level, size_t depth, const JsonbView &parent_item, Tuplestorestate *rows) {
    check_stack_depth();
    const std::span<const JsonbView> items = level.select(parent_item);
    MemoryContext caller_context = MemoryContextSwitchTo(row_contexts_[depth]);

    int64 ordinal = 0;
    for (const JsonbView &item : items) {
        CHECK_FOR_INTERRUPTS();
        level.fill(item, ++ordinal, values_, nulls_);
        bool has_nested_rows = false;
        for (Level *nested : level.nested())
            has_nested_rows |= write_level(*nested, depth + 1, item, rows);
        if (!has_nested_rows)
            tuplestore_putvalues(rows, result_, values_.data(), nulls_.data());
        MemoryContextReset(row_contexts_[depth]);
    }

    MemoryContextSwitchTo(caller_context);
    for (const Column *column : level.columns())
        nulls_[column->attribute() - 1] = true;
    return !items.empty();
}

} // namespace jsonlake::json_table
