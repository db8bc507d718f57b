#include "objectstore/download.hpp"

#include "objectstore/errors.hpp"
#include "objectstore/text.hpp"

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

constexpr std::string_view date_mark = "modified ";

std::string version_of(const HttpTransfer &transfer) {
    const std::string etag = transfer.header("etag");
    const std::string modified = transfer.header("last-modified");
    return !etag.empty() || modified.empty() ? etag : std::string(date_mark) + modified;
}

// A weak ETag or a date does not promise the same bytes.
bool is_strong(std::string_view version) {
    return !version.empty() && !version.starts_with("W/") && !version.starts_with(date_mark);
}

std::optional<uint64_t> size_in_range(const HttpTransfer &transfer) {
    const std::string range = transfer.header("content-range");
    return parse_unsigned(range.substr(range.rfind('/') + 1));
}

class Download final : public Reader {
public:
    Download(Channel &channel, const Object &object)
        : channel_(channel), key_(object.key), version_(object.version),
          failure_message_(could_not("read", object.name)) {}

    size_t read(std::span<char> into) override {
        const size_t count = channel_.with_retries([&] { return try_read(into); });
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
            if (offset_ > 0 && !is_strong(version_))
                throw Error(error.sqlstate, error.message,
                            error.detail + " It cannot be resumed, because the server sent no strong ETag.",
                            error.hint);
            throw;
        }
    }

    std::unique_ptr<HttpTransfer> start_at_offset() {
        Operation operation{.key = key_};
        if (version_.starts_with('"') && is_word(unquoted(version_), "-_.:+/="))
            operation.headers["if-match"] = version_;
        if (offset_ > 0)
            operation.headers["range"] = fmt::format("bytes={}-", offset_);
        auto transfer = channel_.start(operation, failure_message_);
        require_same_version(*transfer);
        if (offset_ > 0)
            require_continuation(*transfer);
        if (!parse_unsigned(transfer->header("content-length")) &&
            ascii_lower(transfer->header("transfer-encoding")) != "chunked")
            throw Error(sqlstate::io_error, failure_message_,
                        "The answer does not mark its end, so a broken connection would pass for a complete file.",
                        "Have the server send Content-Length or use chunked encoding.");
        return transfer;
    }

    // Some servers ignore If-Match.
    void require_same_version(const HttpTransfer &transfer) {
        const std::string version = version_of(transfer);
        const bool can_compare = offset_ > 0 || (is_strong(version_) && is_strong(version));
        if (can_compare && unquoted(version) != unquoted(version_))
            throw Error(sqlstate::io_error, failure_message_, "The store answered with another ETag.", changed_hint);
        version_ = version;
    }

    // Servers are free to ignore Range, or to send less than was asked for.
    void require_continuation(const HttpTransfer &transfer) const {
        const uint64_t size = size_in_range(transfer).value_or(0);
        if (transfer.header("content-range") != fmt::format("bytes {}-{}/{}", offset_, size - 1, size))
            throw Error(sqlstate::connection_failure, failure_message_,
                        fmt::format("The transfer broke after {} bytes, and the server did not resume it.", offset_),
                        "Try again.");
    }

    Channel &channel_;
    std::string key_;
    std::string version_;
    std::string failure_message_;
    uint64_t offset_ = 0;
    std::unique_ptr<HttpTransfer> transfer_;
};

} // namespace

// Not with HEAD, for which a URL that was signed for GET is not valid, and whose refusal has no body to give the cause.
Object describe(Channel &channel, Object object) {
    const auto get = [&](Headers headers) {
        const Operation operation{.key = object.key, .headers = std::move(headers)};
        return channel.with_retries([&] { return channel.start(operation, could_not("read", object.name)); });
    };
    auto transfer = get({{"range", "bytes=0-0"}});
    if (transfer->status() == 416) // it is empty
        transfer = get({});
    object.size =
        transfer->status() == 206 ? size_in_range(*transfer) : parse_unsigned(transfer->header("content-length"));
    object.version = version_of(*transfer);
    return object;
}

std::unique_ptr<Reader> download(Channel &channel, const Object &object) {
    return std::make_unique<Download>(channel, object);
}

} // namespace jsonlake::objectstore
