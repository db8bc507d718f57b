// The native API of OCI Object Storage, with an API key or a pre-authenticated request.
#include "objectstore/crypto.hpp"
#include "objectstore/service.hpp"
#include "objectstore/text.hpp"

#include <fmt/chrono.h>
#include <simdjson.h>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

// Empty if the member is missing or is no string.
std::string text_at(simdjson::dom::element object, std::string_view member) {
    std::string_view text;
    return object[member].get(text) == simdjson::SUCCESS ? std::string(text) : "";
}

class OciService final : public Service {
public:
    OciService(const Location &location, const Credential &credential) : address_{location.origin(), location.root()} {
        const std::string &token = location.secret().empty() ? credential.par_token : location.secret();
        is_preauthenticated_ = !token.empty();
        if (is_preauthenticated_) {
            address_.root.insert(0, "/p/" + token);
        } else if (!credential.private_key.empty()) {
            key_.emplace(credential.private_key, credential.key_passphrase);
            key_id_ = fmt::format("{}/{}/{}", credential.tenancy_ocid, credential.user_ocid, credential.fingerprint);
        }
    }

    HttpRequest request(Operation operation, std::time_t now) const override {
        std::string path = address_.root + percent_encode(operation.key, "/");
        if (operation.key.empty() && !is_preauthenticated_)
            path.pop_back();
        const std::string target = with_query(std::move(path), encode_query(operation.query));

        // PutObject is the one request with a body that needs no further header signed.
        if (key_) {
            const std::string date = fmt::format("{:%a, %d %b %Y %H:%M:%S} GMT", fmt::gmtime(now));
            const std::string signature =
                key_->sign(fmt::format("date: {}\n(request-target): {} {}\nhost: {}", date,
                                       ascii_lower(method_name(operation.method)), target, address_.host()));
            operation.headers["date"] = date;
            operation.headers["host"] = address_.host();
            operation.headers["authorization"] =
                fmt::format(R"x(Signature version="1",headers="date (request-target) host",keyId="{}",)x"
                            R"(algorithm="rsa-sha256",signature="{}")",
                            key_id_, base64(signature));
        }
        return {operation.method, address_.origin + target, std::move(operation.headers), operation.body};
    }

    Query listing(std::string_view prefix, bool is_deep) const override {
        Query query{{"fields", "name,size,etag"}};
        if (!prefix.empty())
            query["prefix"] = prefix;
        if (!is_deep)
            query["delimiter"] = "/";
        return query;
    }

    std::optional<Page> parse_page(std::string_view answer) const override {
        simdjson::dom::parser parser;
        simdjson::dom::element root;
        simdjson::dom::array entries;
        if (parser.parse(answer.data(), answer.size()).get(root) != simdjson::SUCCESS ||
            root["objects"].get(entries) != simdjson::SUCCESS)
            return std::nullopt;

        Page page;
        for (const simdjson::dom::element entry : entries) {
            Object &object = page.objects.emplace_back();
            object.key = text_at(entry, "name");
            object.version = text_at(entry, "etag");
            if (uint64_t size = 0; entry["size"].get(size) == simdjson::SUCCESS)
                object.size = size;
        }
        if (const std::string start = text_at(root, "nextStartWith"); !start.empty())
            page.next["start"] = start;
        return page;
    }

    Explanation explain(const HttpTransfer & /*refusal*/, std::string_view body) override {
        simdjson::dom::parser parser;
        simdjson::dom::element error;
        if (parser.parse(body.data(), body.size()).get(error) != simdjson::SUCCESS)
            return {};
        const std::string code = text_at(error, "code");
        return {code, remedy_for(code)};
    }

    bool means_missing_key(std::string_view code) const override { return code == "ObjectNotFound"; }

private:
    // OCI says that a bucket is missing where a right is.
    std::string remedy_for(std::string_view code) const {
        if (code == "NotRestored")
            return "Restore the object from its archive first.";
        if (code != "NotAuthenticated" && code != "BucketNotFound" && code != "NotAuthorizedOrNotFound")
            return {};
        if (is_preauthenticated_)
            return "Check that the pre-authenticated request has not expired, and that it permits this. For wildcards "
                   "it must permit listing.";
        if (!key_)
            return "The request was anonymous. Check the bucket's name, or create a server and a user mapping for it.";
        return code == "NotAuthenticated"
                   ? "Check the options of the user mapping, and the clock of the database server's machine."
                   : "Check the namespace and the bucket, and that a policy gives the user access to them.";
    }

    BucketAddress address_;
    bool is_preauthenticated_;
    std::optional<RsaKey> key_;
    std::string key_id_;
};

} // namespace

std::unique_ptr<Service> make_oci_service(const Location &location, const Credential &credential) {
    return std::make_unique<OciService>(location, credential);
}

} // namespace jsonlake::objectstore
