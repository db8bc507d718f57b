// Makes the readers of files wait for each other.
#pragma once

#include "objectstore/errors.hpp"

#include <array>
#include <condition_variable>
#include <memory>
#include <mutex>

namespace jsonlake::load {

class Turnstile {
public:
    // What takes so much memory that there is only one pass for it.
    enum class Privilege : uint8_t { LargeWindow, LargeChunk };
    using Pass = std::shared_ptr<void>;

    // Unless `is_ordered`, it is every file's turn at once. A stop ends each wait with an exception.
    Turnstile(bool is_ordered, std::stop_token stop) : is_ordered_(is_ordered), stop_(std::move(stop)) {}

    void await_turn(size_t file) {
        if (is_ordered_)
            await([&] { return turn_ == file; });
    }

    void end_turn(size_t file) {
        await_turn(file);
        if (is_ordered_)
            change([&] { ++turn_; });
    }

    // It is given back when its last copy goes.
    Pass take_pass(size_t file, Privilege privilege) {
        bool &is_out = is_pass_out_[static_cast<size_t>(privilege)];
        await_turn(file);
        await([&] { return !std::exchange(is_out, true); });
        return {this, [this, &is_out](void * /*pass*/) { change([&] { is_out = false; }); }};
    }

private:
    template <class Condition>
    void await(Condition condition) {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, stop_, condition);
        objectstore::throw_if_stopped(stop_);
    }

    template <class Change>
    void change(const Change &apply) {
        const std::lock_guard lock(mutex_);
        apply();
        changed_.notify_all();
    }

    bool is_ordered_;
    std::stop_token stop_;
    std::mutex mutex_;
    std::condition_variable_any changed_;
    size_t turn_ = 0;
    std::array<bool, 2> is_pass_out_{};
};

} // namespace jsonlake::load
