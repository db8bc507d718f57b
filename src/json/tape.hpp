// A document as a flat list of items in document order: what the parser writes and the shredder reads.
#pragma once

#include "json/jsonb_view.hpp"

#include <memory_resource>
#include <vector>

namespace jsonlake::json {

// Code that walks a tape recurses, also on threads, so tapes are no deeper than this.
constexpr int max_depth = 1000;

// A value on a tape. A container is followed by its elements, or by a key and a value for each member. Keys may repeat;
// as in jsonb, the last one counts.
class TapeView {
public:
    explicit TapeView(const Item *item) : item_(item) {}

    Kind kind() const { return item_->kind; }
    const Item &item() const { return *item_; }
    uint32_t size() const { return item_->size; }
    TapeView element(uint32_t index) const;
    std::optional<TapeView> member(std::string_view key) const;

    template <class Visit>
    void for_each_element(Visit &&visit) const {
        const Item *element = item_ + 1;
        for (uint32_t left = size(); left > 0; --left, element = after(element))
            visit(TapeView(element));
    }

    template <class Visit>
    void for_each_member(Visit &&visit) const {
        const Item *key = item_ + 1;
        for (uint32_t left = size(); left > 0; --left, key = after(key + 1))
            visit(key->bytes(), TapeView(key + 1));
    }

private:
    static const Item *after(const Item *item) { return item + (is_container(item->kind) ? item->span : 1); }

    const Item *item_;
};

// Items point into the text or jsonb that they were read from, which must outlive them.
class Tape {
public:
    void clear();
    size_t size() const { return items_.size(); }
    size_t memory_bytes() const { return size() * sizeof(Item) + kept_bytes_; }
    TapeView at(size_t position) const { return TapeView(&items_[position]); }
    TapeView root() const { return at(0); }

    void add(const Item &scalar) { items_.push_back(scalar); }
    void add_string(std::string_view text) { add(Item::of(Kind::String, text)); }

    // `depth` counts the containers around `value`.
    void add_jsonb(const JsonbView &value, int depth = 0);

    // With the bytes that its items point to.
    void add_copy(const TapeView &value) {
        const Item *item = &value.item();
        for (const Item *end = item + (is_container(item->kind) ? item->span : 1); item < end; ++item)
            add(item->kind == Kind::String || item->kind == Kind::Numeric ? Item::of(item->kind, keep(item->bytes()))
                                                                          : *item);
    }

    // Starts a container and returns its position. To add to the last container, close it again.
    size_t open(Kind kind, int depth) {
        if (depth >= max_depth) [[unlikely]]
            throw_too_deep();
        add(Item::of(kind));
        return size() - 1;
    }
    void close(size_t position, uint32_t children) {
        items_[position].span = size() - position;
        items_[position].size = children;
    }

    // A copy that lasts until clear().
    std::string_view keep(std::string_view bytes);

    // No less than the size of the tape's jsonb, for a tape that was parsed from this much text.
    size_t jsonb_size_bound(size_t text_bytes) const;

private:
    [[noreturn]] static void throw_too_deep();

    Buffer<Item> items_;
    std::pmr::monotonic_buffer_resource kept_;
    size_t kept_bytes_ = 0;
};

struct TapeMember {
    std::string_view key;
    TapeView value;
};

// These append a root: what follows the varlena header of a jsonb. The second reorders `members`.
void write_jsonb(const TapeView &value, Bytes &out);
void write_jsonb_object(std::vector<TapeMember> &members, Bytes &out);

} // namespace jsonlake::json
