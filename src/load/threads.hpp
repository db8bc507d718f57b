// Threads that fail and stop together.
#pragma once

#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace jsonlake::load {

// Only the backend's own thread starts and stops them. Whoever owns what they use calls stop() before that goes.
class Threads {
public:
    // Runs `work` on `count` threads, and then `finish` on the last of them to end.
    void start(size_t count, const std::function<void()> &work, const std::function<void()> &finish);

    // Requested by stop(), and by the first failure.
    std::stop_token stop_token() const { return stop_.get_token(); }

    // The first is the cause; the others follow from the stop.
    void rethrow_failure();

    // Returns once no thread is left.
    void stop();

private:
    std::stop_source stop_;
    std::mutex failure_mutex_;
    std::exception_ptr failure_;
    std::vector<std::jthread> threads_;
};

} // namespace jsonlake::load
