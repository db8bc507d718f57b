// Requests to one service that succeed in spite of passing faults, or fail with the cause and a remedy.
#pragma once

#include "objectstore/service.hpp"

namespace jsonlake::objectstore {

// The key is missing from a bucket that exists.
struct MissingKeyError : Error {
    explicit MissingKeyError(Error error) : Error(std::move(error)) {}
};

class Channel {
public:
    Channel(std::unique_ptr<Service> service, HttpClient client)
        : service_(std::move(service)), client_(std::move(client)) {}

    const Service &service() const { return *service_; }

    // One attempt. Returns a transfer whose status is a success, or 416 for a range. `failure_message` is the primary
    // message of its errors.
    std::unique_ptr<HttpTransfer> start(const Operation &operation, const std::string &failure_message);

    // Repeats `attempt` while it throws TransientError, up to the limit.
    template <class Attempt>
    auto with_retries(Attempt attempt) {
        for (int attempts = 1;; ++attempts) {
            try {
                return attempt();
            } catch (const TransientError &error) {
                pause_or_give_up(error, attempts);
            }
        }
    }

private:
    void pause_or_give_up(const TransientError &error, int attempts) const;

    std::unique_ptr<Service> service_;
    HttpClient client_;
};

// Stops early once it has more than `max_bytes`.
std::string read_text(Reader &reader, size_t max_bytes);

} // namespace jsonlake::objectstore
