#include "load/feed.hpp"

#include "load/extractor.hpp"

namespace jsonlake::load {
namespace {

constexpr size_t chunk_queue_bytes = size_t{4} << 20;

// A transfer mostly waits, so there are more of them than processors.
constexpr size_t min_remote_readers = 24;

// What all threads' chunks may hold together. Beyond its share of that, only one chunk exists at a time.
constexpr size_t shared_chunk_bytes = size_t{48} << 20;

size_t weight(const Chunk &chunk) {
    return chunk.text.capacity() + chunk.pieces.capacity() * sizeof(json::Piece);
}

} // namespace

Feed::Feed(Source source, bool is_ordered)
    : source_(std::move(source)), is_ordered_(is_ordered), splitting_(splitting_for(source_.unpack)),
      turnstile_(is_ordered, threads_.stop_token()), listing_(0, threads_.stop_token()),
      chunks_(chunk_queue_bytes, threads_.stop_token()) {}

std::unique_ptr<objectstore::Store> Feed::connect() const {
    return objectstore::connect(source_.target.location, source_.target.credential, threads_.stop_token());
}

std::vector<File> &Feed::list() {
    descriptors_.emplace(1);
    threads_.start(
        1, [this] { listing_.push(connect()->list(), 0); }, [this] { listing_.close(); });
    for (objectstore::Object &object : await(listing_, [] {}).value_or(std::vector<objectstore::Object>()))
        files_.push_back({std::move(object)});
    if (files_.empty() && !source_.missing_ok)
        throw objectstore::no_match(source_.target.location);
    return files_;
}

void Feed::start(size_t consumers) {
    // A chunk that is parsed by the thread that has read it is still in the processor's cache.
    consumers_read_ = source_.target.location.is_local() && !is_ordered_;
    const size_t wanted = source_.target.location.is_local() ? consumers : std::max(consumers, min_remote_readers);
    const size_t readers = consumers_read_ ? 0 : std::min(wanted, files_.size());
    large_chunk_bytes_ = shared_chunk_bytes / (readers + consumers);
    consumers_ = reading_consumers_ = consumers;
    descriptors_.emplace(consumers_read_ ? consumers : readers);
    const auto enqueue = [this](Chunk &chunk) {
        const size_t bytes = weight(chunk);
        chunks_.push(std::move(chunk), bytes);
    };
    if (!consumers_read_)
        threads_.start(
            readers, [this, enqueue] { read_files(enqueue); }, [this] { chunks_.close(); });
}

void Feed::stop() {
    threads_.stop();
    descriptors_.reset();
}

void Feed::consume(const Deliver &take) {
    if (consumers_read_) {
        // Those who have found no more files help with the others' chunks.
        read_files([&](Chunk &chunk) {
            if (reading_consumers_ == consumers_ || !chunks_.try_push(chunk, weight(chunk)))
                take(chunk);
        });
        if (--reading_consumers_ == 0)
            chunks_.close();
    }
    while (std::optional<Chunk> chunk = chunks_.pop()) {
        objectstore::throw_if_stopped(threads_.stop_token());
        take(*chunk);
        recycle(*chunk);
    }
    objectstore::throw_if_stopped(threads_.stop_token());
}

// The allocator would give the memory back to the kernel, and take a fault for each page of the next chunk.
void Feed::recycle(Chunk &chunk) {
    const std::lock_guard lock(spare_mutex_);
    if (chunk.text.capacity() > 0 && chunk.text.capacity() < 2 * chunk_bytes)
        spare_texts_.push_back(std::move(chunk.text));
}

json::Bytes Feed::spare_text() {
    const std::lock_guard lock(spare_mutex_);
    if (spare_texts_.empty())
        return {};
    json::Bytes text = std::move(spare_texts_.back());
    spare_texts_.pop_back();
    return text;
}

void Feed::read_files(const Deliver &deliver) {
    const auto store = connect();
    for (size_t index = next_file_++; index < files_.size(); index = next_file_++)
        read_file(*store, index, deliver);
}

void Feed::read_file(objectstore::Store &store, size_t index, const Deliver &deliver) {
    File &file = files_[index];
    Turnstile::Pass window_pass;
    const auto text = open_text(store, file, source_.text, bytes_,
                                [&] { window_pass = turnstile_.take_pass(index, Turnstile::Privilege::LargeWindow); });
    ChunkReader reader(file, *text, splitting_, [&](size_t bytes) {
        return bytes > large_chunk_bytes_ ? turnstile_.take_pass(index, Turnstile::Privilege::LargeChunk) : nullptr;
    });
    while (!reader.at_end()) {
        objectstore::throw_if_stopped(threads_.stop_token());
        Chunk chunk = reader.next(spare_text());
        if (file.treatment != File::Treatment::Compare) {
            turnstile_.await_turn(index);
            deliver(chunk);
        }
        recycle(chunk);
    }
    if (file.treatment == File::Treatment::Compare && file.version() != file.loaded_version)
        throw changed_file(file);
    turnstile_.end_turn(index);
    ++finished_files_;
}

} // namespace jsonlake::load
