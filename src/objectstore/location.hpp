// Where files are: a path, a URL or a key in a bucket, perhaps with wildcards.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace jsonlake::objectstore {

// An OCI location is an http(s) URL that is known by the shape of its path, since its hosts vary.
enum class StoreKind : uint8_t { local, web, s3, gcs, azure, oci };

class Location {
public:
    // Errors do not quote `text`, which may hold a secret.
    static Location parse(std::string_view text);

    // Takes a remote location that others may lie under: it has no wildcard, secret, query or "..".
    static Location parse_prefix(std::string_view text);

    StoreKind kind() const { return kind_; }
    bool is_local() const { return kind_ == StoreKind::local; }

    // The bucket or container, or the host with its port unless that is the default. Empty for a file.
    const std::string &authority() const { return authority_; }

    // The scheme and the authority.
    std::string origin() const { return is_local() ? "" : scheme_ + "://" + authority_; }

    // The part of the path that precedes the key.
    const std::string &root() const { return root_; }

    // What the store calls the object. Literal, except that a web server's is its percent-encoded path.
    const std::string &key() const { return key_; }
    std::string path() const { return root_ + key_; }

    Location with_key(std::string key) const;

    // To be sent but never shown: the whole URL for a web server, or the token of OCI's pre-authenticated request.
    const std::string &secret() const { return secret_; }

    // Valid UTF-8 without secrets, and the same for the same object whatever signed its URL.
    std::string display() const;

    // Whether a server or a proxy could take a part of the path for a step to the parent folder.
    bool may_climb() const;

    // Whether all that this location can match is `prefix` itself or lies in the folder that `prefix` names.
    bool is_under(const Location &prefix) const;

private:
    Location(StoreKind kind, std::string scheme, std::string authority, std::string root, std::string key);

    static Location parse_web(std::string_view text);

    StoreKind kind_;
    std::string scheme_;
    std::string authority_;
    std::string root_;
    std::string key_;
    std::string secret_;
    std::string query_digest_;
};

} // namespace jsonlake::objectstore
