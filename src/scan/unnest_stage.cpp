#include "scan/unnest_stage.hpp"

#include "pg/jsonb_datum.hpp"
#include "pg/simple_path.hpp"

#include <numeric>

extern "C" {
#include "utils/fmgrprotos.h"
}

namespace jsonlake::scan {

using json::Kind;
using json::Step;
using segment::Tag;
using segment::Value;

Branch::Branch(Stage &of, Locator &place, Unnesting::Kind kind, json_table::Level *level)
    : Items(of), place_(place), kind_(kind), level_(level), locator_(*this), others_(max_rows) {
    const json::Path implied =
        kind == Unnesting::Kind::Record ? json::Path{} : json::Path{{Step::Selector::AllElements, Step::Mode::Strict}};
    const json::Path *path = level != nullptr ? level->simple_path() : &implied;
    if (path == nullptr) {
        leading_members_ = pg::leading_members(level->jsonpath());
        return;
    }
    origin = &place.descend(*path);
    if (!path->empty() && path->back().selector == Step::Selector::AllElements)
        array_ = &place.descend(std::span(*path).first(path->size() - 1));
}

const char *Branch::open_array(const Value &array) {
    if (array.kind() != Kind::Array) {
        if (kind_ == Unnesting::Kind::Recordset)
            return "cannot call jsonb_to_recordset on a non-array";
        return array.kind() == Kind::Object ? "cannot extract elements from an object"
                                            : "cannot extract elements from a scalar";
    }
    if (const json::JsonbView *jsonb = array.jsonb())
        jsonb->for_each_element([this](const json::JsonbView &element) { found_.emplace_back(element); });
    else
        for (uint32 index = 0, size = array.size(); index < size; ++index)
            found_.push_back(array.element(index));
    if (kind_ == Unnesting::Kind::Recordset &&
        std::ranges::any_of(found_, [](const Value &row) { return row.kind() != Kind::Object; }))
        return "argument of jsonb_to_recordset must be an array of objects";
    return nullptr;
}

const char *Branch::open_record(const std::optional<Value> &object) {
    // The function returns no set, so a null gives a row of nulls, as an empty object does.
    if (!object)
        found_.emplace_back(pg::jsonb_view(DirectFunctionCall1(jsonb_build_object_noargs, 0)));
    else if (object->kind() == Kind::Object)
        found_.push_back(*object);
    else
        return object->kind() == Kind::Array ? "cannot call populate_composite on an array"
                                             : "cannot call populate_composite on a scalar";
    end_ = 1;
    return nullptr;
}

void Branch::follow_row_path(const Value &from) {
    if (const json::Path *path = level_->simple_path()) {
        if (!json::follow(from, *path, [this](const Value &item) { found_.push_back(item); }))
            found_.clear();
        return;
    }
    scratch_.clear();
    segment::assemble(from, leading_members_, scratch_);
    for (const json::JsonbView &item : level_->select(pg::jsonb_view(pg::varlena_datum(scratch_.view()))))
        found_.emplace_back(item);
}

const char *Branch::open(uint32 position) {
    next_ = end_ = ordinal_ = 0;
    if (origin != nullptr) {
        Locator &located = array_ != nullptr ? *array_ : *origin;
        const uint32 index = located.locate().indexes[position];
        if (index == segment::absent && kind_ != Unnesting::Kind::Record)
            return nullptr;
        segment::Node *const holder = located.binding().node;
        is_range_ = index != segment::absent && index != elsewhere &&
                    (array_ == nullptr || holder->tag(index) == Tag::Array) &&
                    (!Unnesting::gives_records(kind_) || node->has_only({Tag::Object}));
        if (is_range_) {
            std::tie(next_, end_) =
                array_ != nullptr ? holder->element_range(holder->rank(index)) : std::pair(index, index + 1);
            return nullptr;
        }
    }

    is_range_ = false;
    found_.clear();
    const std::optional<Value> from = place_.follow(position).first;
    if (kind_ == Unnesting::Kind::Record)
        return open_record(from);
    if (from) {
        if (level_ != nullptr)
            follow_row_path(*from);
        else if (const char *problem = open_array(*from))
            return problem;
    }
    end_ = static_cast<uint32>(found_.size());
    return nullptr;
}

void Branch::emit(uint32 id, uint32 count) {
    std::iota(&ordinals[id], &ordinals[id] + count, ordinal_ + 1);
    ordinal_ += count;
    if (is_range_) {
        std::iota(&indexes[id], &indexes[id] + count, next_);
        next_ += count;
        return;
    }
    for (const uint32 end = id + count; id < end; ++id) {
        const Value &item = found_[next_++];
        const Value::Stored *stored = item.stored();
        if (stored != nullptr && stored->node == node && node->is_uniform()) {
            indexes[id] = stored->rank;
        } else {
            indexes[id] = elsewhere;
            others_[id] = item;
            all_stored = false;
        }
    }
}

bool Branch::may_raise_in_segment() {
    if (level_ != nullptr)
        return false;
    const auto [source, is_exact] = place_.binding();
    if (!is_exact || source == nullptr)
        return !is_exact;
    if (kind_ == Unnesting::Kind::Record)
        return !source->has_only({Tag::Object});
    return !source->has_only({Tag::Array}) ||
           (kind_ == Unnesting::Kind::Recordset && !source->elements()->has_only({Tag::Object}));
}

bool UnnestStage::may_raise_in_segment() const {
    return std::ranges::any_of(branches_, &Branch::may_raise_in_segment);
}

void UnnestStage::restart() {
    has_parents_ = false;
    Stage::restart();
}

// `branch` is null for a row of nulls.
void UnnestStage::add_rows(uint32 id, uint32 count, Branch *branch) {
    std::fill_n(&parents_[id], count, parent_position_);
    std::fill_n(&fillers_[id], count, branch == nullptr);
    for (Branch &each : branches_) {
        if (&each == branch) {
            each.emit(id, count);
        } else {
            std::fill_n(&each.indexes[id], count, segment::absent);
            each.all_stored = false;
        }
    }
    parent_has_rows_ = true;
}

// Takes the next step for the current parent. Returns false if the rows so far must go out before it.
bool UnnestStage::advance(uint32 &count) {
    if (branch_ == branches_.end()) {
        if (is_outer_ && (!parent_has_rows_ || has_match_conditions()))
            add_rows(count++, 1, nullptr);
        ++parent_position_;
        branch_ = branches_.begin();
        parent_has_rows_ = false;
        return true;
    }

    if (!is_open_) {
        const char *problem = branch_->open(parent()->position_in(branch_->place_.stage(), parent_position_));
        if (problem != nullptr && !ignores_errors_) {
            if (count > 0)
                return false;
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg_internal("%s", problem));
        }
    }
    if (const uint32 taken = std::min(branch_->items_left(), max_rows - count); taken > 0) {
        add_rows(count, taken, &*branch_);
        count += taken;
    }
    is_open_ = branch_->items_left() > 0;
    if (!is_open_)
        ++branch_;
    return true;
}

uint32 UnnestStage::fill() {
    if (items_context_ == nullptr)
        items_context_ = AllocSetContextCreate(context_, "jsonlake items", ALLOCSET_DEFAULT_SIZES);
    uint32 count = 0;
    while (count == 0) {
        if (!has_parents_ || parent_position_ == parent()->count()) {
            if (has_parents_ = parent()->next(); !has_parents_)
                return 0;
            parent_position_ = 0;
            branch_ = branches_.begin();
            is_open_ = parent_has_rows_ = false;
            parent_matched_.fill(false);
        }
        if (!is_open_)
            MemoryContextReset(items_context_);
        for (Branch &branch : branches_) {
            branch.node = branch.locator().binding().node;
            branch.all_stored = true;
        }

        MemoryContext caller_context = MemoryContextSwitchTo(items_context_);
        while (count < max_rows && parent_position_ < parent()->count() && advance(count)) {
        }
        MemoryContextSwitchTo(caller_context);
    }
    return count;
}

void UnnestStage::drop_needless_fillers() {
    narrow([this](uint32 position) {
        bool &matched = parent_matched_[parent_position(position)];
        const bool is_item = !fillers_[id(position)];
        matched |= is_item;
        return is_item || !matched;
    });
}

} // namespace jsonlake::scan
