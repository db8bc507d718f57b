// S3's protocol, with AWS Signature Version 4. libcurl's own signer gets some paths and queries wrong, and which ones
// depends on its version.
#include "objectstore/crypto.hpp"
#include "objectstore/service.hpp"
#include "objectstore/text.hpp"
#include "objectstore/xml.hpp"

#include <algorithm>

#include <fmt/chrono.h>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

constexpr std::string_view amazon_default_region = "us-east-1";
constexpr std::string_view algorithm = "AWS4-HMAC-SHA256";

BucketAddress amazon_address(const std::string &bucket, const std::string &region) {
    const std::string host = region == amazon_default_region
                                 ? "s3.amazonaws.com"
                                 : fmt::format("s3.{}.amazonaws.com{}", region, region.starts_with("cn-") ? ".cn" : "");
    // A name with a dot would not match Amazon's wildcard certificate.
    if (is_word(bucket, "-") && bucket == ascii_lower(bucket))
        return {fmt::format("https://{}.{}", bucket, host), "/"};
    return BucketAddress::at("https://" + host, bucket);
}

class S3Service final : public Service {
public:
    S3Service(const Location &location, Credential credential)
        : bucket_(location.authority()), is_google_(location.kind() == StoreKind::gcs),
          credential_(std::move(credential)) {
        if (is_google_ && credential_.endpoint.empty())
            credential_.endpoint = "https://storage.googleapis.com";
        if (credential_.region.empty())
            credential_.region = is_google_ ? "auto" : amazon_default_region;
        find_address();
    }

    HttpRequest request(Operation operation, std::time_t now) const override {
        const std::string path = address_.root + percent_encode(operation.key, "/");
        const std::string query = encode_query(operation.query);
        if (!is_anonymous())
            sign(operation, path, query, now);

        // Otherwise Google decompresses what was stored with Content-Encoding, and then cannot resume. It is not
        // signed, because Google's proxies alter it.
        if (is_google_ && !operation.key.empty())
            operation.headers["accept-encoding"] = "gzip";
        return {operation.method, with_query(address_.origin + path, query), std::move(operation.headers),
                operation.body};
    }

    Query listing(std::string_view prefix, bool is_deep) const override {
        Query query{{"list-type", "2"}, {"encoding-type", "url"}, {"prefix", std::string(prefix)}};
        if (!is_deep)
            query["delimiter"] = "/";
        return query;
    }

    std::optional<Page> parse_page(std::string_view answer) const override {
        pugi::xml_document document;
        const pugi::xml_node root = parse_xml(document, answer, "ListBucketResult");

        // Not every store honours the request to encode keys.
        const bool keys_are_encoded = std::string_view(root.child_value("EncodingType")) == "url";
        const auto decode = [&](std::string key) {
            if (!keys_are_encoded)
                return key;
            std::ranges::replace(key, '+', ' ');
            return percent_decode(key);
        };

        Page page;
        for (const pugi::xml_node entry : root.children("Contents"))
            page.objects.push_back({.size = parse_unsigned(entry.child_value("Size")),
                                    .key = decode(entry.child_value("Key")),
                                    .version = entry.child_value("ETag")});
        if (std::string_view(root.child_value("IsTruncated")) == "false")
            return page;

        // A store that knows only the first version of listing answers in that.
        if (const std::string token = root.child_value("NextContinuationToken"); !token.empty())
            page.next["continuation-token"] = token;
        else if (const std::string marker = root.child_value("NextMarker"); !marker.empty())
            page.next["marker"] = decode(marker);
        else if (!page.objects.empty())
            page.next["marker"] = page.objects.back().key;
        else
            return std::nullopt;
        return page;
    }

    Explanation explain(const HttpTransfer &refusal, std::string_view body) override {
        pugi::xml_document document;
        const pugi::xml_node error = parse_xml(document, body, "Error");
        const std::string code = error.child_value("Code");
        std::string region = refusal.header("x-amz-bucket-region");
        if (region.empty())
            region = error.child_value("Region");

        // Only the region is taken from the answer, never an address, so the keys stay with their own endpoint.
        const bool moves = !has_moved_ && is_word(region, "-") && region != credential_.region;
        if (moves) {
            has_moved_ = true;
            credential_.region = region;
            find_address();
        }
        return {code, remedy_for(code), code == "RequestTimeout", moves};
    }

    bool means_missing_key(std::string_view code) const override { return code == "NoSuchKey"; }

private:
    bool is_anonymous() const { return credential_.access_key_id.empty(); }

    void find_address() {
        address_ = credential_.endpoint.empty() ? amazon_address(bucket_, credential_.region)
                                                : BucketAddress::at(credential_.endpoint, bucket_);
    }

    void sign(Operation &operation, const std::string &path, const std::string &query, std::time_t now) const {
        const std::string timestamp = fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(now));
        const std::string body_hash = hex(sha256(operation.body));
        Headers &headers = operation.headers;
        headers["host"] = address_.host();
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
        const std::string canonical_request = fmt::format("{}\n{}\n{}\n{}\n{}\n{}", method_name(operation.method), path,
                                                          query, header_lines, header_names, body_hash);

        const std::string day = timestamp.substr(0, timestamp.find('T'));
        const std::string scope = fmt::format("{}/{}/s3/aws4_request", day, credential_.region);
        std::string key = "AWS4" + credential_.secret_access_key;
        for (const std::string_view step : {day.c_str(), credential_.region.c_str(), "s3", "aws4_request"})
            key = hmac_sha256(key, step);
        const std::string signature = hmac_sha256(
            key, fmt::format("{}\n{}\n{}\n{}", algorithm, timestamp, scope, hex(sha256(canonical_request))));
        headers["authorization"] = fmt::format("{} Credential={}/{},SignedHeaders={},Signature={}", algorithm,
                                               credential_.access_key_id, scope, header_names, hex(signature));
    }

    std::string remedy_for(std::string_view code) const {
        if (code == "InvalidAccessKeyId")
            return "Check option \"access_key_id\" of the user mapping.";
        if (code == "SignatureDoesNotMatch")
            return "Check option \"secret_access_key\" of the user mapping.";
        if (code == "ExpiredToken" || code == "InvalidToken" || code == "InvalidTokenId")
            return "Renew the keys and option \"session_token\" of the user mapping.";
        if (code == "AccessDenied" && is_anonymous())
            return "The request was anonymous. Create a server for this location, and a user mapping with keys.";
        if (code == "AccessDenied")
            return "The keys need the right to get objects; to list them, for wildcards or to learn that a key is "
                   "missing; and to put and delete them, for exports.";
        if (code == "NoSuchBucket")
            return "Check the name of the bucket, and option \"endpoint\" of the server.";
        if (code == "AuthorizationHeaderMalformed" || code == "IllegalLocationConstraintException" ||
            code == "PermanentRedirect" || code == "InvalidRegion")
            return R"(Check options "region" and "endpoint" of the server.)";
        if (code == "RequestTimeTooSkewed")
            return "Correct the clock of the database server's machine.";
        if (code == "InvalidObjectState")
            return "Restore the object from its archive first.";
        return {};
    }

    std::string bucket_;
    bool is_google_;
    Credential credential_;
    BucketAddress address_;
    bool has_moved_ = false;
};

} // namespace

std::unique_ptr<Service> make_s3_service(const Location &location, const Credential &credential) {
    return std::make_unique<S3Service>(location, credential);
}

} // namespace jsonlake::objectstore
