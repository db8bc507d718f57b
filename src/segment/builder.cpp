#include "segment/builder.hpp"

#include "segment/column_writer.hpp"
#include "segment/member_lists.hpp"
#include "segment/member_queue.hpp"
#include "segment/member_table.hpp"

#include <array>
#include <numeric>

#include "no_postgres.hpp"

namespace jsonlake::segment {

using json::Kind;
using json::TapeView;

// The values found at one path, in document order.
class Builder::Node {
public:
    Node(Progress &progress, int depth) : progress_(progress), depth_(depth) {}

    [[gnu::always_inline]] void add(const TapeView &value) {
        const json::Item &item = value.item();
        if (item.kind == Kind::Decimal) {
            add_tag(Tag::Decimal);
            decimals_.add(item.units, item.scale);
        } else if (item.kind == Kind::String) {
            add_tag(Tag::String);
            made(strings_).add(item.bytes());
        } else if (item.kind == Kind::Object) {
            add_object(value);
        } else {
            add_other(value);
        }
    }

    size_t memory_bytes() const {
        size_t bytes = sizeof *this + table_.memory_bytes() + tags_.memory_bytes() + parents_.memory_bytes() +
                       lengths_.memory_bytes() + decimals_.memory_bytes();
        bytes += (strings_ ? sizeof *strings_ + strings_->memory_bytes() : 0) + (raws_ ? raws_->memory_bytes() : 0);
        bytes += (elements_ ? elements_->memory_bytes() : 0) + (remainder_ ? remainder_->memory_bytes() : 0);
        bytes += queue_ ? queue_->memory_bytes() : 0;
        for (const auto &member : members_)
            bytes += member->memory_bytes();
        return bytes;
    }

    void finish(Output &out) {
        unsigned tags_used = 0;
        for (size_t tag = 0; tag < tag_count; ++tag)
            tags_used |= tag_counts_[tag] > 0 ? 1U << tag : 0;
        out.directory.push_back(static_cast<char>(tags_used));
        for (size_t tag = 0; tag < tag_count; ++tag) {
            if (tag_counts_[tag] > 0) {
                put_varint(out.directory, tag_counts_[tag]);
                put_varint(out.directory, documents_with(static_cast<Tag>(tag)).count);
            }
        }

        tags_.finish(out);
        parents_.finish(out);
        if (count_of(Tag::Decimal) > 0)
            decimals_.finish(out);
        if (raws_)
            raws_->finish(out);
        if (strings_)
            strings_->finish(out);
        if (count_of(Tag::Object) > 0)
            finish_members(out);
        if (elements_) {
            put_lengths(out.directory, length_range_);
            lengths_.finish(out);
            elements_->finish(out);
        }
    }

private:
    struct Documents {
        uint32_t count;
        uint32_t last;
    };

    // An object that is used as a map must leave nodes for the other paths.
    static constexpr size_t max_members = max_nodes * 5 / 8;

    template <class Column>
    static Column &made(std::unique_ptr<Column> &column) {
        if (!column) [[unlikely]]
            column = std::make_unique<Column>();
        return *column;
    }

    uint32_t count_of(Tag tag) const { return tag_counts_[static_cast<size_t>(tag)]; }

    // False and true are one JSON type.
    Documents &documents_with(Tag tag) { return documents_[static_cast<size_t>(tag == Tag::True ? Tag::False : tag)]; }

    void count_document(Tag tag) {
        Documents &documents = documents_with(tag);
        documents.count += std::exchange(documents.last, progress_.documents) != progress_.documents;
    }

    // Tags are stored only once they differ.
    void add_tag(Tag tag) {
        count_document(tag);
        if (tag_counts_[static_cast<size_t>(tag)]++ != count_) [[unlikely]]
            store_tag(tag);
        else
            only_tag_ = tag;
        ++count_;
    }

    // Does nothing, and returns false, if the tags would have to be stored.
    bool try_add_tags(Tag tag, uint32_t count) {
        if (count_of(tag) != count_)
            return false;
        count_document(tag);
        only_tag_ = tag;
        tag_counts_[static_cast<size_t>(tag)] = count_ += count;
        return true;
    }

    [[gnu::noinline]] void store_tag(Tag tag) {
        for (; stored_tags_ < count_; ++stored_tags_)
            tags_.add(static_cast<int64_t>(only_tag_));
        tags_.add(static_cast<int64_t>(tag));
        ++stored_tags_;
    }

    // Says which of the parent's objects holds the next value. That is stored only once an object has lacked one.
    void add_parent(uint32_t object) {
        if (object == count_) [[likely]]
            return;
        for (; stored_parents_ < count_; ++stored_parents_)
            parents_.add(stored_parents_);
        parents_.add(object);
        ++stored_parents_;
    }

    size_t nodes_left() const { return depth_ == max_node_depth ? 0 : progress_.nodes_left; }

    std::unique_ptr<Node> make_child() {
        if (nodes_left() == 0)
            return nullptr;
        --progress_.nodes_left;
        return std::make_unique<Node>(progress_, depth_ + 1);
    }

    template <class Write>
    void add_raw(Write &&write) {
        Bytes jsonb;
        write(jsonb);
        add_tag(Tag::Raw);
        made(raws_).add(jsonb.view());
    }

    void add_other(const TapeView &value) {
        const Kind kind = value.kind();
        if (kind == Kind::Array && (elements_ || (elements_ = make_child()))) {
            add_tag(Tag::Array);
            lengths_.add(value.size());
            length_range_.add(value.size());
            elements_->add_elements(value);
        } else if (kind == Kind::Array || kind == Kind::Numeric) {
            add_raw([&](Bytes &jsonb) { json::write_jsonb(value, jsonb); });
        } else {
            add_tag(to_tag(kind));
        }
    }

    // An array of flat records is a table on the tape. Taking it a column at a time keeps the loops short and regular.
    void add_elements(const TapeView &array) {
        ItemRun records{};
        array.for_each_element([&](const TapeView &element) {
            const json::Item &item = element.item();
            if (item.kind != Kind::Object || item.span != 1 + 2 * size_t{item.size} || queue_ ||
                !table_.has_last_shape(element)) {
                add_records(std::exchange(records, {}));
                return add(element);
            }
            if (records.count++ == 0)
                records = {&item, item.span, 1};
            if (records.count == ItemRun::max_count)
                add_records(std::exchange(records, {}));
        });
        add_records(records);
    }

    void add_records(const ItemRun &records) {
        if (records.count == 0)
            return;
        const uint32_t index = count_of(Tag::Object);
        if (!try_add_tags(Tag::Object, records.count))
            for (uint32_t i = 0; i < records.count; ++i)
                add_tag(Tag::Object);
        const json::Item *value = records.first;
        for (const MemberTable::Slot &slot : table_.shape())
            members_[slot.member]->add_column({value += 2, records.stride, records.count}, index);
    }

    // One value for each of the parent's objects from `object` on.
    void add_column(const ItemRun &values, uint32_t object) {
        const Kind kind = values[0].kind;
        bool is_regular = object == count_ && (kind == Kind::Decimal || kind == Kind::String);
        for (uint32_t i = 1; i < values.count; ++i)
            is_regular &= values[i].kind == kind;
        if (is_regular && try_add_tags(to_tag(kind), values.count))
            return kind == Kind::Decimal ? decimals_.add(values) : made(strings_).add(values);
        for (uint32_t i = 0; i < values.count; ++i) {
            add_parent(object + i);
            add(TapeView(&values[i]));
        }
    }

    void add_object(const TapeView &object) {
        const uint32_t index = count_of(Tag::Object);
        add_tag(Tag::Object);
        const bool has_last_shape = table_.has_last_shape(object);
        if (!has_last_shape)
            learn_shape(object);
        if (!has_last_shape || queue_)
            return add_members(object, index);

        const MemberTable::Slot *slot = table_.shape().data();
        object.for_each_member(
            [&](std::string_view /*key*/, const TapeView &value) { add_member(slot++->member, index, value); });
    }

    [[gnu::always_inline]] void add_member(uint32_t number, uint32_t object, const TapeView &value) {
        Node &member = *members_[number];
        member.add_parent(object);
        member.add(value);
    }

    // A key that was refused a column is refused ever after, so a path is never in both a column and the remainder.
    [[gnu::noinline]] void learn_shape(const TapeView &object) {
        table_.learn_shape(object, std::min(max_members, members_.size() + nodes_left()));
        while (members_.size() < table_.size())
            members_.push_back(make_child());
        if (members_.size() >= MemberQueue::min_members)
            made(queue_);
    }

    [[gnu::noinline]] void add_members(const TapeView &object, uint32_t index) {
        std::vector<json::TapeMember> rest;
        const MemberTable::Slot *slot = table_.shape().data();
        object.for_each_member([&](std::string_view key, const TapeView &value) {
            const uint32_t member = slot++->member;
            if (member == MemberTable::refused)
                rest.push_back({key, value});
            else if (member == MemberTable::overridden)
                return;
            else if (queue_ && queue_->wants(member, value.item()))
                queue_->add({member, index, progress_.documents}, value);
            else
                add_member(member, index, value);
        });
        if (queue_ && queue_->is_full())
            drain_queue();
        if (rest.empty())
            return;
        if (!remainder_)
            remainder_ = std::make_unique<Node>(progress_, depth_ + 1);
        remainder_->add_parent(index);
        remainder_->add_raw([&](Bytes &jsonb) { json::write_jsonb_object(rest, jsonb); });
    }

    [[gnu::noinline]] void drain_queue() {
        const uint32_t documents = progress_.documents;
        queue_->drain([this](const MemberQueue::Place &place, const TapeView &value) {
            progress_.documents = place.document;
            add_member(place.member, place.object, value);
        });
        progress_.documents = documents;
    }

    std::vector<uint32_t> parent_ranks() const {
        std::vector<uint32_t> ranks = parents_.values();
        while (ranks.size() < count_)
            ranks.push_back(static_cast<uint32_t>(ranks.size()));
        return ranks;
    }

    void finish_members(Output &out) {
        if (queue_)
            drain_queue();
        uint64_t values = 0;
        for (const auto &member : members_)
            values += member->count_;
        const bool lists = MemberLists::are_worthwhile(members_.size(), count_of(Tag::Object), values);

        std::vector<uint32_t> numbers(members_.size());
        std::iota(numbers.begin(), numbers.end(), 0);
        std::ranges::sort(numbers, json::key_less, [this](uint32_t number) { return table_.key(number); });
        std::vector<std::vector<uint32_t>> parents;
        put_varint(out.directory, numbers.size());
        for (const uint32_t number : numbers) {
            if (lists)
                parents.push_back(members_[number]->parent_ranks());
            put_text(out.directory, table_.key(number));
            std::exchange(members_[number], nullptr)->finish_skippable(out);
        }

        out.directory.push_back(static_cast<char>((remainder_ ? has_remainder : 0) | (lists ? has_member_lists : 0)));
        if (remainder_)
            remainder_->finish(out);
        if (lists)
            MemberLists::write(parents, count_of(Tag::Object), out);
    }

    void finish_skippable(Output &out) {
        Output own;
        finish(own);
        size_t block_bytes = 0;
        for (std::string &block : own.blocks)
            block_bytes += out.blocks.emplace_back(std::move(block)).size();
        put_text(out.directory, own.directory.view());
        put_varint(out.directory, block_bytes);
    }

    uint32_t count_ = 0;
    Tag only_tag_ = Tag::Null;
    std::array<uint32_t, tag_count> tag_counts_{};
    std::array<Documents, tag_count> documents_{};
    std::unique_ptr<StringWriter> strings_;
    DecimalWriter decimals_;
    std::unique_ptr<BytesWriter> raws_;

    IntegerWriter tags_;
    uint32_t stored_tags_ = 0;
    IntegerWriter parents_;
    uint32_t stored_parents_ = 0;

    IntegerWriter lengths_;
    LengthRange length_range_;
    std::unique_ptr<Node> elements_;

    std::vector<std::unique_ptr<Node>> members_; // by their number in the table
    std::unique_ptr<MemberQueue> queue_;
    std::unique_ptr<Node> remainder_;
    MemberTable table_;

    Progress &progress_;
    int depth_;
};

Builder::Builder(bool compacted)
    : progress_{max_nodes, 0}, root_(std::make_unique<Node>(progress_, 0)), compacted_(compacted) {}
Builder::~Builder() = default;

void Builder::add(const TapeView &document, size_t source_bytes) {
    ++progress_.documents;
    root_->add(document);
    source_bytes_ += source_bytes;
    measured_bytes_ = 0;
}

uint32_t Builder::documents() const {
    return progress_.documents;
}

bool Builder::full() const {
    return is_full(documents(), source_bytes_);
}

size_t Builder::memory_bytes() const {
    return measured_bytes_ != 0 ? measured_bytes_ : measured_bytes_ = root_->memory_bytes();
}

Encoded Builder::finish() {
    Output out;
    out.blocks.emplace_back();
    root_->finish(out);
    out.blocks.front() = encode_front(source_bytes_, compacted_, out.directory.view());
    return {documents(), std::move(out.blocks)};
}

} // namespace jsonlake::segment
