#include "segment/reader.hpp"

#include "error.hpp"
#include "json/tape.hpp"

#include <numeric>

#include <fmt/core.h>

#include "no_postgres.hpp"

namespace jsonlake::segment {
namespace {

std::array<uint32_t, tag_count> take_tag_counts(Input &directory, std::array<uint32_t, tag_count> &documents) {
    std::array<uint32_t, tag_count> counts{};
    const unsigned tags_used = directory.byte();
    for (size_t tag = 0; tag < tag_count; ++tag) {
        if ((tags_used >> tag & 1) != 0) {
            counts[tag] = directory.count(INT32_MAX / tag_count);
            documents[tag] = directory.count();
        }
    }
    return counts;
}

template <class Column>
std::unique_ptr<Column> take_column(uint32_t count, Input &directory, Storage &storage) {
    if (count == 0)
        return nullptr;
    auto column = std::make_unique<Column>(directory, storage);
    require_intact(column->size() == count, "a column has the wrong length");
    return column;
}

} // namespace

Node::Node(Input &directory, Storage &storage, int depth, std::string_view key)
    : storage_(storage), depth_(depth), key_(key), tag_counts_(take_tag_counts(directory, tag_documents_)),
      tags_(directory, storage), parents_(directory, storage) {
    require_intact(depth <= max_node_depth + 1, "paths are nested too deeply");
    for (size_t tag = 0; tag < tag_count; ++tag) {
        count_ += tag_counts_[tag];
        if (tag_counts_[tag] > 0)
            only_tag_ = static_cast<Tag>(tag);
    }
    require_intact(count_ == (is_uniform() ? count_of(only_tag_) : tags_.size()), "tags have the wrong length");
    require_intact(is_dense() || parents_.size() == count_, "parents have the wrong length");

    decimals_ = take_column<DecimalColumn>(count_of(Tag::Decimal), directory, storage);
    raws_ = take_column<BytesColumn>(count_of(Tag::Raw), directory, storage);
    strings_ = take_column<StringColumn>(count_of(Tag::String), directory, storage);
    if (count_of(Tag::Object) > 0)
        read_members(directory);
    if (count_of(Tag::Array) > 0)
        array_lengths_ = directory.lengths();
    lengths_ = take_column<IntegerColumn>(count_of(Tag::Array), directory, storage);
    if (lengths_)
        elements_ = std::make_unique<Node>(directory, storage, depth + 1);
}

void Node::read_members(Input &directory) {
    const uint32_t count = directory.count(max_nodes);
    member_entries_.reserve(count);
    members_.resize(count);
    while (member_entries_.size() < count) {
        const std::string_view key = directory.text();
        require_intact(member_entries_.empty() || json::key_less(member_entries_.back().key, key),
                       "keys are out of order");
        member_entries_.push_back({key, directory.text(), storage_.next_offset});
        storage_.next_offset += directory.count(UINT32_MAX);
    }
    if (directory.byte() != 0) {
        remainder_ = std::make_unique<Node>(directory, storage_, depth_ + 1);
        require_intact(remainder_->count_ == remainder_->count_of(Tag::Raw), "a remainder is not jsonb");
    }
}

Node &Node::open_member(size_t index) {
    if (!members_[index]) {
        const MemberEntry &entry = member_entries_[index];
        Input directory(entry.directory);
        storage_.next_offset = entry.first_block_offset;
        members_[index] = std::make_unique<Node>(directory, storage_, depth_ + 1, entry.key);
    }
    return *members_[index];
}

Node *Node::member(std::string_view key) {
    const auto found = std::ranges::lower_bound(member_entries_, key, json::key_less, &MemberEntry::key);
    return found != member_entries_.end() && found->key == key ? &open_member(found - member_entries_.begin())
                                                               : nullptr;
}

std::span<const std::unique_ptr<Node>> Node::members() {
    if (!are_members_open_) {
        constexpr uint64_t lookups_per_value = 8;
        const uint64_t objects = count_of(Tag::Object);
        uint64_t values = 0;
        for (size_t index = 0; index < members_.size(); ++index)
            values += open_member(index).count_;
        has_sparse_members_ = members_.size() * objects > lookups_per_value * (values + objects);
        are_members_open_ = true;
    }
    return members_;
}

void Node::open_all() {
    for (const auto &member : members())
        member->open_all();
    if (elements_)
        elements_->open_all();
}

json::JsonbView Node::raw(uint32_t rank) {
    const std::string_view root = (*raws_)[rank];
    require_intact(json::JsonbView::is_sound(root, json::max_depth), "a jsonb value is malformed");
    return json::JsonbView(root);
}

void Node::decode_tags() {
    Buffer<RankedTag> ranked;
    std::array<uint32_t, tag_count> seen{};
    while (ranked.size() < count_) {
        for (const int64_t tag : tags_.from(static_cast<uint32_t>(ranked.size()))) {
            require_intact(static_cast<uint64_t>(tag) < tag_count, "a tag is unknown");
            ranked.push_back({seen[tag]++, static_cast<Tag>(tag)});
        }
    }
    require_intact(seen == tag_counts_, "tags differ from their counts");
    ranked_tags_ = std::move(ranked);
}

void Node::decode_offsets() {
    Buffer<uint32_t> offsets;
    uint32_t end = 0;
    offsets.push_back(end);
    while (offsets.size() <= lengths_->size()) {
        for (const int64_t length : lengths_->from(static_cast<uint32_t>(offsets.size() - 1))) {
            require_intact(static_cast<uint64_t>(length) <= elements_->count_ - end, "an array is too long");
            offsets.push_back(end += static_cast<uint32_t>(length));
        }
    }
    offsets_ = std::move(offsets);
}

uint32_t Node::parent_rank(uint32_t index) {
    return is_dense() ? index : static_cast<uint32_t>(parents_[index]);
}

// A counting sort by object, which keeps the members in order.
void Node::index_members() {
    const uint32_t objects = count_of(Tag::Object);
    const auto for_each_value = [&](const auto &visit) {
        for (const auto &member : members_) {
            for (uint32_t index = 0; index < member->count_; ++index) {
                const uint32_t object = member->parent_rank(index);
                require_intact(object < objects, "a member belongs to no object");
                visit(object, MemberValue{member.get(), index});
            }
        }
    };
    Buffer<uint32_t> starts;
    starts.assign(objects + 2, 0);
    for_each_value([&](uint32_t object, MemberValue /*value*/) { ++starts[object + 2]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    member_values_.resize(starts.back());
    for_each_value([&](uint32_t object, MemberValue value) { member_values_[starts[object + 1]++] = value; });
    member_starts_ = std::move(starts);
}

void Node::list_members(uint32_t object_rank, Buffer<MemberValue> &found) {
    if (!are_members_open_) [[unlikely]]
        members();
    if (has_sparse_members_) {
        if (member_starts_.empty())
            index_members();
        const uint32_t first = member_starts_[object_rank];
        return found.append(member_values_.data() + first, member_starts_[object_rank + 1] - first);
    }
    for (const auto &member : members_)
        if (const uint32_t index = member->index_in(object_rank); index != absent)
            found.push_back({member.get(), index});
}

uint32_t Node::search_parents(uint32_t object_rank) {
    if (parent_ranks_.empty()) [[unlikely]] {
        Buffer<uint32_t> ranks;
        while (ranks.size() < count_)
            for (const int64_t rank : parents_.from(static_cast<uint32_t>(ranks.size())))
                ranks.push_back(static_cast<uint32_t>(rank));
        ranks.push_back(absent);
        parent_ranks_ = std::move(ranks);
    }

    // Objects are mostly visited in order, so the answer is at the cursor.
    uint32_t index = parent_cursor_;
    if (parent_ranks_[index] < object_rank || (index > 0 && parent_ranks_[index - 1] >= object_rank)) [[unlikely]] {
        const uint32_t *const first = parent_ranks_.data();
        index = static_cast<uint32_t>(std::lower_bound(first, first + count_, object_rank) - first);
    }
    const bool found = parent_ranks_[index] == object_rank;
    parent_cursor_ = index + found;
    return found ? index : absent;
}

Segment::Segment(std::unique_ptr<Source> source) : storage_{std::move(source)} {
    Header header{};
    storage_.source->read(0, {reinterpret_cast<char *>(&header), sizeof header});
    require_intact(header.magic == magic, "the header is not a segment's");
    if (header.version != format_version || header.kind != row_per_document_kind)
        throw Error(sqlstate::data_corrupted,
                    fmt::format("segment has unknown format version {}, kind {}", header.version, header.kind),
                    "It is corrupted, or was written by a later version of jsonlake.");

    // Read its end first, so that a damaged length is not allocated.
    char last = 0;
    storage_.next_offset = sizeof header + header.directory_bytes;
    storage_.source->read(storage_.next_offset - 1, {&last, 1});
    directory_.resize(header.directory_bytes);
    storage_.source->read(sizeof header, directory_);
    require_intact(checksum(directory_.view()) == header.directory_checksum, "the directory fails its checksum");
    storage_.bytes_read = storage_.next_offset;

    Input directory(directory_.view());
    source_bytes_ = directory.varint();
    compacted_ = directory.byte() != 0;
    root_ = std::make_unique<Node>(directory, storage_, 0);
    stored_bytes_ = storage_.next_offset;
}

void Segment::check_blocks() {
    root_->open_all();
    for (const Block &block : storage_.blocks)
        storage_.read(block);
}

void Segment::keep_blocks(bool keeps) {
    storage_.keeps_blocks = keeps;
    if (!keeps)
        storage_.kept_numbers.clear();
}

void Segment::trim(size_t allowed_bytes) {
    if (storage_.keeps_blocks || storage_.decoded_bytes <= allowed_bytes)
        return;
    for (BytesColumn *column : storage_.decoded_columns)
        column->trim();
    storage_.decoded_bytes = 0;
}

} // namespace jsonlake::segment
