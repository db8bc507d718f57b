#include "materialize/mentions.hpp"

#include "pg/catalog.hpp"
#include "pg/scratch_context.hpp"

#include <cctype>
#include <optional>
#include <string_view>

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "utils/fmgroids.h"
}

namespace jsonlake::materialize {
namespace {

struct Identity {
    const char *name;
    const char *schema;
    Oid owner;
    bool needs_schema;
};

// An immutable function reads no table or view.
bool is_worth_searching(Oid catalog, Oid object) {
    return catalog == TypeRelationId ? !type_is_array(object) : catalog != RelationRelationId;
}

// The bare names of tables are too common in text.
bool is_row_type_of_table(Oid catalog, Oid object) {
    const Oid relation = catalog == TypeRelationId ? get_typ_typrelid(object) : InvalidOid;
    return OidIsValid(relation) && get_rel_relkind(relation) != RELKIND_COMPOSITE_TYPE;
}

std::optional<Identity> identify(Oid catalog, Oid object) {
    const auto column = [&](AttrNumber number) {
        return pg::catalog_value(catalog, object, number, SnapshotSelf).value_or(0);
    };
    const char *schema = get_namespace_name(DatumGetObjectId(column(get_object_attnum_namespace(catalog))));
    const Datum name = column(get_object_attnum_name(catalog));
    if (schema == nullptr || name == 0)
        return std::nullopt;
    return Identity{NameStr(*DatumGetName(name)), schema, DatumGetObjectId(column(get_object_attnum_owner(catalog))),
                    is_row_type_of_table(catalog, object)};
}

bool is_in_word(char c) {
    return c == '_' || IS_HIGHBIT_SET(c) || std::isalnum(static_cast<unsigned char>(c)) != 0;
}

// The end of its first occurrence from `from` on, or null. In any case, and not as a part of a longer word.
const char *find_name(const char *text, const char *from, const char *name) {
    const size_t length = strlen(name);
    for (const char *at = from; (at = strcasestr(at, name)) != nullptr; ++at)
        if (!(at > text && is_in_word(at[-1]) && is_in_word(at[0])) &&
            !(is_in_word(at[length - 1]) && is_in_word(at[length])))
            return at + length;
    return nullptr;
}

bool has_name(const char *text, const char *name) {
    return find_name(text, text, name) != nullptr;
}

bool has_qualified_name(const char *text, const Identity &object) {
    const auto skip_blanks_and_quotes = [](const char *at) { return at + strspn(at, " \t\r\n\""); };
    for (const char *at = text; (at = find_name(text, at, object.schema)) != nullptr;) {
        at = skip_blanks_and_quotes(at);
        if (*at == '.' && pg_strncasecmp(skip_blanks_and_quotes(at + 1), object.name, strlen(object.name)) == 0)
            return true;
    }
    return false;
}

bool has_on_search_path(Datum settings, const char *schema) {
    constexpr std::string_view prefix = "search_path=";
    const char *path = strstr(OidOutputFunctionCall(F_ARRAY_OUT, settings), prefix.data());
    return path != nullptr && has_name(path + prefix.size(), schema);
}

// The schema may also be on a search path that a caller has set. But a namesake from any role must not cause a rebuild.
bool mentions(HeapTuple function, TupleDesc descriptor, const Identity &object) {
    const auto *form = reinterpret_cast<Form_pg_proc>(GETSTRUCT(function));
    if (form->prolang == ClanguageId || form->prolang == INTERNALlanguageId)
        return false;
    bool is_null = false;
    const char *body = TextDatumGetCString(heap_getattr(function, Anum_pg_proc_prosrc, descriptor, &is_null));
    if (!has_name(body, object.name))
        return false;
    if (has_qualified_name(body, object))
        return true;
    if (object.needs_schema)
        return false;
    const Datum settings = heap_getattr(function, Anum_pg_proc_proconfig, descriptor, &is_null);
    return form->proowner == object.owner || (!is_null && has_on_search_path(settings, object.schema));
}

} // namespace

List *functions_mentioning(Oid catalog, Oid object) {
    const std::optional<Identity> identity =
        is_worth_searching(catalog, object) ? identify(catalog, object) : std::nullopt;
    if (!identity)
        return NIL;
    ScanKeyData key;
    ScanKeyInit(&key, Anum_pg_proc_oid, BTGreaterEqualStrategyNumber, F_OIDGE, ObjectIdGetDatum(FirstNormalObjectId));
    Relation functions = table_open(ProcedureRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(functions, ProcedureOidIndexId, true, nullptr, 1, &key);
    List *found = NIL;
    while (HeapTuple row = systable_getnext(scan)) {
        CHECK_FOR_INTERRUPTS();
        bool is_found = false;
        pg::in_scratch_context([&] { is_found = mentions(row, RelationGetDescr(functions), *identity); });
        if (is_found)
            found = lappend_oid(found, reinterpret_cast<Form_pg_proc>(GETSTRUCT(row))->oid);
    }
    systable_endscan(scan);
    table_close(functions, AccessShareLock);
    return found;
}

} // namespace jsonlake::materialize
