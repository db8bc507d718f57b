// A stored segment and its tree of paths.
#pragma once

#include "segment/column_reader.hpp"
#include "json/jsonb_view.hpp"

#include <array>
#include <optional>
#include <string>

namespace jsonlake::segment {

constexpr uint32_t absent = UINT32_MAX;

class MemberLists;
class MemberWindow;

// One member of one object.
struct MemberValue {
    uint32_t position; // in the node's members()
    uint32_t index;
    json::Item copy = unread(); // a container's bytes are its jsonb

    // Stands for a value that must be asked of the member's node.
    static json::Item unread() { return json::Item::of(json::Kind::Numeric); }
    bool is_read() const { return copy.kind != json::Kind::Numeric; }
};

// The values at one path, numbered in document order by their index. The values of each tag have a second numbering,
// their rank, which the columns and the child nodes go by. Not const, since it decodes on demand.
class Node {
public:
    Node(Input &directory, Storage &storage, int depth, std::string_view key = {});
    ~Node();

    std::string_view key() const { return key_; }
    uint32_t count() const { return count_; }
    uint32_t count_of(Tag tag) const { return tag_counts_[static_cast<size_t>(tag)]; }

    // How many documents have a value of this tag here. False and True count together, if the tag occurs.
    uint32_t documents_with(Tag tag) const { return tag_documents_[static_cast<size_t>(tag)]; }
    LengthRange array_lengths() const { return array_lengths_; }

    // Whether all values have one of these tags.
    bool has_only(std::initializer_list<Tag> tags) const {
        uint32_t covered = 0;
        for (const Tag tag : tags)
            covered += count_of(tag);
        return covered == count_;
    }

    // If so, index and rank are the same.
    bool is_uniform() const { return tags_.size() == 0; }

    Tag tag(uint32_t index) { return is_uniform() ? only_tag_ : tag_at(index).tag; }
    uint32_t rank(uint32_t index) { return is_uniform() ? index : tag_at(index).rank; }

    // Each is null if no value has its tag.
    DecimalColumn *decimals() { return decimals_.get(); }
    StringColumn *strings() { return strings_.get(); }
    BytesColumn *raws() { return raws_.get(); }
    Node *elements() { return elements_.get(); }

    json::JsonbView raw(uint32_t rank);

    // The indexes in elements() of an array's first element and of the one after its last.
    std::pair<uint32_t, uint32_t> element_range(uint32_t array_rank) {
        if (const uint32_t length = array_lengths_.min; length == array_lengths_.max)
            return {array_rank * length, (array_rank + 1) * length};
        if (offsets_.empty()) [[unlikely]]
            decode_offsets();
        return {offsets_[array_rank], offsets_[array_rank + 1]};
    }

    // Members that got no node are in the remainder, as one Raw object for each object.
    Node *member(std::string_view key);
    std::span<const std::unique_ptr<Node>> members();
    Node *remainder() { return remainder_.get(); }
    std::optional<json::JsonbView> remainder_of(uint32_t object_rank) {
        const uint32_t index = remainder_ ? remainder_->index_in(object_rank) : absent;
        return index != absent ? std::optional(remainder_->raw_object(index)) : std::nullopt;
    }

    size_t member_count() const { return members_.size(); }
    std::string_view member_key(uint32_t position) const { return member_entries_[position].key; }
    Node &member_at(uint32_t position) { return members_[position] ? *members_[position] : open_member(position); }
    const MemberLists *member_lists() const { return member_lists_.get(); }

    // Appends the members that the object of this rank has in nodes, in jsonb's order of keys. Their copies last until
    // the next call.
    void list_members(uint32_t object_rank, Buffer<MemberValue> &found);

    // For a member or a remainder: the index of its value in the parent's object of this rank, or `absent`.
    uint32_t index_in(uint32_t object_rank) {
        if (is_dense())
            return object_rank < count_ ? object_rank : absent;
        return search_parents(object_rank);
    }

    // The same for the objects of ranks [first, end), as a range.
    std::pair<uint32_t, uint32_t> indexes_in(uint32_t first, uint32_t end);

    // The reverse. It is not checked against the number of objects.
    uint32_t parent_rank(uint32_t index) { return is_dense() ? index : parent_ranks()[index]; }

    // If so, the parent's first count() objects are the ones that have this member.
    bool is_dense() const { return parents_.size() == 0; }

    // Reads the entries of all nodes below this one.
    void open_all();

private:
    // A member's part of the directory is read when it is first asked for, since a query uses few of them.
    struct MemberEntry {
        std::string_view key;
        std::string_view directory;
        uint64_t first_block_offset;
    };

    struct RankedTag {
        uint32_t rank;
        Tag tag;
    };

    const RankedTag &tag_at(uint32_t index) {
        if (ranked_tags_.empty()) [[unlikely]]
            decode_tags();
        return ranked_tags_[index];
    }
    // Followed by `absent`.
    const uint32_t *parent_ranks() {
        if (parent_ranks_.empty()) [[unlikely]]
            decode_parents();
        return parent_ranks_.data();
    }
    void read_members(Input &directory);
    Node &open_member(uint32_t position);
    json::JsonbView raw_object(uint32_t rank);
    void decode_tags();
    void decode_offsets();
    void decode_parents();
    uint32_t first_index_from(uint32_t object_rank);
    uint32_t search_parents(uint32_t object_rank);

    Storage &storage_;
    int depth_;
    std::string_view key_;
    std::array<uint32_t, tag_count> tag_documents_{};
    std::array<uint32_t, tag_count> tag_counts_;
    uint32_t count_ = 0;
    Tag only_tag_ = Tag::Null;
    Stream tags_;
    Stream parents_;
    std::unique_ptr<DecimalColumn> decimals_;
    std::unique_ptr<BytesColumn> raws_;
    std::unique_ptr<StringColumn> strings_;
    std::vector<MemberEntry> member_entries_;
    std::vector<std::unique_ptr<Node>> members_; // null until opened
    bool are_members_open_ = false;
    std::unique_ptr<Node> remainder_;
    std::unique_ptr<MemberLists> member_lists_;
    LengthRange array_lengths_;
    std::unique_ptr<Stream> lengths_;
    std::unique_ptr<Node> elements_;

    Buffer<RankedTag> ranked_tags_;
    Buffer<uint32_t> offsets_;
    Buffer<uint32_t> parent_ranks_;
    uint32_t parent_cursor_ = 0;
    std::unique_ptr<MemberWindow> window_;
};

class Segment {
public:
    // Reads the directory only.
    explicit Segment(std::unique_ptr<Source> source);
    Segment(const Segment &) = delete;
    Segment &operator=(const Segment &) = delete;

    // A document's row is its index here.
    Node &root() { return *root_; }
    uint32_t documents() const { return root_->count(); }
    uint32_t checked_row(uint32_t row) const {
        require_intact(row < documents(), "a row refers past its end");
        return row;
    }

    bool is_compacted() const { return compacted_; }
    uint64_t source_bytes() const { return source_bytes_; }
    uint64_t bytes_read() const { return storage_.bytes_read; }

    // Throws unless every block matches its checksum.
    void check_blocks();

    // The same segment, marked as compacted. Its blocks are checked.
    Encoded compacted_copy();

    // Frees decoded strings if more than this many bytes have come since the last time, which ends their views.
    void trim(size_t allowed_bytes);

    // While this is on, every decoded block stays, for another pass over the same columns.
    void keep_blocks(bool keeps);

private:
    Storage storage_;
    Bytes directory_;
    std::string_view root_directory_;
    uint64_t source_bytes_;
    bool compacted_;
    std::unique_ptr<Node> root_;
};

} // namespace jsonlake::segment
