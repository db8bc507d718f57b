#include "events.hpp"

namespace generator {
namespace {

constexpr int events_per_file = 10000;

// The most frequent choice comes first.
constexpr std::array services = {"storefront", "catalog", "search", "checkout", "accounts", "shipping", "reviews"};
constexpr std::array regions = {"eu-central", "us-east", "us-west", "ap-south", "sa-east"};
constexpr std::array methods = {"GET", "POST", "PUT", "DELETE"};
constexpr std::array protocols = {"HTTP/2.0", "HTTP/1.1", "HTTP/3.0"};
constexpr std::array resources = {"products", "carts", "orders", "users", "offers", "stores", "returns", "coupons"};
constexpr std::array good_statuses = {200, 304, 201, 302, 204};
constexpr std::array bad_statuses = {404, 500, 401, 503, 429};
constexpr std::array countries = {"US", "DE", "GB", "FR", "IN", "JP", "BR", "CZ", "ES", "IT", "CA", "AU"};
constexpr std::array agents = {"Chrome/128.0 (Windows)", "Safari/17.5 (iPhone)", "Chrome/128.0 (Android)",
                               "Firefox/129.0 (Linux)",  "Edge/127.0 (Windows)", "curl/8.9.1"};
constexpr std::array error_messages = {"upstream timed out", "connection reset", "no such item", "token expired"};

void write_request(JsonWriter &out, Random &random) {
    out.begin_object("request");
    out.string("method", random.pick_skewed(methods));
    const char *resource = random.pick_skewed(resources);
    out.string("path", fmt::format("/api/{}/{}", resource, random.skewed(500)));
    out.string("protocol", random.pick_skewed(protocols));
    out.end_object();
}

void write_response(JsonWriter &out, Random &random, bool failed) {
    out.begin_object("response");
    out.integer("status", random.pick_skewed(failed ? bad_statuses : good_statuses));
    out.integer("bytes", 200 + random.skewed(60000));
    out.real("duration_ms", (5 + random.skewed(8000)) / 10.0);
    out.end_object();
}

void write_client(JsonWriter &out, Random &random) {
    const int address = random.skewed(1 << 16);
    out.begin_object("client");
    out.string("ip", fmt::format("10.0.{}.{}", address / 256, address % 256));
    out.string("country", random.pick_skewed(countries));
    out.string("agent", random.pick_skewed(agents));
    out.end_object();
}

// The member of mixed type: a number for an account, a string for a guest, or absent.
void write_user(JsonWriter &out, Random &random) {
    if (random.percent(50))
        out.integer("user_id", 1 + random.skewed(100000));
    else if (random.percent(20))
        out.string("user_id", fmt::format("guest-{}", random.skewed(10000)));
}

void write_error(JsonWriter &out, Random &random) {
    out.begin_object("error");
    out.string("message", random.pick_skewed(error_messages));
    out.literal("retryable", random.percent(30) ? "true" : "false");
    out.end_object();
}

} // namespace

void write_event_file(JsonWriter &out, Random &random, Day day, int file_index) {
    constexpr int file_ms = milliseconds_per_day / event_files_per_day;
    constexpr int event_ms = file_ms / events_per_file;

    for (int i = 0; i < events_per_file; i++) {
        const int time_ms = file_index * file_ms + i * event_ms + random.between(0, event_ms - 1);
        const bool failed = random.percent(6);

        out.begin_document();
        out.string("timestamp", iso_timestamp(day, time_ms) + "Z");
        out.string("trace_id", random.hex_digits(16));
        out.string("service", random.pick_skewed(services));
        out.string("region", random.pick_skewed(regions));
        out.string("host", fmt::format("web-{:02}", random.skewed(40)));
        write_request(out, random);
        write_response(out, random, failed);
        write_client(out, random);
        write_user(out, random);
        if (failed)
            write_error(out, random);
        out.end_object();
    }
}

} // namespace generator
