#include "load/pipeline.hpp"

#include "pg/guard.hpp"

#include <csignal>

#include <fmt/core.h>

namespace jsonlake::load {
namespace {

constexpr size_t chunk_queue_bytes = size_t{4} << 20;
constexpr size_t segment_queue_bytes = size_t{48} << 20;

// A transfer mostly waits, so there are more of them than processors.
constexpr size_t min_remote_readers = 8;

// PostgreSQL's signal handlers must run on its own thread. Threads inherit the mask of the one that starts them.
class BlockedSignals {
public:
    BlockedSignals() {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &previous_);
    }
    ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

private:
    sigset_t previous_{};
};

} // namespace

Pipeline::Pipeline(PipelineOptions options)
    : options_(std::move(options)), chunks_(chunk_queue_bytes), segments_(segment_queue_bytes) {}

void Pipeline::start() {
    const BlockedSignals blocked;
    coordinator_ = std::thread([this] {
        guarded([this] { run(); });
        segments_.close();
    });
}

// The first failure is the cause; the others follow from the stop.
template <class Work>
void Pipeline::guarded(const Work &work) noexcept {
    try {
        work();
    } catch (...) {
        const std::lock_guard lock(failure_mutex_);
        if (!failure_)
            failure_ = std::current_exception();
        interrupt();
    }
}

template <class Work>
void Pipeline::add_threads(std::vector<std::jthread> &threads, size_t count, Work work) {
    guarded([&] {
        while (threads.size() < count)
            threads.emplace_back([this, work] { guarded(work); });
    });
}

void Pipeline::run() {
    files_ = objectstore::connect(options_.location, options_.credential, stop_.get_token())->list();
    if (files_.empty())
        throw Error(sqlstate::undefined_file, fmt::format("no file matches \"{}\"", options_.location.display()));

    std::vector<std::jthread> shredders;
    std::vector<std::jthread> readers;
    const size_t wanted_readers = std::max(options_.threads, options_.location.is_local() ? 1 : min_remote_readers);
    add_threads(shredders, options_.threads, [this] { shred_chunks(); });
    add_threads(readers, std::min(wanted_readers, files_.size()), [this] { read_files(); });
    readers.clear();
    chunks_.close();
}

void Pipeline::read_files() {
    const auto store = objectstore::connect(options_.location, options_.credential, stop_.get_token());
    for (size_t index = next_file_++; index < files_.size() && !stop_.stop_requested(); index = next_file_++) {
        ChunkReader reader(*store, files_[index], !options_.rules.unpack);
        for (auto chunk = reader.next(); chunk && !stop_.stop_requested(); chunk = reader.next()) {
            const size_t bytes = chunk->text.capacity();
            chunks_.push(std::move(*chunk), bytes);
        }
        bytes_ += reader.bytes_read();
    }
}

void Pipeline::shred_chunks() {
    Shredder shredder(options_.rules, options_.memory_bytes / options_.threads, [this](LoadedSegment segment) {
        const size_t bytes = segment.encoded.size() + segment.rows.memory_bytes();
        segments_.push(std::move(segment), bytes);
    });
    while (const std::optional<Chunk> chunk = chunks_.pop()) {
        if (stop_.stop_requested())
            return;
        shredder.add(*chunk);
    }
    if (!stop_.stop_requested())
        shredder.finish();
}

const LoadedSegment *Pipeline::next() {
    using namespace std::chrono_literals;
    current_.reset();
    do
        pg::check_interrupts();
    while (!segments_.await(20ms));
    current_ = segments_.pop();

    const std::lock_guard lock(failure_mutex_);
    if (failure_)
        std::rethrow_exception(failure_);
    return current_ ? &*current_ : nullptr;
}

void Pipeline::interrupt() {
    stop_.request_stop();
    chunks_.close();
    segments_.close();
}

void Pipeline::stop() {
    interrupt();
    if (coordinator_.joinable())
        coordinator_.join();
}

} // namespace jsonlake::load
