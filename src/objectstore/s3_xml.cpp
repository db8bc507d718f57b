#include "objectstore/s3_xml.hpp"

#include "objectstore/text.hpp"

#include <algorithm>

#include <pugixml.hpp>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

// A null node unless `xml` is well formed and has that root.
pugi::xml_node parse_root(pugi::xml_document &document, std::string_view xml, const char *name) {
    // A key may consist of spaces.
    if (!document.load_buffer(xml.data(), xml.size(), pugi::parse_default | pugi::parse_ws_pcdata_single))
        return {};
    return document.child(name);
}

std::string decode_key(std::string key) {
    std::ranges::replace(key, '+', ' ');
    return percent_decode(key);
}

} // namespace

std::optional<S3Page> parse_s3_page(std::string_view xml) {
    pugi::xml_document document;
    const pugi::xml_node root = parse_root(document, xml, "ListBucketResult");
    const std::string_view is_truncated = root.child_value("IsTruncated");

    S3Page page;
    if (is_truncated != "false") {
        page.continuation_token = root.child_value("NextContinuationToken");
        if (page.continuation_token.empty())
            return std::nullopt;
    }

    // Not every store honours the request to encode keys.
    const bool keys_are_encoded = std::string_view(root.child_value("EncodingType")) == "url";
    for (const pugi::xml_node entry : root.children("Contents")) {
        const std::string key = entry.child_value("Key");
        if (key.empty())
            return std::nullopt;
        page.objects.push_back({.size = parse_unsigned(entry.child_value("Size")),
                                .key = keys_are_encoded ? decode_key(key) : key,
                                .version = entry.child_value("ETag")});
    }
    return page;
}

S3Refusal parse_s3_refusal(std::string_view xml) {
    pugi::xml_document document;
    const pugi::xml_node root = parse_root(document, xml, "Error");
    return {root.child_value("Code"), root.child_value("Region")};
}

} // namespace jsonlake::objectstore
