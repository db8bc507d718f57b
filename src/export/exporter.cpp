#include "export/exporter.hpp"

namespace jsonlake::exporting {
namespace {

constexpr size_t batch_bytes = size_t{4} << 20;

// A file is held in memory and stored with one request, which every store does atomically.
constexpr size_t file_bytes = size_t{32} << 20;

// Up to this size a load accepts any ratio of compression, so that even the most repetitive documents load back.
constexpr size_t file_text_bytes = size_t{96} << 20;

} // namespace

void Exporter::add(json::Day day, std::string_view root) {
    if (day != batch_day_ || batch_.bytes() + root.size() > batch_bytes)
        encode_batch();
    batch_day_ = day;
    batch_.add(root);
}

void Exporter::encode_batch() {
    if (batch_.documents() == 0)
        return;
    if (encodings_.size() > threads_)
        collect_oldest();
    encodings_.push_back({batch_day_, batch_.documents()});
    encodings_.back().result = pg::start_thread([batch = std::exchange(batch_, {}), compression = compression_] {
        json::Bytes lines = batch.to_lines();
        return Encoded{lines.size(), objectstore::compress(std::move(lines), compression)};
    });
}

void Exporter::collect_oldest() {
    Encoding &oldest = encodings_.front();
    const auto [text_bytes, bytes] = pg::await(oldest.result);
    if (oldest.day != file_day_ || file_.size() + bytes.size() > file_bytes ||
        file_text_bytes_ + text_bytes > file_text_bytes)
        close_file(oldest.day != file_day_);
    file_.reserve(file_bytes);
    file_.append(bytes.view());
    file_day_ = oldest.day;
    file_documents_ += oldest.documents;
    file_text_bytes_ += text_bytes;
    encodings_.pop_front();
}

void Exporter::close_file(bool is_last_of_day) {
    file_text_bytes_ = 0;
    if (file_documents_ > 0)
        archive_.add(file_day_, std::exchange(file_documents_, 0), std::exchange(file_, {}), is_last_of_day);
}

void Exporter::finish() {
    encode_batch();
    while (!encodings_.empty())
        collect_oldest();
    close_file(true);
}

} // namespace jsonlake::exporting
