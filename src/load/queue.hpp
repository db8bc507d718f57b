// Hands work from threads to threads, holding a bounded number of bytes.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>

namespace jsonlake::load {

template <class Item>
class Queue {
public:
    // A stop closes it.
    explicit Queue(size_t max_bytes, const std::stop_token &stop = {})
        : max_bytes_(max_bytes), on_stop_(stop, [this] { close(); }) {}

    // Waits for room; an item larger than the queue waits for it to be empty. Drops the item if the queue is closed.
    void push(Item item, size_t bytes) {
        std::unique_lock lock(mutex_);
        has_room_.wait(lock, [&] { return closed_ || has_room_for(bytes); });
        if (!closed_)
            add(item, bytes);
    }

    // Moves the item only if there is room now.
    bool try_push(Item &item, size_t bytes) {
        const std::lock_guard lock(mutex_);
        const bool fits = !closed_ && has_room_for(bytes);
        if (fits)
            add(item, bytes);
        return fits;
    }

    // Returns nothing once the queue is closed and empty.
    std::optional<Item> pop() {
        std::unique_lock lock(mutex_);
        has_items_.wait(lock, [&] { return is_ready(); });
        if (items_.empty())
            return std::nullopt;
        auto [item, bytes] = std::move(items_.front());
        items_.pop_front();
        // Waking producers for every item would cost more in switches than it gains.
        if ((bytes_ -= bytes) <= max_bytes_ / 2)
            has_room_.notify_all();
        return std::move(item);
    }

    // Whether pop() would now return at once.
    bool await(std::chrono::milliseconds timeout) {
        std::unique_lock lock(mutex_);
        return has_items_.wait_for(lock, timeout, [&] { return is_ready(); });
    }

    void close() {
        const std::lock_guard lock(mutex_);
        closed_ = true;
        has_items_.notify_all();
        has_room_.notify_all();
    }

private:
    bool is_ready() const { return closed_ || !items_.empty(); }
    bool has_room_for(size_t bytes) const { return items_.empty() || bytes_ + bytes <= max_bytes_; }

    void add(Item &item, size_t bytes) {
        items_.emplace_back(std::move(item), bytes);
        bytes_ += bytes;
        has_items_.notify_one();
    }

    std::mutex mutex_;
    std::condition_variable has_items_;
    std::condition_variable has_room_;
    std::deque<std::pair<Item, size_t>> items_;
    size_t bytes_ = 0;
    size_t max_bytes_;
    bool closed_ = false;
    std::stop_callback<std::function<void()>> on_stop_;
};

} // namespace jsonlake::load
