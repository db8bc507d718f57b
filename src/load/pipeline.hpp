// The threads of a load: a feed cuts files into chunks, and shredders turn those into segments for the backend.
#pragma once

#include "load/feed.hpp"
#include "load/shredder.hpp"

#include <variant>

namespace jsonlake::load {

struct PipelineOptions {
    DocumentRules rules;
    uint64_t reject_limit;
    bool keeps_order; // of each day's documents, which leaves room for only one shredder
    size_t threads;
    size_t memory_bytes;
};

struct Reject {
    Origin origin;
    std::string reason;
    std::string text;
    bool is_jsonb; // if so, `text` is what follows the varlena header
};

class Pipeline {
public:
    using Output = std::variant<LoadedSegment, Reject>;

    Pipeline(const Source &source, PipelineOptions options);
    ~Pipeline() { stop(); }

    Feed &feed() { return feed_; }

    // Once the feed has listed its files.
    void start();

    // Waits for the next output, which lasts until the next call, and returns null after the last.
    template <class Tick>
    const Output *next(const Tick &tick) {
        current_.reset();
        current_ = feed_.await(outputs_, tick);
        return current_ ? &*current_ : nullptr;
    }

    // Returns once no thread is left.
    void stop() { feed_.stop(); }

    uint64_t documents() const { return documents_; }
    uint64_t rejected() const { return rejected_; }

private:
    void shred_chunks();
    void reject(const Fault &fault, Origin origin);

    const PipelineOptions options_;
    const size_t shredders_;
    Feed feed_;
    Queue<Output> outputs_;
    std::optional<Output> current_;
    std::atomic<uint64_t> documents_ = 0;
    std::atomic<uint64_t> rejected_ = 0;
};

} // namespace jsonlake::load
