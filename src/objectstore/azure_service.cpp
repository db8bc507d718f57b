// Azure Blob Storage, with a shared access signature.
#include "objectstore/service.hpp"
#include "objectstore/text.hpp"
#include "objectstore/xml.hpp"

#include <fmt/core.h>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

// The first version that can list every name.
constexpr const char *api_version = "2021-02-12";

std::string endpoint_of(const Location &location, const Credential &credential) {
    if (!credential.endpoint.empty())
        return credential.endpoint;
    if (credential.account.empty())
        throw Error(sqlstate::invalid_parameter_value,
                    fmt::format("no storage account is known for \"{}\"", location.display()), {},
                    "Create a server for this location, with option \"account\".");
    return fmt::format("https://{}.blob.core.windows.net", credential.account);
}

class AzureService final : public Service {
public:
    AzureService(const Location &location, const Credential &credential)
        : address_(BucketAddress::at(endpoint_of(location, credential), location.authority())),
          signature_(credential.sas_token.substr(credential.sas_token.starts_with('?') ? 1 : 0)) {}

    HttpRequest request(Operation operation, std::time_t /*now*/) const override {
        std::string url = address_.origin + address_.root + percent_encode(operation.key, "/");
        if (operation.key.empty())
            url.pop_back();
        std::string query = encode_query(operation.query);
        query += (query.empty() || signature_.empty() ? "" : "&") + signature_;

        operation.headers["x-ms-version"] = api_version;
        if (operation.method == Method::put)
            operation.headers["x-ms-blob-type"] = "BlockBlob";
        return {operation.method, with_query(std::move(url), query), std::move(operation.headers), operation.body};
    }

    Query listing(std::string_view prefix, bool is_deep) const override {
        Query query{{"restype", "container"}, {"comp", "list"}};
        if (!prefix.empty())
            query["prefix"] = prefix;
        if (!is_deep)
            query["delimiter"] = "/";
        return query;
    }

    std::optional<Page> parse_page(std::string_view answer) const override {
        pugi::xml_document document;
        const pugi::xml_node root = parse_xml(document, answer, "EnumerationResults");
        if (root.empty())
            return std::nullopt;

        Page page;
        for (const pugi::xml_node blob : root.child("Blobs").children("Blob")) {
            const pugi::xml_node name = blob.child("Name");
            const pugi::xml_node properties = blob.child("Properties");
            if (std::string_view(properties.child_value("ResourceType")) == "directory")
                continue;
            // A listing leaves out the quotes that headers have.
            page.objects.push_back(
                {.size = parse_unsigned(properties.child_value("Content-Length")),
                 .key = name.attribute("Encoded").as_bool() ? percent_decode(name.child_value()) : name.child_value(),
                 .version = fmt::format("\"{}\"", unquoted(properties.child_value("Etag")))});
        }
        if (const std::string marker = root.child_value("NextMarker"); !marker.empty())
            page.next["marker"] = marker;
        return page;
    }

    Explanation explain(const HttpTransfer &refusal, std::string_view /*body*/) override {
        const std::string code = refusal.header("x-ms-error-code");
        return {code, remedy_for(code)};
    }

    bool means_missing_key(std::string_view code) const override { return code == "BlobNotFound"; }

private:
    std::string remedy_for(std::string_view code) const {
        if (code == "ContainerNotFound")
            return "Check the name of the container, and the account of the server.";
        if (code == "BlobArchived")
            return "Rehydrate the blob from its archive first.";
        if (!code.starts_with("Auth") && code != "NoAuthenticationInformation" && code != "ResourceNotFound" &&
            code != "PublicAccessNotPermitted")
            return {};
        if (signature_.empty())
            return "The request was anonymous. Create a user mapping with option \"sas_token\".";
        return "Check that option \"sas_token\" of the user mapping has not expired. It needs the permissions to read; "
               "to list, for wildcards; and to write and delete, for exports.";
    }

    BucketAddress address_;
    std::string signature_;
};

} // namespace

std::unique_ptr<Service> make_azure_service(const Location &location, const Credential &credential) {
    return std::make_unique<AzureService>(location, credential);
}

} // namespace jsonlake::objectstore
