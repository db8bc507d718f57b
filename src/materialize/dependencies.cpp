#include "materialize/dependencies.hpp"

#include "materialize/mentions.hpp"
#include "pg/catalog.hpp"
#include "pg/list.hpp"

#include <array>

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_trigger.h"
#include "utils/fmgroids.h"
}

namespace jsonlake::materialize {
namespace {

// Calls `visit` with the catalog and OID of each object that depends on this one, or on a part of it.
template <class Visit>
void for_each_dependent(Oid catalog, Oid object, Visit visit) {
    std::array<ScanKeyData, 2> keys{};
    ScanKeyInit(keys.data(), Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(catalog));
    ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(object));
    Relation dependencies = table_open(DependRelationId, AccessShareLock);
    SysScanDesc scan =
        systable_beginscan(dependencies, DependReferenceIndexId, true, nullptr, keys.size(), keys.data());
    while (HeapTuple row = systable_getnext(scan)) {
        const auto *dependency = reinterpret_cast<Form_pg_depend>(GETSTRUCT(row));
        visit(dependency->classid, dependency->objid);
    }
    systable_endscan(scan);
    table_close(dependencies, AccessShareLock);
}

// InvalidOid if the object is gone.
Oid oid_in(Oid catalog, Oid object, AttrNumber column) {
    return DatumGetObjectId(pg::catalog_value(catalog, object, column).value_or(InvalidOid));
}

// Follows whatever a query can be built from.
void find_users(Oid catalog, Oid object, ObjectAddresses *seen, List *&triggers) {
    check_stack_depth();
    const ObjectAddress address{catalog, object, 0};
    if (!OidIsValid(object) || object_address_present(&address, seen))
        return;
    add_exact_object_address(&address, seen);
    for_each_dependent(catalog, object, [&](Oid user_catalog, Oid user) {
        if (user_catalog == TriggerRelationId) {
            triggers = list_append_unique_oid(triggers, user);
        } else if (user_catalog == RewriteRelationId) {
            if (const Oid view = oid_in(user_catalog, user, Anum_pg_rewrite_ev_class);
                get_rel_relkind(view) == RELKIND_VIEW)
                find_users(RelationRelationId, view, seen, triggers);
        } else if (user_catalog == RelationRelationId) {
            find_users(TypeRelationId, get_rel_type_id(user), seen, triggers);
        } else if (user_catalog == ConstraintRelationId) {
            find_users(TypeRelationId, oid_in(user_catalog, user, Anum_pg_constraint_contypid), seen, triggers);
        } else if (user_catalog == ProcedureRelationId || user_catalog == OperatorRelationId ||
                   user_catalog == TypeRelationId) {
            find_users(user_catalog, user, seen, triggers);
        }
    });
    for (const Oid function : pg::each<Oid>(functions_mentioning(catalog, object)))
        find_users(ProcedureRelationId, function, seen, triggers);
}

} // namespace

List *triggers_naming(Oid catalog, Oid object) {
    List *triggers = NIL;
    for_each_dependent(catalog, object, [&](Oid user_catalog, Oid user) {
        if (user_catalog == TriggerRelationId)
            triggers = list_append_unique_oid(triggers, user);
    });
    return triggers;
}

List *triggers_using(Oid catalog, Oid object) {
    List *triggers = NIL;
    find_users(catalog, object, new_object_addresses(), triggers);
    return triggers;
}

} // namespace jsonlake::materialize
