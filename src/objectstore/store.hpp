// Lists, reads and writes the objects at a location. Failures are thrown as jsonlake::Error.
#pragma once

#include "objectstore/location.hpp"

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

namespace jsonlake::objectstore {

// The options of a foreign server and its user mapping, each empty if not given. Without keys, requests are anonymous.
struct Credential {
    std::string location;
    std::string endpoint;
    std::string region;
    std::string account;
    std::string ca_certificate;
    std::string timeout;
    std::string attempts;
    std::string writable;

    std::string access_key_id;
    std::string secret_access_key;
    std::string session_token;
    std::string sas_token;
    std::string tenancy_ocid;
    std::string user_ocid;
    std::string fingerprint;
    std::string private_key;
    std::string key_passphrase;
    std::string par_token;
    std::string http_user;
    std::string http_password;
    std::string bearer_token;
};

struct Object {
    std::string name;             // as Location::display() gives it
    std::optional<uint64_t> size; // as stored, so before decompression; a web server may not say
    std::string key;              // what the store calls it
    std::string version;          // changes whenever the content does; empty if the store offers none
};

struct TransferLimits {
    std::chrono::milliseconds connect_timeout{10'000};
    std::chrono::milliseconds stall_timeout{30'000};
    std::chrono::milliseconds first_retry_delay{100}; // doubles with each further attempt
    int attempts = 8;                                 // in a row without progress
};

class Reader {
public:
    Reader() = default;
    Reader(const Reader &) = delete;
    Reader &operator=(const Reader &) = delete;
    virtual ~Reader() = default;

    // Fills some of `into`, which must not be empty, and returns how much. Returns 0 only at the true end.
    virtual size_t read(std::span<char> into) = 0;
};

// A store and its readers belong to one thread at a time, and the store must outlive them. That thread should have
// signals blocked, because libcurl starts a thread to look up a host name.
class Store {
public:
    virtual ~Store() = default;

    // The objects that exist and that the location matches, sorted by name.
    virtual std::vector<Object> list() = 0;

    // The bytes of an object that any store for the same location has listed. Reading fails if it has changed since.
    virtual std::unique_ptr<Reader> open_stored(const Object &object) = 0;

    // The object appears whole and lasts, or does not appear.
    virtual void write(const std::string &key, std::string_view bytes) = 0;

    // It is no error if the object is missing.
    virtual void remove(const std::string &key) = 0;
};

// Does no I/O yet. Once `stop` is requested, the store and its readers throw query_canceled within 100 ms. The options
// in `credential` come before `limits`.
std::unique_ptr<Store> connect(const Location &location, const Credential &credential, std::stop_token stop,
                               TransferLimits limits = {});

} // namespace jsonlake::objectstore
