// Unaligned access to stored bytes, and a buffer that grows without clearing.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

namespace jsonlake::json {

static_assert(std::endian::native == std::endian::little, "the stored formats are written for little-endian machines");

template <class T>
T load(const char *from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

template <class T>
void store(char *to, T value) {
    std::memcpy(to, &value, sizeof value);
}

// Equality for keys and codes, which are mostly too short to be worth a call to memcmp.
inline bool same_text(std::string_view a, std::string_view b) {
    const size_t size = a.size();
    const auto same_ends = [&]<class Word>(Word /*width*/) {
        const size_t last = size - sizeof(Word);
        return ((load<Word>(a.data()) ^ load<Word>(b.data())) |
                (load<Word>(a.data() + last) ^ load<Word>(b.data() + last))) == 0;
    };
    if (size != b.size())
        return false;
    if (size >= 8)
        return size <= 16 ? same_ends(uint64_t{}) : a == b;
    if (size >= 4)
        return same_ends(uint32_t{});
    return size >= 2 ? same_ends(uint16_t{}) : size == 0 || a[0] == b[0];
}

// A vector of plain values for hot loops: new elements are left uninitialised, and appending is inlined.
template <class T>
class Buffer {
    static_assert(std::is_trivially_copyable_v<T>);

public:
    Buffer() = default;
    Buffer(Buffer &&other) noexcept { swap(other); }
    Buffer &operator=(Buffer &&other) noexcept {
        swap(other);
        return *this;
    }

    T *data() { return items_.get(); }
    const T *data() const { return items_.get(); }
    T *begin() { return data(); }
    T *end() { return data() + size_; }
    const T *begin() const { return data(); }
    const T *end() const { return data() + size_; }
    T &operator[](size_t index) { return data()[index]; }
    const T &operator[](size_t index) const { return data()[index]; }
    const T &back() const { return data()[size_ - 1]; }
    size_t size() const { return size_; }
    size_t capacity() const { return capacity_; }
    bool empty() const { return size_ == 0; }
    std::string_view view() const { return {data(), size_}; }

    void clear() { size_ = 0; }
    void reserve(size_t count) {
        if (count > capacity_) [[unlikely]]
            grow(count);
    }
    void resize(size_t count) {
        reserve(count);
        size_ = count;
    }
    void assign(size_t count, T value) {
        resize(count);
        std::fill_n(data(), count, value);
    }
    // Adds `count` elements and returns the first.
    T *extend(size_t count) {
        resize(size_ + count);
        return end() - count;
    }
    void push_back(T value) { *extend(1) = value; }
    void append(const T *items, size_t count) { std::copy_n(items, count, extend(count)); }
    void append(std::string_view bytes) { append(bytes.data(), bytes.size()); }

private:
    void swap(Buffer &other) noexcept {
        std::swap(items_, other.items_);
        std::swap(size_, other.size_);
        std::swap(capacity_, other.capacity_);
    }

    [[gnu::noinline]] void grow(size_t count) {
        const size_t capacity = std::max({count, capacity_ * 2, size_t{8}});
        auto items = std::make_unique_for_overwrite<T[]>(capacity);
        std::copy_n(data(), size_, items.get());
        items_ = std::move(items);
        capacity_ = capacity;
    }

    std::unique_ptr<T[]> items_;
    size_t size_ = 0;
    size_t capacity_ = 0;
};

using Bytes = Buffer<char>;

} // namespace jsonlake::json
