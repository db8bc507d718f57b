// Lists and reads the objects at a location. Failures are thrown as jsonlake::Error.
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
    std::string access_key_id;
    std::string secret_access_key;
    std::string session_token;
};

// Size and version are known only where they cost no request of their own.
struct Object {
    std::string name;             // the full URL or path, without secrets
    std::optional<uint64_t> size; // as stored, so before decompression
    std::string key;              // what the store calls it
    std::string version;          // changes whenever the content does; may be empty
};

struct TransferLimits {
    std::chrono::milliseconds connect_timeout{10'000};
    std::chrono::milliseconds stall_timeout{30'000};
    std::chrono::milliseconds first_retry_delay{100}; // doubles with each further attempt
    int attempts = 6;                                 // in a row without progress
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

    // The objects that the location matches, sorted by name. A location without wildcards yields its one object,
    // whether or not that exists.
    virtual std::vector<Object> list() = 0;

    // The decompressed bytes of an object that any store for the same location has listed.
    std::unique_ptr<Reader> open(const Object &object);

private:
    virtual std::unique_ptr<Reader> open_stored(const Object &object) = 0;
};

// Does no I/O yet. Once `stop` is requested, the store and its readers throw query_canceled within 100 ms.
std::unique_ptr<Store> connect(const Location &location, const Credential &credential, std::stop_token stop,
                               const TransferLimits &limits = {});

} // namespace jsonlake::objectstore
