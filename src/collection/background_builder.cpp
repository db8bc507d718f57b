#include "collection/background_builder.hpp"

#include "pg/threads.hpp"

namespace jsonlake::collection {
namespace {

// Batches grow with their segment, so that a statement with many days has room for one of each.
constexpr size_t min_batch_bytes = size_t{128} << 10;
constexpr size_t max_batch_bytes = size_t{1} << 20;

// A statement that writes many days has a builder for each, but uses one thread.
std::shared_future<void> last_batch;

void shred_batch(std::string_view batch, segment::Builder &builder) {
    json::Tape tape;
    while (!batch.empty()) {
        const std::string_view jsonb = batch.substr(sizeof(uint32_t), json::load<uint32_t>(batch.data()));
        tape.clear();
        tape.add_jsonb(json::JsonbView(jsonb));
        builder.add(tape.root(), jsonb.size());
        batch.remove_prefix(sizeof(uint32_t) + jsonb.size());
    }
}

} // namespace

BackgroundBuilder::~BackgroundBuilder() {
    if (running_.valid())
        running_.wait();
}

bool BackgroundBuilder::takes(std::string_view jsonb) {
    constexpr size_t min_bytes_per_level = 8;
    return jsonb.size() < json::max_depth * min_bytes_per_level ||
           json::JsonbView::is_sound(jsonb, json::max_depth - 1);
}

uint32_t BackgroundBuilder::add(std::string_view jsonb) {
    json::store(batch_.extend(sizeof(uint32_t)), static_cast<uint32_t>(jsonb.size()));
    batch_.append(jsonb);
    source_bytes_ += jsonb.size();
    if (batch_.size() >= std::clamp(source_bytes_ / 4, min_batch_bytes, max_batch_bytes)) {
        wait();
        if (last_batch.valid())
            last_batch.wait();
        running_batch_ = std::exchange(batch_, {});
        const auto shred = [this] {
            shred_batch(std::exchange(running_batch_, {}).view(), builder_);
            builder_bytes_ = builder_.memory_bytes();
        };
        // If no thread is to be had, whoever waits does the work.
        last_batch = running_ = pg::start_thread(shred, std::launch::async | std::launch::deferred);
    }
    return documents_++;
}

void BackgroundBuilder::wait() {
    if (running_.valid())
        std::exchange(running_, {}).get();
}

segment::Encoded BackgroundBuilder::finish() {
    wait();
    shred_batch(batch_.view(), builder_);
    return builder_.finish();
}

} // namespace jsonlake::collection
