#include "objectstore/s3_store.hpp"

#include "objectstore/download.hpp"
#include "objectstore/errors.hpp"
#include "objectstore/pattern.hpp"
#include "objectstore/s3_request.hpp"
#include "objectstore/s3_xml.hpp"
#include "objectstore/text.hpp"

#include <algorithm>
#include <set>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

std::string remedy_for(std::string_view code, const S3Bucket &bucket) {
    if (code == "InvalidAccessKeyId")
        return "Check option \"access_key_id\" of the user mapping.";
    if (code == "SignatureDoesNotMatch")
        return "Check option \"secret_access_key\" of the user mapping.";
    if (code == "ExpiredToken" || code == "InvalidToken" || code == "InvalidTokenId")
        return "Renew the keys and option \"session_token\" of the user mapping.";
    if (code == "AccessDenied" && bucket.is_anonymous())
        return "The request was anonymous. Create a server for this location, and a user mapping with keys.";
    if (code == "AccessDenied")
        return "The keys need s3:GetObject to read, and s3:ListBucket for wildcards or to learn that a key is missing.";
    if (code == "NoSuchBucket")
        return "Check the name of the bucket, and option \"endpoint\" of the server.";
    if (code == "NoSuchKey")
        return "Check the spelling of the key. To read a folder, end the location with a wildcard.";
    if (code == "AuthorizationHeaderMalformed" || code == "IllegalLocationConstraintException" ||
        code == "PermanentRedirect" || code == "InvalidRegion")
        return "Check option \"region\" of the server.";
    if (code == "RequestTimeTooSkewed")
        return "Correct the clock of the database server's machine.";
    if (code == "InvalidObjectState")
        return "Restore the object from its archive first.";
    return {};
}

// Lets only short names from an answer into a message.
std::string quotable(const std::string &text) {
    constexpr size_t max_bytes = 64;
    return text.size() <= max_bytes && is_word(text, "-_.") ? text : "";
}

Explanation explain_refusal(const S3Bucket &bucket, const HttpTransfer &transfer, std::string_view body) {
    const S3Refusal refusal = parse_s3_refusal(body);
    const std::string header_region = transfer.header("x-amz-bucket-region");
    const std::string region = quotable(header_region.empty() ? refusal.region : header_region);

    Explanation explanation{quotable(refusal.code), remedy_for(refusal.code, bucket), refusal.code == "RequestTimeout"};
    if (!region.empty() && region != bucket.region())
        explanation.hint += fmt::format(R"({}The bucket is in region "{}", and the request was for "{}".)",
                                        explanation.hint.empty() ? "" : " ", region, bucket.region());
    return explanation;
}

class S3Store final : public Store {
public:
    S3Store(const Location &location, const Credential &credential, std::stop_token stop, const TransferLimits &limits)
        : location_(location), pattern_(location.path().substr(1)), bucket_(location.authority(), credential),
          client_(std::move(stop), limits) {}

    std::vector<Object> list() override {
        if (!pattern_.has_wildcards())
            return {{.name = location_.display(), .key = std::string(pattern_.literal_prefix())}};

        Query query{{"list-type", "2"}, {"encoding-type", "url"}, {"prefix", std::string(pattern_.literal_prefix())}};
        if (!pattern_.reaches_subfolders())
            query["delimiter"] = "/";

        std::vector<Object> matches;
        std::set<std::string> tokens;
        for (;;) {
            S3Page page = fetch_page(query);
            for (Object &object : page.objects) {
                if (is_folder(object.key) || !pattern_.matches(object.key))
                    continue;
                object.name = fmt::format("s3://{}/{}", location_.authority(), object.key);
                matches.push_back(std::move(object));
            }
            if (page.continuation_token.empty())
                break;
            if (!tokens.insert(page.continuation_token).second)
                throw listing_error("The store sent the same page twice.");
            query["continuation-token"] = page.continuation_token;
        }
        std::ranges::sort(matches, {}, &Object::name);
        return matches;
    }

private:
    // Consoles show folders by storing empty objects with such keys.
    static bool is_folder(std::string_view key) { return key.empty() || key.ends_with('/'); }

    std::unique_ptr<Reader> open_stored(const Object &object) override {
        if (is_folder(object.key))
            throw folder_error(object.name);
        return download(client_, resource(could_not_read(object.name), object.key, {}), object.version);
    }

    S3Page fetch_page(const Query &query) {
        auto page = parse_s3_page(download_text(client_, resource(could_not_list(location_.display()), {}, query)));
        if (!page)
            throw listing_error("The answer is not a complete S3 listing.");
        return std::move(*page);
    }

    Error listing_error(std::string detail) const {
        return {sqlstate::io_error, could_not_list(location_.display()), std::move(detail),
                "Check that option \"endpoint\" of the server names an S3 API that supports ListObjectsV2."};
    }

    Resource resource(std::string failure_message, const std::string &key, const Query &query) const {
        return {std::move(failure_message),
                [this, key, query](Headers headers) {
                    return bucket_.get(key, query, std::move(headers), std::time(nullptr));
                },
                std::bind_front(explain_refusal, std::cref(bucket_))};
    }

    Location location_;
    Pattern pattern_;
    S3Bucket bucket_;
    HttpClient client_;
};

} // namespace

std::unique_ptr<Store> connect_s3(const Location &location, const Credential &credential, std::stop_token stop,
                                  const TransferLimits &limits) {
    return std::make_unique<S3Store>(location, credential, std::move(stop), limits);
}

} // namespace jsonlake::objectstore
