// Shreds jsonb on another thread, a batch at a time, while the backend goes on with its rows.
#pragma once

#include "segment/builder.hpp"

#include <atomic>
#include <future>

namespace jsonlake::collection {

// If a method throws, discard the builder.
class BackgroundBuilder {
public:
    explicit BackgroundBuilder(bool compacted) : builder_(compacted) {}
    BackgroundBuilder(const BackgroundBuilder &) = delete;
    BackgroundBuilder &operator=(const BackgroundBuilder &) = delete;
    ~BackgroundBuilder();

    // False for a document that is nested too deeply for a segment.
    static bool takes(std::string_view jsonb);

    // Returns the document's row.
    uint32_t add(std::string_view jsonb);

    bool full() const { return segment::is_full(documents_, source_bytes_); }
    size_t memory_bytes() const { return builder_bytes_ + batch_.capacity(); }

    // Only once.
    segment::Encoded finish();

private:
    void wait();

    // The thread's while it runs.
    segment::Builder builder_;
    json::Bytes running_batch_;

    std::shared_future<void> running_;
    std::atomic<size_t> builder_bytes_ = 0;
    json::Bytes batch_;
    uint32_t documents_ = 0;
    size_t source_bytes_ = 0;
};

} // namespace jsonlake::collection
