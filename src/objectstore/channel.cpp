#include "objectstore/channel.hpp"

#include "objectstore/errors.hpp"
#include "objectstore/text.hpp"

#include <algorithm>
#include <array>
#include <random>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

constexpr size_t max_refusal_bytes = size_t{64} * 1024;
constexpr std::chrono::seconds longest_pause{20};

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

// Other successes, such as 202 for a file that is not ready, carry something else than the content.
bool is_success(const Operation &operation, long status) {
    if (operation.method != Method::get)
        return status / 100 == 2;
    return status == 200 || ((status == 206 || status == 416) && operation.headers.contains("range"));
}

// Of an answer, only a short name gets into a message, because the rest may repeat the request with its secrets.
std::string describe_refusal(long status, const std::string &code) {
    constexpr size_t max_code_bytes = 40;
    const bool is_name = code.size() <= max_code_bytes && is_word(code, ".");
    return fmt::format("The store answered {}{}.", status, is_name ? ' ' + code : "");
}

} // namespace

std::unique_ptr<HttpTransfer> Channel::start(const Operation &operation, const std::string &failure_message) {
    for (;;) {
        auto transfer =
            std::make_unique<HttpTransfer>(client_, service_->request(operation, std::time(nullptr)), failure_message);
        const long status = transfer->await_status();
        if (is_success(operation, status))
            return transfer;

        const Explanation explanation = service_->explain(*transfer, read_text(*transfer, max_refusal_bytes));
        if (explanation.is_corrected)
            continue;
        const StatusMeaning meaning = meaning_of(status);
        Error error(meaning.condition, failure_message, describe_refusal(status, explanation.code),
                    explanation.hint.empty() ? std::string(meaning.hint) : explanation.hint);
        if (meaning.is_transient || explanation.is_transient) {
            const uint64_t asked = parse_unsigned(transfer->header("retry-after")).value_or(0);
            throw TransientError(std::move(error),
                                 std::chrono::seconds(std::min<uint64_t>(asked, longest_pause.count())));
        }
        if (meaning.condition == sqlstate::undefined_file && service_->means_missing_key(explanation.code))
            throw MissingKeyError(std::move(error));
        throw Error(std::move(error));
    }
}

void Channel::pause_or_give_up(const TransientError &error, int attempts) const {
    if (attempts >= client_.limits().attempts)
        throw Error(error.sqlstate, error.message,
                    fmt::format("{} Gave up after {} attempt{}.", error.detail, attempts, attempts == 1 ? "" : "s"),
                    error.hint);
    constexpr int most_doublings = 16;
    const std::chrono::milliseconds delay = std::clamp<std::chrono::milliseconds>(
        client_.limits().first_retry_delay * (1 << std::min(attempts - 1, most_doublings)), error.retry_after,
        longest_pause);
    // Threads that were throttled together should not come back together.
    client_.sleep(delay + delay * (std::random_device()() % 50) / 100);
}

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

} // namespace jsonlake::objectstore
