// A scan is a chain of stages: one row for the scan itself, then the documents, then the items of each array that is
// turned into rows. An expression belongs to the first stage at which all that it reads is known.
//
// A stage holds a batch of rows, numbered by id. Conditions narrow it to a selection, whose rows are numbered by
// position. Vectors have one value for each position.
#pragma once

#include "scan/vector.hpp"
#include "segment/reader.hpp"

#include <vector>

namespace jsonlake::scan {

class Operand;

// The segment that the current documents are in. Null for inline documents.
struct CurrentSegment {
    segment::Segment *segment = nullptr;
    uint64 serial = 0;
};

// What a segment's directory says of a condition, or of a stage's rows.
enum class Outlook : uint8_t { NoRows, NoErrors, Unknown };

class Stage {
public:
    enum class Test : uint8_t {
        Evaluate, // for the errors that a column may raise, whether or not the query uses it
        Match,    // the ON clause of an outer join
        Filter,
    };

    Stage(Stage *parent, const CurrentSegment &current)
        : parent_(parent), current_(current), depth_(parent != nullptr ? parent->depth_ + 1 : 0) {}
    virtual ~Stage() = default;

    // In the order of Test.
    void add_condition(Operand &operand, Test test) { conditions_.push_back({&operand, test}); }

    // If not, nothing that may raise an error is evaluated for a row until all rows before it have been taken.
    void set_eager(bool eager) { is_eager_ = eager; }

    // Selects the next rows that pass the conditions, or returns false at the end.
    bool next();
    virtual void restart();

    // Keeps the rows at the positions for which `keep` holds.
    template <class Keep>
    void narrow(const Keep &keep) {
        uint32 kept = 0;
        for (uint32 position = 0, count = count_; position < count; ++position) {
            const bool keeps = keep(position);
            ids_[kept] = ids_[position];
            kept += keeps ? 1 : 0;
        }
        if (std::exchange(count_, kept) != kept) {
            selects_all_ = false;
            ++version_;
        }
    }

    uint32 count() const { return count_; }
    uint32 id(uint32 position) const { return ids_[position]; }
    // Whether ids and positions are the same.
    bool selects_all() const { return selects_all_; }
    // Changes whenever the selection does.
    uint64 version() const { return version_; }

    Stage *parent() const { return parent_; }
    int depth() const { return depth_; }
    const CurrentSegment &current() const { return current_; }

    uint32 parent_position(uint32 position) const { return parents_[ids_[position]]; }
    uint32 position_in(const Stage &ancestor, uint32 position) const {
        for (const Stage *stage = this; stage != &ancestor; stage = stage->parent_)
            position = stage->parent_position(position);
        return position;
    }

    // Of this stage and those before it.
    Outlook outlook() const;

    uint64 rows_removed() const { return rows_removed_; }

protected:
    // Returns the number of rows in the next batch, or 0 at the end.
    virtual uint32 fill() = 0;
    virtual bool may_raise_in_segment() const { return false; }

    // For outer joins with an ON clause. A filler follows each parent's items, and stays only if none of them matches.
    virtual bool is_filler(uint32 /*id*/) const { return false; }
    virtual void drop_needless_fillers() {}
    bool has_match_conditions() const;

    void select(uint32 first_id, uint32 end_id);

    Array<uint32> parents_{}; // by id: a position in the parent stage

private:
    struct Condition {
        Operand *operand;
        Test test;
    };

    void apply(const Condition &condition);

    Stage *parent_;
    const CurrentSegment &current_;
    int depth_;
    std::vector<Condition> conditions_;
    bool is_eager_ = true;

    uint32 batch_rows_ = 0;
    uint32 next_id_ = 0; // the first that the selection has not covered
    uint32 stride_ = max_rows;
    Array<uint32> ids_;
    uint32 count_ = 0;
    bool selects_all_ = false;
    uint64 version_ = 1;
    uint64 rows_removed_ = 0;
};

// The stage of constants and parameters.
class OnceStage final : public Stage {
public:
    explicit OnceStage(const CurrentSegment &current) : Stage(nullptr, current) { select(0, 1); }
    void restart() override { select(0, 1); }

private:
    uint32 fill() override { return 0; }
};

} // namespace jsonlake::scan
