// The arguments that jsonlake.load and jsonlake.read share: which files to read, and how.
#pragma once

#include "access/target.hpp"
#include "load/file_text.hpp"
#include "json/path.hpp"

namespace jsonlake::load {

// jsonlake.max_compression_ratio
extern int max_compression_ratio;

struct Source {
    access::Target target;
    TextOptions text;
    std::optional<json::Path> unpack;
    bool missing_ok;
};

// Both functions take these in this order.
struct SourceOptions {
    NullableDatum unpack, date_mask, credential, encoding, missing_ok;

    static SourceOptions from(const NullableDatum *first) { return {first[0], first[1], first[2], first[3], first[4]}; }
};

// Checks the caller's right to the location. The result lasts as long as the current memory context.
const Source &read_source(NullableDatum location, NullableDatum source_date, const SourceOptions &options);

} // namespace jsonlake::load
