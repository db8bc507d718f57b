#include "guide/segment_survey.hpp"

#include "pg/guard.hpp"
#include "segment/value.hpp"

#include <numeric>

namespace jsonlake::guide {
namespace {

using segment::Node;
using segment::Tag;

constexpr size_t decoded_string_bytes = size_t{8} << 20;

// The row that each value of a node belongs to. That takes decoding, so it is worked out only if it is asked for.
class Rows {
public:
    explicit Rows(Node &root) : node_(root) {}

    // For a member or remainder of the parent's objects, or for the elements of its arrays.
    Rows(Node &node, Rows &parent, Tag container) : node_(node), parent_(&parent), container_(container) {}

    Node &node() const { return node_; }

    std::span<const uint32> of_values() {
        if (rows_.empty())
            find();
        return rows_;
    }

    std::span<const uint32> with_tag(Tag tag) {
        if (node_.is_uniform())
            return of_values();
        std::vector<uint32> &rows = rows_by_tag_[static_cast<size_t>(tag)];
        if (rows.empty())
            for (uint32 index = 0; const uint32 row : of_values())
                if (node_.tag(index++) == tag)
                    rows.push_back(row);
        return rows;
    }

private:
    void find() {
        rows_.resize(node_.count());
        if (parent_ == nullptr)
            return std::iota(rows_.begin(), rows_.end(), 0);

        const std::span<const uint32> containers = parent_->with_tag(container_);
        if (container_ == Tag::Array) {
            for (uint32 rank = 0; rank < containers.size(); ++rank) {
                const auto [first, end] = parent_->node_.element_range(rank);
                std::fill(rows_.begin() + first, rows_.begin() + end, containers[rank]);
            }
            return;
        }
        for (uint32 index = 0; index < rows_.size(); ++index) {
            const uint32 rank = node_.parent_rank(index);
            segment::require_intact(rank < containers.size(), "a member belongs to no object");
            rows_[index] = containers[rank];
        }
    }

    Node &node_;
    Rows *parent_ = nullptr;
    Tag container_ = Tag::Null;
    std::vector<uint32> rows_;
    std::array<std::vector<uint32>, segment::tag_count> rows_by_tag_;
};

class SegmentSurvey {
public:
    SegmentSurvey(PathTree &tree, segment::Segment &segment, std::span<const json::Day> days)
        : tree_(tree), segment_(segment), days_(days), first_serial_(tree.number_documents(std::ssize(days))) {
        const auto [first, last] = std::ranges::minmax(days);
        all_days_ = {first, last};
    }

    // The directory knows nothing of unseen rows, of what raw values hold, or of which documents share a wildcard.
    void add(Path &path, Rows &&rows) {
        Node &node = rows.node();
        if (all_days_.first == unseen || node.raws() != nullptr || path.is_map)
            return for_each_value(rows, [&](const auto &value, auto document) { tree_.add(path, value, document); });

        add_counts(path, rows);
        add_bounds(path, node);
        for (const auto &member : node.members())
            add(tree_.member(path, member->key()), Rows(*member, rows, Tag::Object));
        if (node.remainder() != nullptr) {
            Rows remainders(*node.remainder(), rows, Tag::Object);
            for_each_value(remainders, [&](const json::JsonbView &object, auto document) {
                segment::require_intact(object.kind() == json::Kind::Object, "a remainder is not an object");
                tree_.add_members(path, object, document);
            });
        }
        if (node.elements() != nullptr && node.elements()->count() > 0)
            add(tree_.elements(path), Rows(*node.elements(), rows, Tag::Array));
    }

private:
    template <class Visit>
    void for_each_value(Rows &rows, const Visit &visit) {
        const std::span<const uint32> row_of = rows.of_values();
        for (uint32 index = 0; index < row_of.size(); ++index) {
            const uint32 row = row_of[index];
            if (days_[row] == unseen)
                continue;
            pg::check_interrupts();
            segment_.trim(decoded_string_bytes);
            jsonb_.clear();
            segment::assemble(segment::Value(rows.node(), index), jsonb_);
            visit(json::JsonbView(jsonb_.view()), PathTree::Document{first_serial_ + row, days_[row]});
        }
    }

    void add_counts(Path &path, Rows &rows) {
        Node &node = rows.node();
        for (const Tag tag : {Tag::Null, Tag::False, Tag::True, Tag::Decimal, Tag::String, Tag::Object, Tag::Array}) {
            if (node.count_of(tag) == 0)
                continue;
            Tally &tally = path.of(type_of(segment::to_kind(tag)));
            tally.values += node.count_of(tag);
            if (tag != Tag::True || node.count_of(Tag::False) == 0)
                tally.documents += node.documents_with(tag);

            // Only a month's segment has several days.
            if (all_days_.first == all_days_.last || node.documents_with(tag) == days_.size())
                tally.days.add(all_days_);
            else
                for (const uint32 row : rows.with_tag(tag))
                    tally.days.add({days_[row], days_[row]});
        }
    }

    static void add_bounds(Path &path, Node &node) {
        const auto add_lengths = [&path](Type type, segment::LengthRange lengths) {
            path.of(type).lengths.add(lengths.min);
            path.of(type).lengths.add(lengths.max);
        };
        if (const segment::DecimalColumn *numbers = node.decimals())
            path.numbers.add(numbers->min(), numbers->max(), numbers->max_scale(), numbers->approximate_sum());
        if (const segment::StringColumn *strings = node.strings()) {
            path.strings.add(strings->min(), strings->max(), strings->form());
            add_lengths(Type::String, strings->lengths());
        }
        if (node.count_of(Tag::Array) > 0)
            add_lengths(Type::Array, node.array_lengths());
    }

    PathTree &tree_;
    segment::Segment &segment_;
    std::span<const json::Day> days_;
    int64 first_serial_;
    DayRange all_days_;
    json::Bytes jsonb_;
};

} // namespace

void add_segment(PathTree &tree, segment::Segment &segment, std::span<const json::Day> days) {
    SegmentSurvey(tree, segment, days).add(tree.root(), Rows(segment.root()));
}

} // namespace jsonlake::guide
