#include "pg/catalog.hpp"

#include "pg/memory.hpp"

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"
}

namespace jsonlake::pg {
namespace {

HeapTuple find_relation(Oid relation) {
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
    if (!HeapTupleIsValid(row))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("relation with OID %u does not exist", relation));
    return row;
}

void deny(AclResult result, Oid relation) {
    aclcheck_error(result, get_relkind_objtype(get_rel_relkind(relation)), get_rel_name(relation));
}

} // namespace

const char *qualified_name(Oid relation) {
    HeapTuple row = find_relation(relation);
    const auto *form = reinterpret_cast<Form_pg_class>(GETSTRUCT(row));
    const char *name = quote_qualified_identifier(get_namespace_name(form->relnamespace), NameStr(form->relname));
    ReleaseSysCache(row);
    return name;
}

const char *quoted_column_name(Oid relation, AttrNumber column) {
    return quote_identifier(get_attname(relation, column, false));
}

std::optional<Datum> catalog_value(Oid catalog, Oid object, AttrNumber column, Snapshot snapshot) {
    ScanKeyData key;
    ScanKeyInit(&key, get_object_attnum_oid(catalog), BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(object));
    Relation table = table_open(catalog, AccessShareLock);
    SysScanDesc scan = systable_beginscan(table, get_object_oid_index(catalog), true, snapshot, 1, &key);
    HeapTuple row = systable_getnext(scan);
    bool is_null = row == nullptr;
    const Datum value = is_null ? 0 : heap_getattr(heap_copytuple(row), column, RelationGetDescr(table), &is_null);
    systable_endscan(scan);
    table_close(table, AccessShareLock);
    return is_null ? std::nullopt : std::optional(value);
}

Oid relation_owner(Oid relation) {
    HeapTuple row = find_relation(relation);
    const Oid owner = reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->relowner;
    ReleaseSysCache(row);
    return owner;
}

void require_owner(Oid relation) {
    if (!has_privs_of_role(GetUserId(), relation_owner(relation)))
        deny(ACLCHECK_NOT_OWNER, relation);
}

void require_privilege(Oid relation, AclMode privilege) {
    const AclResult result = pg_class_aclcheck(relation, GetUserId(), privilege);
    if (result != ACLCHECK_OK)
        deny(result, relation);
}

bool may_select(Oid relation) {
    if (pg_class_aclcheck(relation, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
        return false;
#if PG_VERSION_NUM >= 160000
    return object_aclcheck(NamespaceRelationId, get_rel_namespace(relation), GetUserId(), ACL_USAGE) == ACLCHECK_OK;
#else
    return pg_namespace_aclcheck(get_rel_namespace(relation), GetUserId(), ACL_USAGE) == ACLCHECK_OK;
#endif
}

bool is_own_function(Oid function, std::string_view symbol) {
    if (function < FirstNormalObjectId)
        return false;
    HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    if (!HeapTupleIsValid(row))
        return false;
    bool is_null = false;
    const bool found = reinterpret_cast<Form_pg_proc>(GETSTRUCT(row))->prolang == ClanguageId &&
                       varlena_bytes(SysCacheGetAttr(PROCOID, row, Anum_pg_proc_prosrc, &is_null)) == symbol;
    ReleaseSysCache(row);
    return found;
}

FuncExpr *as_own_call(Node *node, std::string_view symbol) {
    if (node == nullptr || !IsA(node, FuncExpr))
        return nullptr;
    FuncExpr *call = castNode(FuncExpr, node);
    return is_own_function(call->funcid, symbol) ? call : nullptr;
}

Node *without_relabels(Node *node) {
    while (IsA(node, RelabelType))
        node = reinterpret_cast<Node *>(castNode(RelabelType, node)->arg);
    return node;
}

} // namespace jsonlake::pg
