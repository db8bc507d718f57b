#include "load/threads.hpp"

#include "pg/threads.hpp"

#include <atomic>
#include <memory>

namespace jsonlake::load {

void Threads::start(size_t count, const std::function<void()> &work, const std::function<void()> &finish) {
    const pg::BlockedSignals blocked;
    const auto running = std::make_shared<std::atomic<size_t>>(count);
    for (size_t i = 0; i < count; ++i)
        threads_.emplace_back([this, work, finish, running] {
            try {
                work();
            } catch (...) {
                const std::lock_guard lock(failure_mutex_);
                if (!failure_)
                    failure_ = std::current_exception();
                stop_.request_stop();
            }
            if (--*running == 0)
                finish();
        });
    if (count == 0)
        finish();
}

void Threads::rethrow_failure() {
    const std::lock_guard lock(failure_mutex_);
    if (failure_)
        std::rethrow_exception(failure_);
}

void Threads::stop() {
    stop_.request_stop();
    threads_.clear();
}

} // namespace jsonlake::load
