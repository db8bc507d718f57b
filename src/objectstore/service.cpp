#include "objectstore/service.hpp"

#include "objectstore/text.hpp"

#include <fmt/format.h>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {

std::unique_ptr<Service> make_service(const Location &location, const Credential &credential) {
    switch (location.kind()) {
    case StoreKind::s3:
    case StoreKind::gcs:
        return make_s3_service(location, credential);
    case StoreKind::azure:
        return make_azure_service(location, credential);
    case StoreKind::oci:
        return make_oci_service(location, credential);
    default:
        return make_web_service(location, credential);
    }
}

std::string encode_query(const Query &query) {
    std::vector<std::string> pairs;
    for (const auto &[name, value] : query)
        pairs.push_back(percent_encode(name) + '=' + percent_encode(value));
    return fmt::format("{}", fmt::join(pairs, "&"));
}

std::string with_query(std::string path, std::string_view query) {
    if (!query.empty())
        path.append("?").append(query);
    return path;
}

BucketAddress BucketAddress::at(std::string_view endpoint, std::string_view bucket) {
    const Location base = Location::parse(endpoint);
    return {base.origin(), fmt::format("{}{}{}/", base.path(), base.path().ends_with('/') ? "" : "/", bucket)};
}

} // namespace jsonlake::objectstore
