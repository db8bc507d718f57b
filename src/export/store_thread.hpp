// Lets the backend use a store and still answer a cancel.
#pragma once

#include "access/target.hpp"
#include "pg/threads.hpp"

namespace jsonlake::exporting {

// Runs one job at a time, on a connection that stays open between them.
class StoreThread {
public:
    explicit StoreThread(const access::Target &target)
        : store_(objectstore::connect(target.location, target.credential, stop_.get_token())) {}
    ~StoreThread() { stop_.request_stop(); }

    // Waits for the job before. `job` takes the store, and owns whatever else it uses.
    template <class Job>
    void start(Job job) {
        finish();
        running_ = pg::start_thread([this, job = std::move(job)]() mutable {
            // The future keeps this closure, and should not keep the job's buffers with it.
            const Job owned = std::move(job);
            owned(*store_);
        });
    }

    // Throws what the job threw, or a cancel.
    void finish() {
        if (running_.valid())
            pg::await(running_);
    }

    // For where no error may be raised. Waits for the job, but no longer than `patience` or until a cancel is pending.
    void linger(std::chrono::milliseconds patience) const {
        constexpr std::chrono::milliseconds step{20};
        while (running_.wait_for(step) != std::future_status::ready && (patience -= step).count() > 0)
            if (QueryCancelPending != 0 || ProcDiePending != 0)
                return;
    }

    std::vector<objectstore::Object> list() {
        start([this](objectstore::Store &store) { listed_ = store.list(); });
        finish();
        return std::move(listed_);
    }

private:
    pg::ReservedDescriptors descriptors_{1};
    std::stop_source stop_;
    std::unique_ptr<objectstore::Store> store_;
    std::vector<objectstore::Object> listed_;
    std::future<void> running_; // last, so that the thread ends first
};

} // namespace jsonlake::exporting
