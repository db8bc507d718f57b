#include "access/target.hpp"

#include "access/masking.hpp"
#include "access/options.hpp"
#include "error.hpp"
#include "pg/list.hpp"
#include "pg/memory.hpp"
#include "json/day.hpp"

#include <fmt/core.h>

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_user_mapping.h"
#include "foreign/foreign.h"
#include "utils/acl.h"
#include "utils/date.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
}

namespace jsonlake::access {
namespace {

using objectstore::Credential;
using objectstore::Location;

constexpr const char *wrapper_name = "jsonlake";

struct Right {
    const char *verb;
    Oid local_role;
    bool writes;
};

constexpr Right reading{"read", ROLE_PG_READ_SERVER_FILES, false};
constexpr Right writing{"write", ROLE_PG_WRITE_SERVER_FILES, true};

const char *expand_location(const TargetArguments &arguments) {
    constexpr const char *variable = "${date}";
    if (arguments.location.isnull)
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("location must not be null"));
    const Datum location = arguments.location.value;
    if (pg::varlena_bytes(location).find(variable) == std::string_view::npos)
        return TextDatumGetCString(location);
    if (arguments.source_date.isnull || arguments.date_mask.isnull ||
        pg::varlena_bytes(arguments.date_mask.value).empty())
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("a location with %s needs source_date and date_mask", variable));

    const DateADT day = DatumGetDateADT(arguments.source_date.value);
    json::require_valid_day(day);
    const Datum date = DirectFunctionCall2Coll(timestamp_to_char, C_COLLATION_OID,
                                               TimestampGetDatum(day * USECS_PER_DAY), arguments.date_mask.value);
    return TextDatumGetCString(
        DirectFunctionCall3Coll(replace_text, C_COLLATION_OID, location, CStringGetTextDatum(variable), date));
}

AclResult check_usage(Oid server_id) {
#if PG_VERSION_NUM >= 160000
    return object_aclcheck(ForeignServerRelationId, server_id, GetUserId(), ACL_USAGE);
#else
    return pg_foreign_server_aclcheck(server_id, GetUserId(), ACL_USAGE);
#endif
}

// The wrapper's servers on which the current user has USAGE, ordered by name.
List *usable_servers() {
    const Oid wrapper_id = get_foreign_data_wrapper_oid(wrapper_name, false);
    List *servers = NIL;
    Relation catalog = table_open(ForeignServerRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(catalog, ForeignServerNameIndexId, true, nullptr, 0, nullptr);
    while (HeapTuple tuple = systable_getnext(scan)) {
        const auto *row = reinterpret_cast<Form_pg_foreign_server>(GETSTRUCT(tuple));
        if (row->srvfdw == wrapper_id && check_usage(row->oid) == ACLCHECK_OK)
            servers = lappend(servers, GetForeignServer(row->oid));
    }
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return servers;
}

ForeignServer *usable_server(const char *name) {
    ForeignServer *server = GetForeignServerByName(name, false);
    if (server->fdwid != get_foreign_data_wrapper_oid(wrapper_name, false))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("server \"%s\" does not belong to foreign-data wrapper \"%s\"", name, wrapper_name));
    if (const AclResult result = check_usage(server->serverid); result != ACLCHECK_OK)
        aclcheck_error(result, OBJECT_FOREIGN_SERVER, name);
    return server;
}

// Those of the current user's mapping, else of PUBLIC's, else none.
List *user_mapping_options(Oid server_id) {
    for (const Oid user_id : {GetUserId(), InvalidOid}) {
        if (SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(user_id), ObjectIdGetDatum(server_id)))
            return GetUserMapping(user_id, server_id)->options;
    }
    return NIL;
}

Credential options_of(const ForeignServer &server) {
    Credential credential;
    read_options(server.options, ForeignServerRelationId, credential);
    return credential;
}

Location prefix_of(const ForeignServer &server) {
    return Location::parse_prefix(options_of(server).location);
}

// The owner could make it writable anyway.
bool grants(const ForeignServer &server, const Right &right) {
    return !right.writes || is_writable(options_of(server)) ||
           pg::call([&] { return has_privs_of_role(GetUserId(), server.owner); });
}

// Null if no usable server covers the location. One that grants the right comes first, then the closest, then the first
// by name.
const ForeignServer *best_server(const Location &location, const Right &right) {
    const ForeignServer *best = nullptr;
    std::pair<bool, size_t> best_rank;
    for (const ForeignServer *server : pg::each<ForeignServer>(pg::call(usable_servers))) {
        const Location prefix = prefix_of(*server);
        if (const std::pair rank(grants(*server, right), prefix.path().size());
            location.is_under(prefix) && rank > best_rank) {
            best = server;
            best_rank = rank;
        }
    }
    return best;
}

Credential find_credential(const Location &location, const char *server_name, const Right &right) {
    const auto denied = [&](std::string detail, std::string hint = {}) {
        return Error(sqlstate::insufficient_privilege,
                     fmt::format("permission denied to {} \"{}\"", right.verb, location.display()), std::move(detail),
                     std::move(hint));
    };
    if (location.is_local() && server_name == nullptr) {
        if (!pg::call([&] { return has_privs_of_role(GetUserId(), right.local_role); }))
            throw denied(fmt::format(
                R"(Only roles with privileges of the "pg_{0}_server_files" role may {0} local files.)", right.verb));
        return {};
    }
    // Also for a superuser, whose request would otherwise pass by the bucket's server and go to the default endpoint.
    if (!location.is_local() && location.may_climb())
        throw denied("A remote location cannot have a \"..\" step.");

    const ForeignServer *server =
        server_name != nullptr ? pg::call([&] { return usable_server(server_name); }) : best_server(location, right);
    if (server == nullptr) {
        if (!pg::call(superuser))
            throw denied("No server on which you have USAGE covers this location.",
                         "Have a server of foreign-data wrapper \"jsonlake\" created for it and granted to you.");
        return {};
    }
    if (const Location prefix = prefix_of(*server); !location.is_under(prefix))
        throw denied(
            fmt::format(R"(Server "{}" covers only locations under "{}".)", server->servername, prefix.display()));
    if (!grants(*server, right))
        throw denied(fmt::format(R"(Server "{}" is only for reading.)", server->servername),
                     "Its owner can add the option writable 'true'.");

    Credential credential = options_of(*server);
    read_options(pg::call([&] { return user_mapping_options(server->serverid); }), UserMappingRelationId, credential);
    return credential;
}

Target authorize(const TargetArguments &arguments, const Right &right) {
    mask_activity();
    const char *server_name = pg::call(
        [&] { return arguments.credential.isnull ? nullptr : TextDatumGetCString(arguments.credential.value); });
    Location location = Location::parse(pg::call([&] { return expand_location(arguments); }));
    // What is written to is a folder, and so lies under a server's location that differs only by the last slash.
    if (right.writes && !location.key().empty() && !location.key().ends_with('/'))
        location = location.with_key(location.key() + '/');
    Credential credential = find_credential(location, server_name, right);
    return {std::move(location), std::move(credential)};
}

} // namespace

Target authorize_read(const TargetArguments &arguments) {
    return authorize(arguments, reading);
}

Target authorize_write(const TargetArguments &arguments) {
    return authorize(arguments, writing);
}

} // namespace jsonlake::access
