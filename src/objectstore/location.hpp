// Where a load reads from: a file, a URL or an S3 key, perhaps with wildcards.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace jsonlake::objectstore {

enum class Scheme : uint8_t { file, http, https, s3 };

class Location {
public:
    // Takes an absolute path, file://, http(s):// or s3://. Errors do not quote `text`, which may hold a secret.
    static Location parse(std::string_view text);

    // Takes a remote location that others may lie under: it has no wildcard, query, user name or "..".
    static Location parse_prefix(std::string_view text);

    Scheme scheme() const { return scheme_; }
    bool is_local() const { return scheme_ == Scheme::file; }
    bool is_http() const { return scheme_ == Scheme::http || scheme_ == Scheme::https; }

    // The bucket, or the host with its port unless that is the default. Empty for a file.
    const std::string &authority() const { return authority_; }

    // Starts with a slash. Percent-encoded for http(s), and literal otherwise.
    const std::string &path() const { return path_; }

    // The whole of an http(s) location, to be sent but never shown.
    const std::string &secret_url() const { return secret_url_; }

    // Fit for messages and logs: without user name, password and query.
    std::string display() const;

    // Whether all that this location can match is `prefix` itself or lies in the folder that `prefix` names.
    bool is_under(const Location &prefix) const;

private:
    Location(Scheme scheme, std::string authority, std::string path, std::string secret_url = {});

    static Location parse_http(std::string_view text);

    Scheme scheme_;
    std::string authority_;
    std::string path_;
    std::string secret_url_;
};

} // namespace jsonlake::objectstore
