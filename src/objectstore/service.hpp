// All that differs from one remote store to the next: how requests are addressed and signed, and answers spelled.
#pragma once

#include "objectstore/http_client.hpp"

#include <ctime>

namespace jsonlake::objectstore {

// Names and values, not yet escaped.
using Query = std::map<std::string, std::string>;

// A request before it is addressed and signed.
struct Operation {
    Method method = Method::get;
    std::string key; // empty for the bucket itself
    Query query;
    Headers headers;
    std::string_view body;
};

struct Page {
    std::vector<Object> objects; // without names
    Query next;                  // what to add to the query for the next page; empty on the last
};

// What a service adds to the status of a refusal.
struct Explanation {
    std::string code;
    std::string hint; // if empty, one that suits the status is given
    bool is_transient = false;
    bool is_corrected = false; // the service has learned what was wrong, and will ask differently
};

class Service {
public:
    virtual ~Service() = default;

    // Called for each attempt, since signatures expire.
    virtual HttpRequest request(Operation operation, std::time_t now) const = 0;

    // Asks for the keys that start with `prefix`. Those with a further slash may be left out, unless `is_deep`.
    virtual Query listing(std::string_view /*prefix*/, bool /*is_deep*/) const { return {}; }

    // Nothing if the answer is malformed or incomplete.
    virtual std::optional<Page> parse_page(std::string_view /*answer*/) const { return std::nullopt; }

    virtual Explanation explain(const HttpTransfer & /*refusal*/, std::string_view /*body*/) { return {}; }

    // Whether a code that came with status 404 means that the key is missing, and not its bucket.
    virtual bool means_missing_key(std::string_view /*code*/) const { return true; }
};

// For Amazon S3, Google Cloud Storage and the other stores that speak S3's protocol.
std::unique_ptr<Service> make_s3_service(const Location &location, const Credential &credential);
std::unique_ptr<Service> make_azure_service(const Location &location, const Credential &credential);
std::unique_ptr<Service> make_oci_service(const Location &location, const Credential &credential);

// One file on a web server, which can only be read.
std::unique_ptr<Service> make_web_service(const Location &location, const Credential &credential);

std::unique_ptr<Service> make_service(const Location &location, const Credential &credential);

// What the services share.

// Sorted and escaped, as signing demands.
std::string encode_query(const Query &query);

// With the "?", unless the query is empty.
std::string with_query(std::string path, std::string_view query);

// Where a bucket is reached: the scheme and host, and the path that precedes a key.
struct BucketAddress {
    std::string origin;
    std::string root;

    static BucketAddress at(std::string_view endpoint, std::string_view bucket);
    std::string host() const { return origin.substr(origin.find("//") + 2); }
};

} // namespace jsonlake::objectstore
