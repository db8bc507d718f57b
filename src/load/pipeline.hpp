// The threads of a load: readers cut files into chunks, and shredders turn chunks into segments for the backend.
#pragma once

#include "load/queue.hpp"
#include "load/shredder.hpp"

#include <atomic>
#include <thread>

namespace jsonlake::load {

struct PipelineOptions {
    objectstore::Location location;
    objectstore::Credential credential;
    DocumentRules rules;
    size_t threads;
    size_t memory_bytes;
};

class Pipeline {
public:
    explicit Pipeline(PipelineOptions options);
    ~Pipeline() { stop(); }

    void start();

    // Waits for the next segment, which lasts until the next call, and returns null after the last. Throws what a
    // thread has thrown, or a cancel.
    const LoadedSegment *next();

    // Returns once no thread is left.
    void stop();

    // These are complete once next() has returned null.
    size_t files() const { return files_.size(); }
    uint64_t bytes() const { return bytes_; }

private:
    template <class Work>
    void guarded(const Work &work) noexcept;
    template <class Work>
    void add_threads(std::vector<std::jthread> &threads, size_t count, Work work);
    void run();
    void read_files();
    void shred_chunks();
    void interrupt();

    const PipelineOptions options_;
    std::stop_source stop_;
    std::vector<objectstore::Object> files_;
    std::atomic<size_t> next_file_ = 0;
    std::atomic<uint64_t> bytes_ = 0;
    Queue<Chunk> chunks_;
    Queue<LoadedSegment> segments_;
    std::optional<LoadedSegment> current_;
    std::mutex failure_mutex_;
    std::exception_ptr failure_;
    std::thread coordinator_;
};

} // namespace jsonlake::load
