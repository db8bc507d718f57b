#pragma once

#include <string_view>

#include <pugixml.hpp>

namespace jsonlake::objectstore {

// A null node unless `xml` is well formed and has that root.
inline pugi::xml_node parse_xml(pugi::xml_document &document, std::string_view xml, const char *root) {
    // A key may consist of spaces.
    if (!document.load_buffer(xml.data(), xml.size(), pugi::parse_default | pugi::parse_ws_pcdata_single))
        return {};
    return document.child(root);
}

} // namespace jsonlake::objectstore
