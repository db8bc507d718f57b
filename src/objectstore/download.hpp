// Gets a whole resource over HTTP in spite of passing faults, by trying again and resuming.
#pragma once

#include "objectstore/http_client.hpp"

#include <functional>

namespace jsonlake::objectstore {

// What a service adds to the status of a refusal.
struct Explanation {
    std::string code;
    std::string hint; // if empty, one that suits the status is given
    bool is_transient = false;
};

// All that differs from one service to the next.
struct Resource {
    std::string failure_message;

    // Called for each attempt, since signatures expire. The request must include the headers that it is given.
    std::function<HttpRequest(Headers)> make_request;

    // Optional.
    std::function<Explanation(const HttpTransfer &, std::string_view body)> explain_refusal;
};

// Streams one version of the resource: the one with `etag` or, if that is empty, the first that answers.
std::unique_ptr<Reader> download(HttpClient &client, Resource resource, std::string etag = {});

// For answers that are small, and are made anew for each request.
std::string download_text(HttpClient &client, const Resource &resource);

} // namespace jsonlake::objectstore
