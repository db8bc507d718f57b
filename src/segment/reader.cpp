#include "segment/reader.hpp"

#include "error.hpp"
#include "segment/integer_codec.hpp"
#include "segment/member_lists.hpp"
#include "segment/member_window.hpp"
#include "json/tape.hpp"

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

// For integers that a node keeps in another form.
template <class Visit>
void for_each_block(Stream &stream, const Visit &visit) {
    std::array<int64_t, max_block_values> values;
    for (const Block &block : stream.blocks()) {
        Input in = stream.read(block);
        decode_integers(in, std::span(values).first(block.count));
        visit(std::span(values).first(block.count));
    }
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
    lengths_ = take_column<Stream>(count_of(Tag::Array), directory, storage);
    if (lengths_) {
        elements_ = std::make_unique<Node>(directory, storage, depth + 1);
        require_intact(uint64_t{array_lengths_.min} * lengths_->size() <= elements_->count_, "arrays are too long");
    }
}

Node::~Node() = default;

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
    const uint8_t extras = directory.byte();
    require_intact(extras <= (has_remainder | has_member_lists), "a node has unknown parts");
    if ((extras & has_remainder) != 0) {
        remainder_ = std::make_unique<Node>(directory, storage_, depth_ + 1);
        require_intact(remainder_->count_ == remainder_->count_of(Tag::Raw), "a remainder is not jsonb");
    }
    if ((extras & has_member_lists) != 0)
        member_lists_ = std::make_unique<MemberLists>(directory, storage_, count, count_of(Tag::Object));
}

Node &Node::open_member(uint32_t position) {
    const MemberEntry &entry = member_entries_[position];
    Input directory(entry.directory);
    storage_.next_offset = entry.first_block_offset;
    members_[position] = std::make_unique<Node>(directory, storage_, depth_ + 1, entry.key);
    return *members_[position];
}

Node *Node::member(std::string_view key) {
    const auto found = std::ranges::lower_bound(member_entries_, key, json::key_less, &MemberEntry::key);
    return found != member_entries_.end() && found->key == key ? &member_at(found - member_entries_.begin()) : nullptr;
}

std::span<const std::unique_ptr<Node>> Node::members() {
    if (!are_members_open_) {
        for (uint32_t position = 0; position < members_.size(); ++position)
            member_at(position);
        are_members_open_ = true;
    }
    return members_;
}

void Node::open_all() {
    uint64_t values = 0;
    for (const auto &member : members()) {
        member->open_all();
        values += member->count_;
    }
    require_intact(!member_lists_ || member_lists_->values() == values, "lists of members are incomplete");
    if (elements_)
        elements_->open_all();
}

json::JsonbView Node::raw(uint32_t rank) {
    const std::string_view root = (*raws_)[rank];
    require_intact(json::JsonbView::is_sound(root, json::max_depth), "a jsonb value is malformed");
    return json::JsonbView(root);
}

json::JsonbView Node::raw_object(uint32_t rank) {
    const json::JsonbView object = raw(rank);
    require_intact(object.kind() == json::Kind::Object, "a remainder is not an object");
    return object;
}

void Node::decode_tags() {
    Buffer<RankedTag> ranked;
    std::array<uint32_t, tag_count> seen{};
    for_each_block(tags_, [&](std::span<const int64_t> tags) {
        RankedTag *next = ranked.extend(tags.size());
        for (const int64_t tag : tags) {
            require_intact(static_cast<uint64_t>(tag) < tag_count, "a tag is unknown");
            *next++ = {seen[tag]++, static_cast<Tag>(tag)};
        }
    });
    require_intact(seen == tag_counts_, "tags differ from their counts");
    ranked_tags_ = std::move(ranked);
}

void Node::decode_offsets() {
    Buffer<uint32_t> offsets;
    uint32_t end = 0;
    offsets.push_back(end);
    for_each_block(*lengths_, [&](std::span<const int64_t> lengths) {
        for (const int64_t length : lengths) {
            require_intact(static_cast<uint64_t>(length) <= elements_->count_ - end, "an array is too long");
            offsets.push_back(end += static_cast<uint32_t>(length));
        }
    });
    offsets_ = std::move(offsets);
}

void Node::decode_parents() {
    Buffer<uint32_t> ranks;
    ranks.reserve(count_ + 1);
    for_each_block(parents_,
                   [&](std::span<const int64_t> block) { std::ranges::copy(block, ranks.extend(block.size())); });
    ranks.push_back(absent);
    uint32_t descents = 0;
    for (uint32_t index = 0; index < count_; ++index)
        descents += ranks[index] >= ranks[index + 1];
    require_intact(descents == 0, "parents are out of order");
    parent_ranks_ = std::move(ranks);
}

void Node::list_members(uint32_t object_rank, Buffer<MemberValue> &found) {
    if (members_.size() >= MemberWindow::min_members) {
        if (!window_)
            window_ = std::make_unique<MemberWindow>(*this);
        if (const auto listed = window_->members_of(object_rank))
            return found.append(listed->data(), listed->size());
    }
    if (member_lists_)
        return member_lists_->for_each(object_rank, [&](uint32_t position) {
            const uint32_t index = member_at(position).index_in(object_rank);
            require_intact(index != absent, "an object lacks a listed member");
            found.push_back({position, index});
        });
    uint32_t position = 0;
    for (const auto &member : members()) {
        if (const uint32_t index = member->index_in(object_rank); index != absent)
            found.push_back({position, index});
        ++position;
    }
}

// Objects are mostly visited in order, so the answer is at the cursor.
inline uint32_t Node::first_index_from(uint32_t object_rank) {
    const uint32_t *const ranks = parent_ranks();
    const uint32_t index = parent_cursor_;
    if (ranks[index] < object_rank || (index > 0 && ranks[index - 1] >= object_rank)) [[unlikely]]
        return static_cast<uint32_t>(std::lower_bound(ranks, ranks + count_, object_rank) - ranks);
    return index;
}

uint32_t Node::search_parents(uint32_t object_rank) {
    const uint32_t index = first_index_from(object_rank);
    const bool found = parent_ranks_[index] == object_rank;
    parent_cursor_ = index + found;
    return found ? index : absent;
}

std::pair<uint32_t, uint32_t> Node::indexes_in(uint32_t first, uint32_t end) {
    if (is_dense())
        return {std::min(first, count_), std::min(end, count_)};
    const uint32_t from = parent_cursor_ = first_index_from(first);
    while (parent_ranks_[parent_cursor_] < end)
        ++parent_cursor_;
    return {from, parent_cursor_};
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
    root_directory_ = Input(directory).take_rest();
    root_ = std::make_unique<Node>(directory, storage_, 0);
}

void Segment::check_blocks() {
    root_->open_all();
    for (const Block &block : storage_.blocks)
        storage_.read(block);
}

Encoded Segment::compacted_copy() {
    root_->open_all();
    std::vector<Block> blocks = storage_.blocks;
    std::ranges::sort(blocks, {}, &Block::offset);
    Encoded copy{documents(), {encode_front(source_bytes_, true, root_directory_)}};
    for (const Block &block : blocks)
        copy.parts.emplace_back(storage_.read(block).take_rest());
    return copy;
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
