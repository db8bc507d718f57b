#include "objectstore/download.hpp"

#include "objectstore/text.hpp"

#include <array>
#include <random>

#include <fmt/core.h>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

constexpr size_t max_refusal_bytes = size_t{64} * 1024;
constexpr size_t max_text_bytes = size_t{32} * 1024 * 1024;
constexpr long status_ok = 200;
constexpr long status_partial_content = 206;
constexpr const char *changed_hint = "The object changed during the load. Load it again once it is complete.";

template <class Attempt>
auto with_retries(const HttpClient &client, Attempt attempt) {
    std::chrono::milliseconds delay = client.limits().first_retry_delay;
    for (int attempts = 1;; ++attempts, delay *= 2) {
        try {
            return attempt();
        } catch (const TransientError &error) {
            if (attempts >= client.limits().attempts)
                throw Error(error.sqlstate, error.message,
                            fmt::format("{} Gave up after {} attempts.", error.detail, attempts), error.hint);
        }
        // Threads that were throttled together should not come back together.
        client.sleep(delay + delay * (std::random_device()() % 50) / 100);
    }
}

// Stops early once it has more than `max_bytes`.
std::string read_text(Reader &reader, size_t max_bytes) {
    std::string text;
    std::array<char, 16384> buffer{};
    while (text.size() <= max_bytes) {
        const size_t count = reader.read(buffer);
        if (count == 0)
            break;
        text.append(buffer.data(), count);
    }
    return text;
}

struct StatusMeaning {
    std::string_view condition;
    std::string_view hint;
    bool is_transient = false;
};

StatusMeaning meaning_of(long status) {
    if (status == 401 || status == 403)
        return {sqlstate::insufficient_privilege, "Check the credentials, and that they have not expired."};
    if (status == 404 || status == 410)
        return {sqlstate::undefined_file, "Check the spelling of the location."};
    if (status == 412)
        return {sqlstate::io_error, changed_hint};
    if (status / 100 == 3)
        return {sqlstate::io_error, "Redirects are not followed. Use the final address."};
    if (status == 408 || status == 429 || (status / 100 == 5 && status != 501))
        return {sqlstate::io_error, "Try again later.", true};
    return {sqlstate::io_error, {}};
}

// The body is never quoted, because it may repeat the request with its secrets.
[[noreturn]] void throw_refusal(const Resource &resource, HttpTransfer &transfer, long status) {
    const std::string body = read_text(transfer, max_refusal_bytes);
    const Explanation explanation = resource.explain_refusal ? resource.explain_refusal(transfer, body) : Explanation{};
    const StatusMeaning meaning = meaning_of(status);
    Error error(
        meaning.condition, resource.failure_message,
        fmt::format("The store answered {}{}{}.", status, explanation.code.empty() ? "" : " ", explanation.code),
        explanation.hint.empty() ? std::string(meaning.hint) : explanation.hint);
    if (meaning.is_transient || explanation.is_transient)
        throw TransientError(std::move(error));
    throw Error(std::move(error));
}

// Returns a transfer whose body is content, and whose end libcurl can tell from a broken connection.
std::unique_ptr<HttpTransfer> start(HttpClient &client, const Resource &resource, const Headers &headers) {
    auto transfer = std::make_unique<HttpTransfer>(client, resource.make_request(headers), resource.failure_message);
    const long status = transfer->await_status();
    if (status != status_ok && !(status == status_partial_content && headers.contains("range")))
        throw_refusal(resource, *transfer, status);
    if (!parse_unsigned(transfer->header("content-length")) &&
        ascii_lower(transfer->header("transfer-encoding")) != "chunked")
        throw Error(sqlstate::io_error, resource.failure_message,
                    "The answer does not mark its end, so a broken connection would pass for a complete file.",
                    "Have the server send Content-Length or use chunked encoding.");
    return transfer;
}

class Download final : public Reader {
public:
    Download(HttpClient &client, Resource resource, std::string etag)
        : client_(client), resource_(std::move(resource)), etag_(std::move(etag)) {}

    size_t read(std::span<char> into) override {
        const size_t count = with_retries(client_, [&] { return try_read(into); });
        offset_ += count;
        return count;
    }

private:
    size_t try_read(std::span<char> into) {
        try {
            if (!transfer_)
                transfer_ = start_at_offset();
            return transfer_->read(into);
        } catch (const TransientError &error) {
            transfer_.reset();
            if (offset_ > 0 && !has_strong_etag())
                throw Error(error.sqlstate, error.message,
                            error.detail + " It cannot be resumed, because the server sent no strong ETag.",
                            error.hint);
            throw;
        }
    }

    // A weak one does not promise the same bytes.
    bool has_strong_etag() const { return etag_.starts_with('"'); }

    std::unique_ptr<HttpTransfer> start_at_offset() {
        Headers headers;
        if (has_strong_etag())
            headers["if-match"] = etag_;
        if (offset_ > 0)
            headers["range"] = fmt::format("bytes={}-", offset_);
        auto transfer = start(client_, resource_, headers);
        if (offset_ > 0)
            require_continuation(*transfer);
        else
            etag_ = transfer->header("etag");
        return transfer;
    }

    // Servers are free to ignore Range, or to send less than was asked for, and some ignore If-Match.
    void require_continuation(const HttpTransfer &transfer) const {
        if (transfer.header("etag") != etag_)
            throw Error(sqlstate::io_error, resource_.failure_message, "The store answered with another ETag.",
                        changed_hint);
        const std::string range = transfer.header("content-range");
        const uint64_t size = parse_unsigned(range.substr(range.rfind('/') + 1)).value_or(0);
        if (range != fmt::format("bytes {}-{}/{}", offset_, size - 1, size))
            throw Error(sqlstate::connection_failure, resource_.failure_message,
                        fmt::format("The transfer broke after {} bytes, and the server did not resume it.", offset_),
                        "Try again.");
    }

    HttpClient &client_;
    Resource resource_;
    std::string etag_;
    uint64_t offset_ = 0;
    std::unique_ptr<HttpTransfer> transfer_;
};

} // namespace

std::unique_ptr<Reader> download(HttpClient &client, Resource resource, std::string etag) {
    return std::make_unique<Download>(client, std::move(resource), std::move(etag));
}

std::string download_text(HttpClient &client, const Resource &resource) {
    std::string text = with_retries(client, [&] { return read_text(*start(client, resource, {}), max_text_bytes); });
    if (text.size() > max_text_bytes)
        throw Error(sqlstate::program_limit_exceeded, resource.failure_message,
                    fmt::format("The answer is longer than {} bytes.", max_text_bytes));
    return text;
}

} // namespace jsonlake::objectstore
