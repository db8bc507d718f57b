// Addresses requests to a bucket, and signs them with AWS Signature Version 4. libcurl's own signer gets some paths
// and queries wrong, and which ones depends on its version.
#pragma once

#include "objectstore/http_client.hpp"

#include <ctime>

namespace jsonlake::objectstore {

// Names and values, not yet escaped.
using Query = std::map<std::string, std::string>;

class S3Bucket {
public:
    S3Bucket(const std::string &name, Credential credential);

    bool is_anonymous() const { return credential_.access_key_id.empty(); }
    const std::string &region() const { return credential_.region; }

    // An empty key stands for the bucket itself.
    HttpRequest get(std::string_view key, const Query &query, Headers headers, std::time_t now) const;

private:
    void sign(const std::string &path, const std::string &query, Headers &headers, std::time_t now) const;

    Credential credential_;
    bool uses_tls_ = true;
    std::string host_;
    std::string root_path_ = "/"; // what precedes a key
};

} // namespace jsonlake::objectstore
