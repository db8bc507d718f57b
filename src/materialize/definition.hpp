// What makes a table a materialized view: a trigger that refuses writes, and whose WHEN clause calls
// jsonlake.materializes(view, collection, refresh, ...). So dependencies, renames and dumps are PostgreSQL's job.
#pragma once

#include "materialize/volatility.hpp"

#include <optional>
#include <span>

namespace jsonlake::materialize {

enum class Mode : uint8_t { OnStatement, OnCommit, OnDemand };

struct Definition {
    Oid table;
    Oid view;
    Oid collection;
    Mode mode;
    LocalSettings settings;
};

using Views = std::span<const Definition>;

// These last until the end of the transaction.
Views definitions_on(Relation collection);
Views definitions_on(Relation collection, Mode mode);

// From the catalog, since opening the trigger's table would wait for whoever has that locked.
std::optional<Definition> definition_in_trigger(Oid trigger);

// From any trigger of the table, or from the one of this name.
std::optional<Definition> definition_of(Relation table, const char *trigger_name = nullptr);

// These lock nothing, since they are asked before a statement has checked privileges.
std::optional<Definition> definition_of(Oid table);
Oid view_above(Oid table); // the materialized view that it is a partition of, if any

// The OIDs of the tables whose queries use this relation, function or type, directly or through others.
List *materialized_views_using(Oid catalog, Oid object);

// Checks a definition that has just been made or restored, and makes its table depend on its views.
void adopt_definition(const Definition &definition);

// Checks again that the view is of a kind that can be materialized.
void require_repeatable(const Definition &definition);

void require_trigger_call(FunctionCallInfo fcinfo);

// Raises an error unless the changes of this partition can be followed, and it matches a partition of the views.
void require_followable(Oid partition);

} // namespace jsonlake::materialize
