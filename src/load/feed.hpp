// Lists the files at a location, and reads them into chunks on threads.
#pragma once

#include "load/chunk_reader.hpp"
#include "load/queue.hpp"
#include "load/source.hpp"
#include "load/threads.hpp"
#include "pg/threads.hpp"

namespace jsonlake::load {

class Feed {
public:
    using Deliver = std::function<void(Chunk &)>;

    // With `is_ordered`, chunks come in the order of the files' names.
    Feed(Source source, bool is_ordered);
    ~Feed() { stop(); }

    const Source &source() const { return source_; }
    Threads &threads() { return threads_; }

    // Waits for the store. The caller may then remove files and set their treatment, until start().
    std::vector<File> &list();

    // Then each of so many threads calls consume(), which returns after the last chunk.
    void start(size_t consumers);
    void consume(const Deliver &take);

    // For an ordered feed whose one consumer is the backend.
    std::optional<Chunk> next() {
        return await(chunks_, [] {});
    }

    // Returns once no thread is left.
    void stop();

    size_t finished_files() const { return finished_files_; }
    const ByteCounts &bytes() const { return bytes_; }

    // The backend's way to take from a queue. Throws what a thread has thrown, or a cancel.
    template <class Item, class Tick>
    std::optional<Item> await(Queue<Item> &queue, const Tick &tick) {
        using namespace std::chrono_literals;
        do {
            pg::check_interrupts();
            tick();
        } while (!queue.await(20ms));
        std::optional<Item> item = queue.pop();
        threads_.rethrow_failure();
        return item;
    }

private:
    std::unique_ptr<objectstore::Store> connect() const;
    void read_files(const Deliver &deliver);
    void read_file(objectstore::Store &store, size_t index, const Deliver &deliver);
    void recycle(Chunk &chunk);
    json::Bytes spare_text();

    const Source source_;
    const bool is_ordered_;
    const json::Splitter::Options splitting_;
    std::optional<pg::ReservedDescriptors> descriptors_;
    Threads threads_;
    Turnstile turnstile_;
    Queue<std::vector<objectstore::Object>> listing_;
    Queue<Chunk> chunks_;
    std::mutex spare_mutex_;
    std::vector<json::Bytes> spare_texts_;
    size_t large_chunk_bytes_ = 0;
    bool consumers_read_ = false;
    size_t consumers_ = 0;
    std::atomic<size_t> reading_consumers_ = 0;
    std::vector<File> files_;
    std::atomic<size_t> next_file_ = 0;
    std::atomic<size_t> finished_files_ = 0;
    ByteCounts bytes_;
};

} // namespace jsonlake::load
