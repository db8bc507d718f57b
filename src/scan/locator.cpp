#include "scan/locator.hpp"

namespace jsonlake::scan {

using json::Step;
using segment::absent;
using segment::Tag;
using Selector = Step::Selector;

std::optional<segment::Value> Items::at(uint32 position) {
    const uint32 id = stage.id(position);
    const uint32 index = indexes[id];
    if (index == absent)
        return std::nullopt;
    return index == elsewhere ? other(id) : segment::Value(*node, index);
}

Locator::Locator(Locator &parent, const Step &step) : items_(parent.items_), parent_(&parent), path_(parent.path_) {
    path_.push_back(step);
}

Locator &Locator::descend(std::span<const Step> steps) {
    if (steps.empty())
        return *this;
    const auto known =
        std::ranges::find_if(children_, [&](const Locator &child) { return child.path_.back() == steps.front(); });
    return (known != children_.end() ? *known : children_.emplace_back(*this, steps.front())).descend(steps.subspan(1));
}

Locator::Binding Locator::bind() {
    segment::Segment *const segment = stage().current().segment;
    if (segment == nullptr)
        return {nullptr, false};
    if (parent_ == nullptr && items_.are_documents)
        return {&segment->root(), true};
    if (parent_ == nullptr)
        return items_.origin != nullptr ? items_.origin->binding() : Binding{nullptr, false};

    const auto [from, is_exact] = parent_->binding();
    if (from == nullptr)
        return {nullptr, is_exact};
    const Step &step = path_.back();
    const bool has_arrays = from->count_of(Tag::Array) > 0;
    binds_member_ = step.selector == Selector::Member || (step.selector == Selector::MemberOrElement && !has_arrays);
    if (!binds_member_)
        return {from->elements(), is_exact && from->has_only({Tag::Array})};

    segment::Node *const member = from->member(step.key);
    return {member, is_exact && from->count_of(Tag::Raw) == 0 && (step.mode != Step::Mode::Lax || !has_arrays) &&
                        (member != nullptr || from->remainder() == nullptr)};
}

const Locator::Binding &Locator::binding() {
    if (bound_serial_ != stage().current().serial) {
        binding_ = bind();
        bound_serial_ = stage().current().serial;
    }
    return binding_;
}

void Locator::locate_items() {
    const Stage &rows = stage();
    located_ = {items_.indexes.data(), items_.all_stored, !items_.all_stored};
    if (rows.selects_all())
        return;
    indexes_.resize(rows.count());
    for (uint32 position = 0; position < rows.count(); ++position)
        indexes_[position] = items_.indexes[rows.id(position)];
    located_.indexes = indexes_.data();
}

uint32 Locator::step_from(segment::Node &from, uint32 index) {
    const Step &step = path_.back();
    const uint32 missing = step.mode == Step::Mode::Strict ? elsewhere : absent;
    const Tag tag = from.tag(index);

    if (binds_member_ && tag == Tag::Object) {
        if (binding_.node == nullptr)
            return from.remainder() != nullptr ? elsewhere : missing;
        const uint32 found = binding_.node->index_in(from.rank(index));
        return found != absent ? found : missing;
    }
    if (binds_member_)
        return tag == Tag::Array || tag == Tag::Raw ? elsewhere : missing;
    if (tag != Tag::Array || step.selector == Selector::AllElements)
        return elsewhere;
    const auto [first, end] = from.element_range(from.rank(index));
    const int64 element = step.index + int64{step.index < 0 ? end : first};
    return element >= first && element < end ? static_cast<uint32>(element) : missing;
}

void Locator::take_step() {
    const Located &before = parent_->locate();
    segment::Node *const from = parent_->binding().node;
    segment::Node *const to = binding().node;

    // Where every value is an object with this member, the indexes stay the same.
    if (from == nullptr || (binds_member_ && to != nullptr && to->count() == from->count() &&
                            from->has_only({Tag::Object}) && to->is_dense())) {
        located_ = before;
        return;
    }

    const uint32 count = stage().count();
    indexes_.resize(count);
    located_ = {indexes_.data(), true, false};
    for (uint32 position = 0; position < count; ++position) {
        const uint32 index = before.indexes[position];
        const uint32 next = indexes_[position] = index >= elsewhere ? index : step_from(*from, index);
        located_.all_stored &= next < elsewhere;
        located_.has_elsewhere |= next == elsewhere;
    }
}

const Locator::Located &Locator::locate() {
    if (located_version_ != stage().version()) {
        parent_ == nullptr ? locate_items() : take_step();
        located_version_ = stage().version();
    }
    return located_;
}

Locator::Matches Locator::follow(uint32 position) {
    const uint32 index = locate().indexes[position];
    if (index == absent)
        return {};
    if (segment::Node *node = binding().node; node != nullptr && index != elsewhere)
        return {1, false, segment::Value(*node, index)};

    Matches matches;
    if (const std::optional<segment::Value> item = items_.at(position))
        matches.failed = !json::follow(*item, path_, [&](const segment::Value &value) {
            if (matches.count++ == 0)
                matches.first = value;
        });
    return matches;
}

} // namespace jsonlake::scan
