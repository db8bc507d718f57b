// The stage of the items that a path selects in each row of the stage before.
#pragma once

#include "scan/locator.hpp"
#include "scan/syntax.hpp"

namespace jsonlake::scan {

// One row path. A row of the stage has an item in one branch at most.
class Branch final : public Items {
public:
    // `level` is that of a json_table, and null for the other functions.
    Branch(Stage &of, Locator &place, Unnesting::Kind kind, json_table::Level *level);

    Locator &locator() { return locator_; }
    const Locator &place() const { return place_; }
    // What a path that is not simple reads of the place.
    const json::Path &leading_members() const { return leading_members_; }

    Array<uint32> ordinals; // by id

private:
    friend class UnnestStage;

    segment::Value other(uint32 id) override { return *others_[id]; } // NOLINT(bugprone-unchecked-optional-access)

    // Finds the items for a row of the place's stage. Returns the error to raise instead, if there is one.
    const char *open(uint32 position);
    const char *open_array(const segment::Value &array);
    const char *open_record(const std::optional<segment::Value> &object);
    void follow_row_path(const segment::Value &from);
    bool may_raise_in_segment();

    uint32 items_left() const { return end_ - next_; }
    void emit(uint32 id, uint32 count);

    Locator &place_;
    Unnesting::Kind kind_;
    json_table::Level *level_;
    Locator *array_ = nullptr; // the place whose elements are the items, if the path ends in [*]
    json::Path leading_members_;
    Locator locator_;
    std::vector<std::optional<segment::Value>> others_;

    // The items that are yet to be emitted: a range of the node's indexes, or else of `found_`.
    bool is_range_ = false;
    uint32 next_ = 0;
    uint32 end_ = 0;
    uint32 ordinal_ = 0;
    std::vector<segment::Value> found_;
    json::Bytes scratch_;
};

class UnnestStage final : public Stage {
public:
    // If `is_outer`, a row with no items gives one row of nulls.
    UnnestStage(Stage &parent, bool is_outer, MemoryContext context)
        : Stage(&parent, parent.current()), is_outer_(is_outer), context_(context) {}

    Branch &add_branch(Locator &place, Unnesting::Kind kind, json_table::Level *level) {
        return branches_.emplace_back(*this, place, kind, level);
    }

    // For a sample, which takes a value that is no array for an empty one.
    void ignore_errors() { ignores_errors_ = true; }

    void restart() override;

private:
    uint32 fill() override;
    bool advance(uint32 &count);
    void add_rows(uint32 id, uint32 count, Branch *branch);
    bool may_raise_in_segment() const override;
    bool is_filler(uint32 id) const override { return fillers_[id]; }
    void drop_needless_fillers() override;

    bool is_outer_;
    bool ignores_errors_ = false;
    MemoryContext context_;
    MemoryContext items_context_ = nullptr;
    mutable std::list<Branch> branches_;

    bool has_parents_ = false;
    uint32 parent_position_ = 0;
    std::list<Branch>::iterator branch_;
    bool is_open_ = false;
    bool parent_has_rows_ = false;
    Array<bool> fillers_;        // by id
    Array<bool> parent_matched_; // by position in the parent
};

} // namespace jsonlake::scan
