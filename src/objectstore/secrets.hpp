// Tells the secrets in URLs and statements from the rest.
#pragma once

#include <string>
#include <string_view>

namespace jsonlake::objectstore {

// Whether `token` can be that of an OCI pre-authenticated request, and so is one step of a path.
bool is_request_token(std::string_view token);

// Stands for the parameters that choose the content, since an unknown one may still be a secret. Empty if all of them
// only grant access.
std::string digest_of_query(std::string_view query);

// Masks the values of the parameters of queries whose names suggest a secret.
std::string redact_parameters(std::string_view text);

// Masks the whole query of each http or https URL, since a web server may take a secret under any name.
std::string redact_web_queries(std::string_view text);

// Masks passwords, signatures and tokens in the URLs within any text. Takes linear time.
std::string redact_urls(std::string_view text);

// Masks all values in the OPTIONS of user mappings, since a secret may stand under a misspelled name.
std::string redact_user_mappings(std::string_view text);

// Masks the SQL string constant after each mention of `option`, also where the statement is itself within a constant.
std::string redact_option(std::string_view text, std::string_view option);

} // namespace jsonlake::objectstore
