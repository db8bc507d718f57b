#include "json/document_id.hpp"

#include "error.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <span>

#include <fmt/core.h>
#include <unistd.h>

#include "no_postgres.hpp"

namespace jsonlake::json {
namespace {

constexpr size_t time_digits = 14;
constexpr size_t process_digits = 6;
constexpr size_t counter_digits = 4;

void write_hex(uint64_t value, std::span<char> digits) {
    for (size_t i = digits.size(); i-- > 0; value >>= 4)
        digits[i] = "0123456789abcdef"[value & 15];
}

// Never the same twice in a process, even if the clock is set back.
uint64_t unique_microsecond() {
    using namespace std::chrono;
    static std::atomic<uint64_t> latest;
    const uint64_t now = duration_cast<microseconds>(system_clock::now().time_since_epoch()).count();
    uint64_t previous = latest;
    while (!latest.compare_exchange_weak(previous, std::max(now, previous + 1))) {
    }
    return std::max(now, previous + 1);
}

} // namespace

void throw_not_a_document(Kind kind) {
    throw Error(sqlstate::invalid_parameter_value, "a document must be a JSON object",
                fmt::format("This one is {}.", kind == Kind::Array ? "an array" : "a scalar"));
}

void throw_null_id() {
    throw Error(sqlstate::invalid_parameter_value, "a document's _id must not be null", {},
                "Leave the member out to have an id generated.");
}

void IdGenerator::restart() {
    write_hex(unique_microsecond(), std::span(digits_).first(time_digits));
    write_hex(getpid(), std::span(digits_).subspan(time_digits, process_digits));
    counter_ = 0;
}

std::string_view IdGenerator::next() {
    if (counter_ == 1U << 4 * counter_digits)
        restart();
    write_hex(counter_++, std::span(digits_).last(counter_digits));
    return {digits_.data(), digits_.size()};
}

} // namespace jsonlake::json
