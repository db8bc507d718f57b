// Single requests through libcurl, whose bodies the caller pulls.
#pragma once

#include "error.hpp"
#include "objectstore/store.hpp"

#include <exception>
#include <map>

#include <curl/curl.h>

namespace jsonlake::objectstore {

// Names are in lower case, so that the order is the one that signing needs.
using Headers = std::map<std::string, std::string>;

enum class Method : uint8_t { get, put, remove };

const char *method_name(Method method);

struct HttpRequest {
    Method method;
    std::string url;
    Headers headers;
    std::string_view body; // must outlive the transfer
};

// A failure that another attempt may not meet.
struct TransientError : Error {
    explicit TransientError(Error error, std::chrono::seconds pause = {})
        : Error(std::move(error)), retry_after(pause) {}

    std::chrono::seconds retry_after; // as the server asked
};

// Keeps connections open between the transfers of one thread.
class HttpClient {
public:
    // `ca_certificate`, in PEM format, is trusted besides the system's authorities. It may be empty.
    HttpClient(std::stop_token stop, const TransferLimits &limits, std::string ca_certificate);

    const TransferLimits &limits() const { return limits_; }
    void sleep(std::chrono::milliseconds duration) const;

private:
    friend class HttpTransfer;

    std::stop_token stop_;
    TransferLimits limits_;
    std::string ca_certificate_;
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
    long status() const;

    // Of the answer. Empty if absent.
    std::string header(const char *name) const;

    size_t read(std::span<char> into) override;

private:
    template <class Value>
    void set(CURLoption option, Value value);
    void set_authorities();
    curl_off_t sent_bytes() const;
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
