// count(DISTINCT). Partial counts add up only if no value is counted twice, so one process must see all rows.
#pragma once

#include "pg/sort.hpp"
#include "scan/accumulator.hpp"

namespace jsonlake::scan {

// Counts in memory while everything fits, and while equal values and keys have equal bytes. Otherwise its partial
// states are zeros, the pairs of group and value go through a sort, and next_sorted() has the counts at the end.
class DistinctCount final : public Accumulator {
public:
    // `columns` are the keys of the groups and then the value.
    DistinctCount(ValueNumbers &values, const Groups &groups, std::span<const pg::SortColumn> columns)
        : values_(values), groups_(groups), columns_(columns), home_(CurrentMemoryContext) {}

    void reset(MemoryContext context) override;
    void grow(uint32 count) override;
    void add(Rows rows, const Array<uint32> &groups) override;
    NullableDatum partial_state(uint32 group) override {
        return {Int64GetDatum(sort_ != nullptr ? 0 : counts_[group]), false};
    }
    std::optional<double> approximation(uint32 group) override { return counts_[group]; }
    size_t memory_bytes() const override;

    bool is_sorting() const { return sort_ != nullptr; }

    // Call this before the partial states are taken.
    void finish_groups(bool are_last);

    // The keys of the next distinct pair, which counts one. They last until the next call.
    bool next_sorted(std::span<NullableDatum> keys);

    void end();

private:
    // The first groups, which mostly are all, have a bit for each value. That is far smaller than a table of pairs.
    static constexpr uint32 groups_with_bits = 128;

    bool is_new(uint32 group, uint32 number);
    void begin_sort();
    void sort_pair(uint32 group, uint32 number, std::span<NullableDatum> row);

    ValueNumbers &values_;
    const Groups &groups_;
    std::span<const pg::SortColumn> columns_;
    MemoryContext home_;
    std::array<json::Buffer<uint64>, groups_with_bits> bits_;
    PairNumbers pairs_;
    json::Buffer<int64> counts_;

    Tuplesortstate *sort_ = nullptr;
    std::span<SortSupportData> orders_;
    TupleTableSlot *input_ = nullptr;
    std::array<TupleTableSlot *, 2> outputs_{}; // the current pair and the one before
};

} // namespace jsonlake::scan
