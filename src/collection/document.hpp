// The rules for a document in a collection: it is an object, and its row's id and day come from it.
#pragma once

#include "collection/settings.hpp"
#include "json/jsonb_view.hpp"

extern "C" {
#include "executor/tuptable.h"
}

namespace jsonlake::collection {

// Whether the library was loaded at the server's start, which the hooks that derive columns need.
extern bool is_preloaded;

// What `->>` makes of a value that is not null.
Datum id_text(const json::JsonbView &id);

// Which columns of a new row version to take from its document.
struct Derived {
    bool id;
    bool day;
};

// Completes the row in a virtual slot: its id, its day, and the `_id` member. Null columns are always derived.
void derive_columns(const Settings &settings, Derived derived, TupleTableSlot *slot);

// Throws unless the columns are those that the document gives.
void check_document(const Calendar &calendar, std::string_view id, json::Day day, const json::JsonbView &document);

} // namespace jsonlake::collection
