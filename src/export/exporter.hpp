// Takes documents from the backend. Threads turn batches of them into compressed text, which is joined into files.
#pragma once

#include "export/archive.hpp"
#include "export/json_lines.hpp"
#include "objectstore/compress.hpp"

namespace jsonlake::exporting {

// Throws, and never longjmps.
class Exporter {
public:
    Exporter(Archive &archive, objectstore::Compression compression) : archive_(archive), compression_(compression) {}

    // Days must come in order. `root` is what follows the varlena header of a jsonb.
    void add(json::Day day, std::string_view root);

    // Hands the remaining files to the archive.
    void finish();

private:
    struct Encoded {
        size_t text_bytes;
        json::Bytes bytes;
    };

    struct Encoding {
        json::Day day;
        size_t documents;
        std::future<Encoded> result;
    };

    void encode_batch();
    void collect_oldest();
    void close_file(bool is_last_of_day);

    Archive &archive_;
    objectstore::Compression compression_;
    size_t threads_ = pg::processor_threads();
    DocumentBatch batch_;
    json::Day batch_day_ = 0;
    std::deque<Encoding> encodings_;
    json::Bytes file_;
    json::Day file_day_ = 0;
    uint64_t file_documents_ = 0;
    size_t file_text_bytes_ = 0;
};

} // namespace jsonlake::exporting
