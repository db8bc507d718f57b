#include "scan/distinct_count.hpp"

extern "C" {
#include "executor/executor.h"
}

namespace jsonlake::scan {

void DistinctCount::reset(MemoryContext context) {
    values_.reset(context);
    pairs_.clear();
    bits_ = {};
    counts_ = {};
}

void DistinctCount::grow(uint32 count) {
    while (counts_.size() < count)
        counts_.push_back(0);
}

size_t DistinctCount::memory_bytes() const {
    size_t words = 0;
    for (const json::Buffer<uint64> &bits : bits_)
        words += bits.capacity();
    return words * sizeof(uint64) + values_.memory_bytes() + pairs_.memory_bytes() + counts_.capacity() * sizeof(int64);
}

bool DistinctCount::is_new(uint32 group, uint32 number) {
    if (const uint32 next = pairs_.size(); group >= groups_with_bits)
        return pairs_.number(group, number) == next;
    json::Buffer<uint64> &bits = bits_[group];
    while (bits.size() <= number / 64)
        bits.push_back(0);
    const uint64 bit = uint64{1} << number % 64;
    return (std::exchange(bits[number / 64], bits[number / 64] | bit) & bit) == 0;
}

void DistinctCount::add(Rows rows, const Array<uint32> &groups) {
    Array<uint32> numbers;
    values_.number(rows, numbers);
    for (uint32 position = 0; position < rows.count; ++position) {
        const bool is_first = is_new(groups[position], numbers[position]);
        counts_[groups[position]] += is_first & (numbers[position] != ValueNumbers::null_number);
    }
}

void DistinctCount::sort_pair(uint32 group, uint32 number, std::span<NullableDatum> row) {
    if (number == ValueNumbers::null_number)
        return;
    CHECK_FOR_INTERRUPTS();
    groups_.get_keys(group, row);
    row.back() = values_.value(number);
    ExecClearTuple(input_);
    for (size_t i = 0; i < row.size(); ++i) {
        input_->tts_values[i] = row[i].value;
        input_->tts_isnull[i] = row[i].isnull;
    }
    tuplesort_puttupleslot(sort_, ExecStoreVirtualTuple(input_));
}

void DistinctCount::begin_sort() {
    MemoryContext caller_context = MemoryContextSwitchTo(home_);
    const int count = static_cast<int>(columns_.size());
    const pg::Sort sort = pg::begin_sort(columns_, count, work_mem);
    orders_ = pg::allocate_array<SortSupportData>(count);
    for (int i = 0; i < count; ++i) {
        orders_[i].ssup_collation = columns_[i].collation;
        orders_[i].ssup_cxt = home_;
        PrepareSortSupportFromOrderingOp(sort.operators[i], &orders_[i]);
    }
    input_ = MakeSingleTupleTableSlot(sort.descriptor, &TTSOpsVirtual);
    for (TupleTableSlot *&output : outputs_)
        output = MakeSingleTupleTableSlot(sort.descriptor, &TTSOpsMinimalTuple);
    sort_ = sort.state;
    MemoryContextSwitchTo(caller_context);
}

void DistinctCount::finish_groups(bool are_last) {
    const pg::SortColumn &value = columns_.back();
    const auto is_bytewise = [](const pg::SortColumn &column) {
        return equals_bytewise(column.type, column.collation);
    };
    const bool is_exact = (value.type == NUMERICOID || is_bytewise(value)) &&
                          std::ranges::all_of(columns_.first(columns_.size() - 1), is_bytewise);
    if (sort_ == nullptr && are_last && is_exact)
        return;
    if (sort_ == nullptr)
        begin_sort();

    const std::span<NullableDatum> row = pg::allocate_array<NullableDatum>(columns_.size());
    for (uint32 group = 0; group < groups_with_bits; ++group)
        for (uint32 word = 0; word < bits_[group].size(); ++word)
            for (uint64 bits = bits_[group][word]; bits != 0; bits &= bits - 1)
                sort_pair(group, word * 64 + std::countr_zero(bits), row);
    for (uint32 pair = 0; pair < pairs_.size(); ++pair)
        sort_pair(pairs_[pair][0], pairs_[pair][1], row);
    if (are_last)
        tuplesort_performsort(sort_);
}

bool DistinctCount::next_sorted(std::span<NullableDatum> keys) {
    auto &[current, previous] = outputs_;
    for (bool is_repeat = sort_ != nullptr; is_repeat;) {
        CHECK_FOR_INTERRUPTS();
        std::swap(current, previous);
        MemoryContext caller_context = MemoryContextSwitchTo(home_);
        const bool found = tuplesort_gettupleslot(sort_, true, true, current, nullptr);
        MemoryContextSwitchTo(caller_context);
        if (!found) {
            end();
            break;
        }
        slot_getallattrs(current);
        is_repeat = !TTS_EMPTY(previous);
        for (size_t i = 0; is_repeat && i < orders_.size(); ++i)
            is_repeat = ApplySortComparator(current->tts_values[i], current->tts_isnull[i], previous->tts_values[i],
                                            previous->tts_isnull[i], &orders_[i]) == 0;
    }
    for (size_t i = 0; sort_ != nullptr && i < keys.size(); ++i)
        keys[i] = {current->tts_values[i], current->tts_isnull[i]};
    return sort_ != nullptr;
}

void DistinctCount::end() {
    if (sort_ == nullptr)
        return;
    for (TupleTableSlot *slot : {input_, outputs_[0], outputs_[1]})
        ExecDropSingleTupleTableSlot(slot);
    tuplesort_end(std::exchange(sort_, nullptr));
}

} // namespace jsonlake::scan
