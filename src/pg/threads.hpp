// Threads beside a backend.
#pragma once

#include "pg/memory.hpp"

#include <algorithm>
#include <csignal>
#include <future>
#include <optional>
#include <thread>

extern "C" {
#include "storage/fd.h"
}

namespace jsonlake::pg {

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

// The backend keeps as many files open as its limit allows, so it must close some for the stores of `threads` threads.
class ReservedDescriptors {
public:
    // A store has a socket, libcurl's pair for waking up, and another pair while a name is looked up.
    explicit ReservedDescriptors(size_t threads) {
        // If the backend has none to spare, opening fails with a message of its own.
        for (constexpr size_t per_store = 5; count_ < threads * per_store && AcquireExternalFD();)
            ++count_;
    }
    ReservedDescriptors(const ReservedDescriptors &) = delete;
    ReservedDescriptors &operator=(const ReservedDescriptors &) = delete;
    ~ReservedDescriptors() {
        while (count_-- > 0)
            ReleaseExternalFD();
    }

private:
    size_t count_ = 0;
};

// How many threads a statement keeps busy by default.
inline size_t processor_threads() {
    return std::clamp(std::thread::hardware_concurrency(), 1U, 8U);
}

// The future's destructor waits for the thread.
template <class Work>
auto start_thread(Work work, std::launch policy = std::launch::async) {
    const BlockedSignals blocked;
    return std::async(policy, std::move(work));
}

// Throws what the thread threw, or a cancel.
template <class Result>
Result await(std::future<Result> &future) {
    do
        check_interrupts();
    while (future.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready);
    return future.get();
}

// A local variable whose destructor also runs if the backend is terminated, which unwinds no stack.
template <class T>
class Scoped {
public:
    template <class... Arguments>
    explicit Scoped(Arguments &&...arguments) : slot_(make_owned<std::optional<T>>(CurrentMemoryContext)) {
        object_ = &slot_->emplace(std::forward<Arguments>(arguments)...);
    }
    Scoped(const Scoped &) = delete;
    Scoped &operator=(const Scoped &) = delete;
    ~Scoped() { slot_->reset(); }

    T &operator*() const { return *object_; }
    T *operator->() const { return object_; }

private:
    std::optional<T> *slot_;
    T *object_;
};

} // namespace jsonlake::pg
