#include "access/options.hpp"

#include "access/masking.hpp"
#include "error.hpp"
#include "objectstore/crypto.hpp"
#include "objectstore/secrets.hpp"
#include "objectstore/text.hpp"
#include "pg/guard.hpp"
#include "pg/list.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

extern "C" {
#include "access/reloptions.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_user_mapping.h"
#include "commands/defrem.h"
}

namespace jsonlake::access {
namespace {

using objectstore::Credential;
using objectstore::is_word;
using objectstore::Location;
using objectstore::StoreKind;

constexpr Oid of_server = ForeignServerRelationId;
constexpr Oid of_mapping = UserMappingRelationId;

struct Option {
    std::string_view name;
    Oid catalog; // of the kind of object that takes it
    std::string Credential::*member;
    bool is_secret = false;
    std::string_view needs = {}; // another option
};

// Everyone can read a server's options, so secrets are confined to user mappings. A role can write its own mapping, so
// whatever decides where a request goes is confined to servers.
constexpr std::array known_options{
    Option{"location", of_server, &Credential::location},
    Option{"endpoint", of_server, &Credential::endpoint},
    Option{"region", of_server, &Credential::region},
    Option{"account", of_server, &Credential::account},
    Option{"writable", of_server, &Credential::writable},
    Option{"ca_certificate", of_server, &Credential::ca_certificate},
    Option{"timeout", of_server, &Credential::timeout},
    Option{"attempts", of_server, &Credential::attempts},
    Option{"access_key_id", of_mapping, &Credential::access_key_id, false, "secret_access_key"},
    Option{"secret_access_key", of_mapping, &Credential::secret_access_key, true, "access_key_id"},
    Option{"session_token", of_mapping, &Credential::session_token, true, "access_key_id"},
    Option{"sas_token", of_mapping, &Credential::sas_token, true},
    Option{"tenancy_ocid", of_mapping, &Credential::tenancy_ocid, false, "user_ocid"},
    Option{"user_ocid", of_mapping, &Credential::user_ocid, false, "fingerprint"},
    Option{"fingerprint", of_mapping, &Credential::fingerprint, false, "private_key"},
    Option{"private_key", of_mapping, &Credential::private_key, true, "tenancy_ocid"},
    Option{"key_passphrase", of_mapping, &Credential::key_passphrase, true, "private_key"},
    Option{"par_token", of_mapping, &Credential::par_token, true},
    Option{"http_user", of_mapping, &Credential::http_user},
    Option{"http_password", of_mapping, &Credential::http_password, true, "http_user"},
    Option{"bearer_token", of_mapping, &Credential::bearer_token, true},
};

const Option *find_option(std::string_view name) {
    const auto *option = std::ranges::find(known_options, name, &Option::name);
    return option != known_options.end() ? option : nullptr;
}

Error invalid_option_name(std::string_view name, Oid catalog) {
    std::vector<std::string_view> valid_names;
    for (const Option &option : known_options)
        if (option.catalog == catalog)
            valid_names.push_back(option.name);
    const char *detail = "";
    if (const Option *misplaced = find_option(name))
        detail = misplaced->catalog == of_mapping ? "It belongs in a user mapping, where other roles cannot read it."
                                                  : "It belongs in a server.";
    return {sqlstate::fdw_invalid_option_name, fmt::format("invalid option \"{}\"", name), detail,
            valid_names.empty() ? "There are no valid options in this context."
                                : fmt::format("Valid options in this context are: {}.", fmt::join(valid_names, ", "))};
}

void require_valid(std::string_view name, bool is_valid, std::string detail) {
    if (!is_valid)
        throw Error(sqlstate::invalid_parameter_value, fmt::format("invalid value for option \"{}\"", name),
                    std::move(detail));
}

void require_count(std::string_view name, const std::string &value, uint64_t most) {
    const uint64_t count = objectstore::parse_unsigned(value).value_or(0);
    require_valid(name, value.empty() || (count >= 1 && count <= most),
                  fmt::format("It is a whole number from 1 to {}.", most));
}

Location parse_address_option(std::string_view name, const std::string &value) {
    try {
        return Location::parse_prefix(value);
    } catch (Error &error) {
        error.message += fmt::format(" in option \"{}\"", name);
        throw;
    }
}

void validate_address(const Credential &server) {
    if (server.location.empty())
        throw Error(sqlstate::invalid_parameter_value, "option \"location\" is required", {},
                    "Give the prefix of the locations that the server stands for, such as 's3://bucket/'.");
    const StoreKind kind = parse_address_option("location", server.location).kind();
    const bool is_azure = kind == StoreKind::azure;
    const bool speaks_s3 = kind == StoreKind::s3 || kind == StoreKind::gcs;
    if (is_azure && server.account.empty() == server.endpoint.empty())
        throw Error(sqlstate::invalid_parameter_value, R"(an az:// location needs either "account" or "endpoint")");

    if (!server.endpoint.empty()) {
        const std::string endpoint = objectstore::ascii_lower(server.endpoint);
        require_valid("endpoint", speaks_s3 || is_azure, "It is for s3://, gs:// and az:// locations.");
        require_valid("endpoint", endpoint.starts_with("http://") || endpoint.starts_with("https://"),
                      "An endpoint starts with http:// or https://.");
        parse_address_option("endpoint", server.endpoint);
    }
    // These become part of a host name.
    if (!server.region.empty()) {
        require_valid("region", speaks_s3, "It is for s3:// and gs:// locations.");
        require_valid("region", is_word(server.region, "-_"),
                      "A region has only letters, digits, hyphens and underscores.");
    }
    if (!server.account.empty()) {
        require_valid("account", is_azure, "It is for az:// locations.");
        require_valid("account", is_word(server.account, ""), "An account has only letters and digits.");
    }
}

void validate_server(const Credential &server) {
    validate_address(server);
    require_count("timeout", server.timeout, 3600);
    require_count("attempts", server.attempts, 100);
    require_valid("writable", server.writable.empty() || parse_bool(server.writable.c_str(), nullptr),
                  "It is true or false.");
    require_valid("ca_certificate",
                  server.ca_certificate.empty() || server.ca_certificate.find("-----BEGIN ") != std::string::npos,
                  "It is the text of a certificate in PEM format, and not the name of a file.");
}

void validate_user_mapping(const Credential &mapping) {
    for (const Option &option : known_options) {
        const std::string &value = mapping.*option.member;
        if (!value.empty() && !option.needs.empty() && (mapping.*find_option(option.needs)->member).empty())
            throw Error(sqlstate::invalid_parameter_value,
                        fmt::format(R"(option "{}" needs option "{}")", option.name, option.needs));
        // A line break would end a header early, and in a secret key it is a slip of copying.
        require_valid(option.name,
                      &value == &mapping.private_key || std::ranges::all_of(value, [](uint8_t c) { return c >= ' '; }),
                      "It contains a line break or another control character.");
    }
    require_valid("sas_token",
                  mapping.sas_token.empty() || (is_word(mapping.sas_token, "?&=%-_.:,+/~") &&
                                                mapping.sas_token.find("://") == std::string::npos),
                  "It is the part of a URL that follows the question mark.");
    require_valid("par_token", mapping.par_token.empty() || objectstore::is_request_token(mapping.par_token),
                  R"(It is the part of a URL between "/p/" and "/n/".)");
    if (!mapping.private_key.empty())
        const objectstore::RsaKey readable(mapping.private_key, mapping.key_passphrase);
}

Datum validate_options(FunctionCallInfo fcinfo) {
    const List *definitions = untransformRelOptions(PG_GETARG_DATUM(0));
    const Oid catalog = PG_GETARG_OID(1);
    mask_activity();

    Credential credential;
    read_options(definitions, catalog, credential);
    if (catalog == of_server)
        validate_server(credential);
    else if (catalog == of_mapping)
        validate_user_mapping(credential);
    PG_RETURN_VOID();
}

} // namespace

void read_options(const List *definitions, Oid catalog, Credential &credential) {
    for (DefElem *definition : pg::each<DefElem>(definitions)) {
        const Option *option = find_option(definition->defname);
        if (option == nullptr || option->catalog != catalog)
            throw invalid_option_name(definition->defname, catalog);
        credential.*option->member = pg::call([&] { return defGetString(definition); });
    }
}

bool is_writable(const Credential &server) {
    bool value = false;
    return parse_bool(server.writable.c_str(), &value) && value;
}

std::vector<std::string_view> secret_option_names() {
    std::vector<std::string_view> names;
    for (const Option &option : known_options)
        if (option.is_secret)
            names.push_back(option.name);
    return names;
}

} // namespace jsonlake::access

JSONLAKE_SQL_FUNCTION(jsonlake_validate_options, jsonlake::access::validate_options)
