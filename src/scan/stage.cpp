#include "scan/stage.hpp"

#include "scan/expression.hpp"

#include <numeric>

namespace jsonlake::scan {

void Stage::select(uint32 first_id, uint32 end_id) {
    count_ = end_id - first_id;
    std::iota(ids_.begin(), ids_.begin() + count_, first_id);
    selects_all_ = first_id == 0;
    ++version_;
}

void Stage::restart() {
    batch_rows_ = next_id_ = count_ = 0;
    ++version_;
    parent_->restart();
}

bool Stage::has_match_conditions() const {
    return std::ranges::any_of(conditions_, [](const Condition &condition) { return condition.test == Test::Match; });
}

void Stage::apply(const Condition &condition) {
    const Vector &vector = condition.operand->vector();
    if (vector.all_present && condition.test != Test::Match) {
        if (condition.test == Test::Filter)
            narrow([&](uint32 position) { return vector.integers[position] != 0; });
        return;
    }

    // Decided before the selection changes, since evaluating a row goes by it.
    Array<bool> keeps;
    std::fill_n(keeps.begin(), count_, false);
    for (uint32 position = 0; position < count_; ++position) {
        if (condition.test != Test::Filter && is_filler(ids_[position])) {
            keeps[position] = true;
        } else if (!vector.is_unusual(position)) {
            keeps[position] = condition.test == Test::Evaluate || vector.is_true(position);
        } else if (is_eager_ || position == 0) {
            keeps[position] = condition.operand->is_true(position) || condition.test == Test::Evaluate;
        } else {
            next_id_ = ids_[position];
            break;
        }
    }
    narrow([&](uint32 position) { return keeps[position]; });
}

bool Stage::next() {
    do {
        CHECK_FOR_INTERRUPTS();
        if (next_id_ == batch_rows_) {
            next_id_ = 0;
            if ((batch_rows_ = fill()) == 0)
                return false;
        }
        const uint32 first_id = next_id_;
        const uint32 end_id = next_id_ = std::min(first_id + stride_, batch_rows_);
        select(first_id, end_id);

        bool is_matching = has_match_conditions();
        for (auto condition = conditions_.begin(); count_ > 0; apply(*condition++)) {
            if (is_matching && (condition == conditions_.end() || condition->test == Test::Filter)) {
                drop_needless_fillers();
                is_matching = false;
            }
            if (condition == conditions_.end() || count_ == 0)
                break;
        }
        rows_removed_ += next_id_ - first_id - count_;
        // What a condition has put off is computed again, so it must not be much.
        stride_ = std::min(2 * (next_id_ < end_id ? next_id_ - first_id : stride_), max_rows);
    } while (count_ == 0);
    return true;
}

// A segment may be skipped only if reading it would give neither a row nor an error.
Outlook Stage::outlook() const {
    if (const Outlook before = parent_ != nullptr ? parent_->outlook() : Outlook::NoErrors; before != Outlook::NoErrors)
        return before;
    if (may_raise_in_segment())
        return Outlook::Unknown;
    for (const Condition &condition : conditions_) {
        const Outlook outlook = condition.operand->outlook();
        if (outlook == Outlook::Unknown || (outlook == Outlook::NoRows && condition.test == Test::Filter))
            return outlook;
    }
    return Outlook::NoErrors;
}

} // namespace jsonlake::scan
