// Reads the XML that S3 answers with.
#pragma once

#include "objectstore/store.hpp"

namespace jsonlake::objectstore {

struct S3Page {
    std::vector<Object> objects;    // without names
    std::string continuation_token; // empty on the last page
};

// Takes an answer to ListObjectsV2. Empty if it is malformed or incomplete.
std::optional<S3Page> parse_s3_page(std::string_view xml);

// Each member is empty if the answer lacks it.
struct S3Refusal {
    std::string code;
    std::string region;
};

S3Refusal parse_s3_refusal(std::string_view xml);

} // namespace jsonlake::objectstore
