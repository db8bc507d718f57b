#include "load/credentials.hpp"

#include "error.hpp"
#include "objectstore/text.hpp"
#include "pg/guard.hpp"
#include "pg/list.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_user_mapping.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "utils/acl.h"
#include "utils/syscache.h"
}

namespace jsonlake::load {
namespace {

using objectstore::Credential;
using objectstore::Location;

constexpr const char *wrapper_name = "jsonlake";

struct Option {
    std::string_view name;
    Oid catalog; // of the kind of object that takes it
    std::string Credential::*member;
};

// Everyone can read a server's options, so secrets are confined to user mappings.
constexpr std::array known_options{
    Option{"location", ForeignServerRelationId, &Credential::location},
    Option{"endpoint", ForeignServerRelationId, &Credential::endpoint},
    Option{"region", ForeignServerRelationId, &Credential::region},
    Option{"access_key_id", UserMappingRelationId, &Credential::access_key_id},
    Option{"secret_access_key", UserMappingRelationId, &Credential::secret_access_key},
    Option{"session_token", UserMappingRelationId, &Credential::session_token},
};

Error invalid_option_name(std::string_view name, Oid catalog) {
    std::vector<std::string_view> valid_names;
    std::string detail;
    for (const Option &option : known_options) {
        if (option.catalog == catalog)
            valid_names.push_back(option.name);
        else if (option.name == name)
            detail = option.catalog == UserMappingRelationId
                         ? "It belongs in a user mapping, where other roles cannot read it."
                         : "It belongs in a server.";
    }
    return {sqlstate::fdw_invalid_option_name, fmt::format("invalid option \"{}\"", name), detail,
            valid_names.empty() ? "There are no valid options in this context."
                                : fmt::format("Valid options in this context are: {}.", fmt::join(valid_names, ", "))};
}

Error invalid_option_value(std::string_view name, std::string detail) {
    return {sqlstate::invalid_parameter_value, fmt::format("invalid value for option \"{}\"", name), std::move(detail)};
}

void read_options(const List *definitions, Oid catalog, Credential &credential) {
    for (DefElem *definition : pg::each<DefElem>(definitions)) {
        const std::string_view name = definition->defname;
        const auto *option = std::ranges::find(known_options, name, &Option::name);
        if (option == known_options.end() || option->catalog != catalog)
            throw invalid_option_name(name, catalog);
        credential.*option->member = pg::call([&] { return defGetString(definition); });
    }
}

Location parse_address_option(std::string_view name, const std::string &value) {
    try {
        return Location::parse_prefix(value);
    } catch (Error &error) {
        error.message += fmt::format(" in option \"{}\"", name);
        throw;
    }
}

void validate_server(const Credential &server) {
    if (server.location.empty())
        throw Error(sqlstate::invalid_parameter_value, "option \"location\" is required", {},
                    "Give the prefix of the locations that the server stands for, such as 's3://bucket/'.");
    if (parse_address_option("location", server.location).is_http() &&
        !(server.endpoint.empty() && server.region.empty()))
        throw Error(sqlstate::invalid_parameter_value, R"(options "endpoint" and "region" need an s3:// location)");

    const std::string endpoint = objectstore::ascii_lower(server.endpoint);
    if (endpoint.starts_with("http://") || endpoint.starts_with("https://"))
        parse_address_option("endpoint", server.endpoint);
    else if (!endpoint.empty())
        throw invalid_option_value("endpoint", "An endpoint starts with http:// or https://.");

    // The region becomes part of a host name.
    if (!server.region.empty() && !objectstore::is_word(server.region, "-_"))
        throw invalid_option_value("region", "A region has only letters, digits, hyphens and underscores.");
}

void validate_user_mapping(const Credential &mapping) {
    if (mapping.access_key_id.empty() != mapping.secret_access_key.empty())
        throw Error(sqlstate::invalid_parameter_value,
                    R"(options "access_key_id" and "secret_access_key" must be given together)");
    if (!mapping.session_token.empty() && mapping.access_key_id.empty())
        throw Error(sqlstate::invalid_parameter_value,
                    R"(option "session_token" needs "access_key_id" and "secret_access_key")");

    // A line break would end a header early, and in a secret key it is a slip of copying.
    for (const Option &option : known_options) {
        if (std::ranges::any_of(mapping.*option.member, [](unsigned char c) { return c < ' '; }))
            throw invalid_option_value(option.name, "It contains a line break or another control character.");
    }
}

Datum validate_options(FunctionCallInfo fcinfo) {
    const List *definitions = untransformRelOptions(PG_GETARG_DATUM(0));
    const Oid catalog = PG_GETARG_OID(1);

    Credential credential;
    read_options(definitions, catalog, credential);
    if (catalog == ForeignServerRelationId)
        validate_server(credential);
    else if (catalog == UserMappingRelationId)
        validate_user_mapping(credential);
    PG_RETURN_VOID();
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

Location prefix_of(const ForeignServer &server) {
    Credential credential;
    read_options(server.options, ForeignServerRelationId, credential);
    return Location::parse_prefix(credential.location);
}

Credential credential_of(const ForeignServer &server) {
    Credential credential;
    read_options(server.options, ForeignServerRelationId, credential);
    read_options(pg::call([&] { return user_mapping_options(server.serverid); }), UserMappingRelationId, credential);
    return credential;
}

// Null if no usable server covers the location. Of equally close ones, the first by name.
const ForeignServer *closest_server(const Location &location) {
    const ForeignServer *closest = nullptr;
    size_t longest = 0;
    for (const ForeignServer *server : pg::each<ForeignServer>(pg::call(usable_servers))) {
        const Location prefix = prefix_of(*server);
        if (location.is_under(prefix) && prefix.path().size() > longest) {
            closest = server;
            longest = prefix.path().size();
        }
    }
    return closest;
}

Error permission_denied(const Location &location, std::string detail, std::string hint = {}) {
    return {sqlstate::insufficient_privilege, fmt::format("permission denied to read \"{}\"", location.display()),
            std::move(detail), std::move(hint)};
}

} // namespace

Credential authorize_read(const Location &location, const char *server_name) {
    if (server_name != nullptr) {
        const ForeignServer *server = pg::call([&] { return usable_server(server_name); });
        if (const Location prefix = prefix_of(*server); !location.is_under(prefix))
            throw permission_denied(location, fmt::format(R"(Server "{}" covers only locations under "{}".)",
                                                          server_name, prefix.display()));
        return credential_of(*server);
    }
    if (location.is_local()) {
        if (!pg::call([] { return has_privs_of_role(GetUserId(), ROLE_PG_READ_SERVER_FILES); }))
            throw permission_denied(
                location, "Only roles with privileges of the \"pg_read_server_files\" role may read local files.");
        return {};
    }
    if (const ForeignServer *server = closest_server(location))
        return credential_of(*server);
    if (!pg::call(superuser))
        throw permission_denied(
            location, "No server on which you have USAGE covers this location.",
            "Have a server of foreign-data wrapper \"jsonlake\" created for it and granted to you.");
    return {};
}

} // namespace jsonlake::load

JSONLAKE_SQL_FUNCTION(jsonlake_validate_options, jsonlake::load::validate_options)
