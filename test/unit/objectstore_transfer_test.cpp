#include "objectstore_mock_server.hpp"
#include "objectstore_support.hpp"

#include <fmt/core.h>

namespace jsonlake::objectstore {
namespace {

using testing::HasSubstr;
using testing::Not;
using namespace std::chrono_literals;
using Answer = MockServer::Answer;

constexpr TransferLimits quick_retries{.first_retry_delay = 1ms, .attempts = 4};
constexpr const char *first_etag = "ETag: \"1\"\r\n";

Answer answer(int status, std::string_view body = {}, std::string_view headers = {}) {
    return {fmt::format("HTTP/1.1 {} X\r\nContent-Length: {}\r\n{}\r\n{}", status, body.size(), headers, body)};
}

Answer cut(Answer whole, size_t missing_bytes) {
    whole.bytes.resize(whole.bytes.size() - missing_bytes);
    whole.hangs_up = true;
    return whole;
}

Answer page(std::initializer_list<const char *> keys, std::string_view token = {}) {
    std::string contents;
    for (const char *key : keys)
        contents += fmt::format("<Contents><Key>{}</Key><ETag>\"1\"</ETag></Contents>", key);
    return answer(200, fmt::format("<ListBucketResult><IsTruncated>{}</IsTruncated>{}<NextContinuationToken>{}"
                                   "</NextContinuationToken></ListBucketResult>",
                                   !token.empty(), contents, token));
}

std::unique_ptr<Store> http_store(const MockServer &server, const TransferLimits &limits = quick_retries,
                                  std::stop_token stop = {}) {
    return connect(Location::parse(server.url() + "/a.json?sig=secret"), {}, std::move(stop), limits);
}

std::unique_ptr<Store> s3_store(const MockServer &server, std::string_view location) {
    return connect(
        Location::parse(location),
        {.endpoint = server.url(), .access_key_id = "id", .secret_access_key = "secret", .session_token = "secret"}, {},
        quick_retries);
}

// As if it had been listed, so that a script needs no answer for that.
std::string read_unlisted(Store &store, const std::string &name = {}) {
    return read_all(*store.open_stored({.name = name}));
}

Error http_error(std::vector<Answer> script) {
    const MockServer server(std::move(script));
    Error error = error_of([&] { read_unlisted(*http_store(server), "a.json"); });
    EXPECT_EQ(error.message, "could not read \"a.json\"");
    EXPECT_THAT(all_text(error), Not(HasSubstr("secret")));
    return error;
}

Error s3_error(int status, std::string_view code, std::string_view headers = {}) {
    const MockServer server(
        {answer(status, fmt::format("<Error><Code>{}</Code><Message>echoed</Message></Error>", code), headers)});
    Error error = error_of([&] { read_first(*s3_store(server, "s3://b/k")); });
    EXPECT_EQ(error.message, "could not read \"s3://b/k\"");
    EXPECT_EQ(error.detail, fmt::format("The store answered {} {}.", status, code));
    EXPECT_THAT(all_text(error), Not(HasSubstr("echoed")));
    return error;
}

TEST(Transfer, ReadsAnySizeOnOneConnection) {
    const std::string text = numbered_lines(500'000);
    const MockServer server({answer(200, text), answer(200), answer(200, text)});
    const auto store = http_store(server);
    const Object object;
    EXPECT_TRUE(read_all(*store->open_stored(object), 7) == text);
    EXPECT_EQ(read_unlisted(*store), "");
    EXPECT_TRUE(read_all(*store->open_stored(object), 1 << 20) == text);
    EXPECT_THAT(server.requests().at(0).head, HasSubstr("GET /a.json?sig=secret "));
    EXPECT_EQ(server.requests().at(2).connection, 0);
}

TEST(Transfer, RetriesPassingFaults) {
    const MockServer server({{.hangs_up = true}, answer(503, "busy"), answer(429), answer(200, "{}")});
    EXPECT_EQ(read_unlisted(*http_store(server)), "{}");
}

TEST(Transfer, GivesUp) {
    EXPECT_EQ(http_error(std::vector(4, answer(500))).detail, "The store answered 500. Gave up after 4 attempts.");
}

TEST(Transfer, RefusalsAreFinal) {
    EXPECT_EQ(http_error({answer(404, "secret")}).sqlstate, sqlstate::undefined_file);
    EXPECT_EQ(http_error({answer(403)}).sqlstate, sqlstate::insufficient_privilege);
    EXPECT_THAT(http_error({answer(302, "", "Location: /b?secret\r\n")}).hint, HasSubstr("not followed"));
}

TEST(Transfer, ResumesCutBodies) {
    const std::string text = numbered_lines(200'000);
    const auto rest = [&](size_t length) {
        const size_t offset = text.size() - length;
        return answer(
            206, text.substr(offset),
            fmt::format("{}Content-Range: bytes {}-{}/{}\r\n", first_etag, offset, text.size() - 1, text.size()));
    };
    const MockServer server({cut(answer(200, text, first_etag), 600'000), cut(rest(600'000), 1), rest(1)});
    EXPECT_TRUE(read_unlisted(*http_store(server)) == text);
    EXPECT_THAT(server.requests().at(1).head, HasSubstr("if-match: \"1\""));
    EXPECT_THAT(server.requests().at(1).head, HasSubstr(fmt::format("range: bytes={}-", text.size() - 600'000)));
}

TEST(Transfer, NeverEndsSilently) {
    const Answer whole = answer(200, "0123456789", first_etag);
    const Answer half = cut(whole, 5);
    EXPECT_THAT(http_error({cut(answer(200, "0123456789"), 5)}).detail, HasSubstr("cannot be resumed"));
    EXPECT_THAT(http_error({half, whole}).detail, HasSubstr("did not resume"));
    EXPECT_THAT(http_error({half, answer(206, "56", "ETag: \"1\"\r\nContent-Range: bytes 5-6/10\r\n")}).detail,
                HasSubstr("did not resume"));
    EXPECT_THAT(http_error({half, answer(412)}).hint, HasSubstr("changed"));
    EXPECT_THAT(http_error({half, answer(206, "56789", "ETag: \"2\"\r\nContent-Range: bytes 5-9/10\r\n")}).hint,
                HasSubstr("changed"));
    EXPECT_THAT(http_error({{"HTTP/1.0 200 OK\r\n\r\n{}", true}}).detail, HasSubstr("does not mark its end"));
    EXPECT_THAT(http_error({{"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n", true}}).detail,
                HasSubstr("cannot be resumed"));
}

TEST(Transfer, StallsTimeOut) {
    const MockServer server({});
    const auto store = http_store(server, {.stall_timeout = 20ms, .first_retry_delay = 1ms, .attempts = 2});
    EXPECT_EQ(error_of([&] { read_first(*store); }).detail, "No data arrived for 20 ms. Gave up after 2 attempts.");
}

TEST(Transfer, StopEndsWaitsForDataAndForRetries) {
    for (const Answer &first : {Answer{}, answer(503)}) {
        const MockServer server({first});
        std::stop_source stop;
        const std::jthread stopper([&] {
            std::this_thread::sleep_for(50ms);
            stop.request_stop();
        });
        const auto store = http_store(server, {.first_retry_delay = 30s}, stop.get_token());
        const auto started = std::chrono::steady_clock::now();
        EXPECT_EQ(error_of([&] { read_first(*store); }).sqlstate, sqlstate::query_canceled);
        EXPECT_LT(std::chrono::steady_clock::now() - started, 5s); // loose, for busy machines
    }
}

TEST(S3Store, ListsAllPagesAndReadsTheListedVersion) {
    const MockServer server({page({"d/c.json", "d/", "d/x.txt"}, "t+1"), cut(page({"d/lost.json"}), 9), page({}, "t2"),
                             page({"d/a.json"}), answer(200, "{}")});
    const auto store = s3_store(server, "s3://b/d/*.json");
    const std::vector<Object> objects = store->list();
    ASSERT_EQ(objects.size(), 2U);
    EXPECT_EQ(objects[0].name, "s3://b/d/a.json");
    EXPECT_EQ(objects[1].name, "s3://b/d/c.json");
    EXPECT_EQ(read_all(*store->open_stored(objects[0])), "{}");
    EXPECT_THAT(server.requests().at(2).head,
                HasSubstr("GET /b/?continuation-token=t%2B1&delimiter=%2F&encoding-type=url&list-type=2&prefix=d%2F "));
    EXPECT_THAT(server.requests().at(4).head, HasSubstr("if-match: \"1\""));
}

TEST(S3Store, RefusesEndlessListing) {
    const MockServer server({page({}, "t"), page({}, "t")});
    EXPECT_THAT(error_of([&] { s3_store(server, "s3://b/*")->list(); }).detail, HasSubstr("same page twice"));
}

TEST(S3Store, PlainKeyNeedsNoListing) {
    const MockServer server({answer(400, "<Error><Code>RequestTimeout</Code></Error>"),
                             answer(206, "{", "ETag: \"1\"\r\nContent-Range: bytes 0-0/20\r\n"), answer(416),
                             answer(200, "", first_etag), answer(404, "<Error><Code>NoSuchKey</Code></Error>")});
    const auto store = s3_store(server, "s3://b/a/../k");
    for (const uint64_t size : {20, 0}) {
        const Object object = store->list().at(0);
        EXPECT_EQ(object.size, size);
        EXPECT_EQ(object.version, "\"1\"");
    }
    EXPECT_TRUE(store->list().empty());
    EXPECT_THAT(server.requests().at(0).head, HasSubstr("GET /b/a/../k "));
    EXPECT_EQ(error_of([&] { read_first(*s3_store(server, "s3://b")); }).detail, "It is a folder.");
}

TEST(S3Store, ExplainsRefusals) {
    EXPECT_THAT(s3_error(403, "SignatureDoesNotMatch").hint, HasSubstr("secret_access_key"));
    EXPECT_THAT(s3_error(400, "ExpiredToken").hint, HasSubstr("session_token"));
    EXPECT_THAT(s3_error(404, "NoSuchBucket").hint, HasSubstr("bucket"));
    EXPECT_THAT(s3_error(301, "PermanentRedirect", "x-amz-bucket-region: not.a/region\r\n").hint, HasSubstr("region"));
}

TEST(S3Store, ChangesRegionOnce) {
    const MockServer server(
        {answer(301, "", "x-amz-bucket-region: one\r\n"), answer(301, "", "x-amz-bucket-region: two\r\n")});
    EXPECT_EQ(error_of([&] { s3_store(server, "s3://b/*")->list(); }).detail, "The store answered 301.");
    EXPECT_THAT(server.requests().at(1).head, HasSubstr("/one/s3/aws4_request"));
}

} // namespace
} // namespace jsonlake::objectstore
