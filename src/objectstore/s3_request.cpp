#include "objectstore/s3_request.hpp"

#include "objectstore/text.hpp"

#include <array>

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

using Digest = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

constexpr std::string_view default_region = "us-east-1";
constexpr std::string_view algorithm = "AWS4-HMAC-SHA256";

const unsigned char *unsigned_bytes(std::string_view text) {
    return reinterpret_cast<const unsigned char *>(text.data());
}

void require_digest(const unsigned char *result) {
    if (result == nullptr)
        throw Error(sqlstate::internal_error, "could not sign request", "OpenSSL failed to compute SHA-256.");
}

std::string hex(const Digest &digest) {
    return fmt::format("{:02x}", fmt::join(digest, ""));
}

Digest sha256(std::string_view text) {
    Digest digest{};
    require_digest(SHA256(unsigned_bytes(text), text.size(), digest.data()));
    return digest;
}

template <class Key>
Digest hmac(const Key &key, std::string_view text) {
    Digest digest{};
    require_digest(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), unsigned_bytes(text), text.size(),
                        digest.data(), nullptr));
    return digest;
}

std::string encode_query(const Query &query) {
    std::vector<std::string> pairs;
    for (const auto &[name, value] : query)
        pairs.push_back(percent_encode(name) + '=' + percent_encode(value));
    return fmt::format("{}", fmt::join(pairs, "&"));
}

// The global host also reaches buckets in the older regions, so anonymous requests to those need not name one.
std::string amazon_host(const std::string &region) {
    if (region == default_region)
        return "s3.amazonaws.com";
    return fmt::format("s3.{}.amazonaws.com{}", region, region.starts_with("cn-") ? ".cn" : "");
}

// A name with a dot would not match Amazon's wildcard certificate.
bool can_be_host_label(const std::string &bucket) {
    return is_word(bucket, "-") && bucket == ascii_lower(bucket);
}

} // namespace

S3Bucket::S3Bucket(const std::string &name, Credential credential) : credential_(std::move(credential)) {
    if (credential_.region.empty())
        credential_.region = default_region;
    if (!credential_.endpoint.empty()) {
        const Location endpoint = Location::parse(credential_.endpoint);
        uses_tls_ = endpoint.scheme() != Scheme::http;
        host_ = endpoint.authority();
        root_path_ = endpoint.path() + (endpoint.path().ends_with('/') ? "" : "/") + name + '/';
        return;
    }
    host_ = amazon_host(region());
    if (can_be_host_label(name))
        host_ = name + '.' + host_;
    else
        root_path_ += name + '/';
}

HttpRequest S3Bucket::get(std::string_view key, const Query &query, Headers headers, std::time_t now) const {
    const std::string path = root_path_ + percent_encode(key, "/");
    const std::string query_text = encode_query(query);
    if (!is_anonymous())
        sign(path, query_text, headers, now);
    return {
        fmt::format("{}://{}{}{}{}", uses_tls_ ? "https" : "http", host_, path, query.empty() ? "" : "?", query_text),
        std::move(headers)};
}

void S3Bucket::sign(const std::string &path, const std::string &query, Headers &headers, std::time_t now) const {
    const std::string timestamp = fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(now));
    const std::string body_hash = hex(sha256(""));
    headers["host"] = host_;
    headers["x-amz-content-sha256"] = body_hash;
    headers["x-amz-date"] = timestamp;
    if (!credential_.session_token.empty())
        headers["x-amz-security-token"] = credential_.session_token;

    std::string header_lines;
    std::string header_names;
    for (const auto &[name, value] : headers) {
        header_lines += fmt::format("{}:{}\n", name, value);
        header_names += (header_names.empty() ? "" : ";") + name;
    }
    const std::string canonical_request =
        fmt::format("GET\n{}\n{}\n{}\n{}\n{}", path, query, header_lines, header_names, body_hash);

    const std::string day = timestamp.substr(0, timestamp.find('T'));
    const std::string scope = fmt::format("{}/{}/s3/aws4_request", day, region());
    const Digest day_key = hmac("AWS4" + credential_.secret_access_key, day);
    const Digest signing_key = hmac(hmac(hmac(day_key, region()), "s3"), "aws4_request");
    const Digest signature =
        hmac(signing_key, fmt::format("{}\n{}\n{}\n{}", algorithm, timestamp, scope, hex(sha256(canonical_request))));
    headers["authorization"] = fmt::format("{} Credential={}/{},SignedHeaders={},Signature={}", algorithm,
                                           credential_.access_key_id, scope, header_names, hex(signature));
}

} // namespace jsonlake::objectstore
