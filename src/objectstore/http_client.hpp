// Single GET requests through libcurl, whose bodies the caller pulls.
#pragma once

#include "error.hpp"
#include "objectstore/store.hpp"

#include <exception>
#include <map>

#include <curl/curl.h>

namespace jsonlake::objectstore {

// Names are in lower case, so that the order is the one that signing needs.
using Headers = std::map<std::string, std::string>;

struct HttpRequest {
    std::string url;
    Headers headers;
};

// A failure that another attempt may not meet.
struct TransientError : Error {
    explicit TransientError(Error error) : Error(std::move(error)) {}
};

// Keeps connections open between the transfers of one thread.
class HttpClient {
public:
    HttpClient(std::stop_token stop, const TransferLimits &limits);

    const TransferLimits &limits() const { return limits_; }
    void sleep(std::chrono::milliseconds duration) const;

private:
    friend class HttpTransfer;

    std::stop_token stop_;
    TransferLimits limits_;
    std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_;
};

// Moves only while it is read, and buffers no more than libcurl receives at once.
class HttpTransfer final : public Reader {
public:
    // `failure_message` is the primary message of its errors.
    HttpTransfer(HttpClient &client, const HttpRequest &request, std::string failure_message);
    ~HttpTransfer() override;

    // Waits for the answer to begin, and returns its status.
    long await_status();

    // Of the answer. Empty if absent.
    std::string header(const char *name) const;

    size_t read(std::span<char> into) override;

private:
    template <class Value>
    void set(CURLoption option, Value value);
    static size_t on_body(char *data, size_t size, size_t count, void *transfer) noexcept;
    size_t accept(std::string_view bytes);
    void await_body();
    void perform();
    void throw_if_failed() const;

    HttpClient &client_;
    std::string failure_message_;
    std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, curl_slist_free_all};
    std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_easy_init(), curl_easy_cleanup};
    std::span<char> room_;    // what is left of the reader's buffer, during a read
    std::string overflow_;    // received bytes for which there was no room
    std::string_view unread_; // the end of overflow_
    bool has_received_ = false;
    bool paused_ = false;
    std::optional<CURLcode> result_;
    std::exception_ptr callback_failure_;
};

} // namespace jsonlake::objectstore
