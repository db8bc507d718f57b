#include "pg/list.hpp"
#include "scan/distinct_count.hpp"
#include "scan/producer.hpp"

extern "C" {
#include "executor/nodeHash.h"
#include "nodes/nodeFuncs.h"
}

namespace jsonlake::scan {
namespace {

// When its groups outgrow work_mem, it hands them on and starts afresh. The final aggregate can spill to disk.
class GroupProducer final : public Producer {
public:
    explicit GroupProducer(Pipeline &pipeline) : compiler_(pipeline.compiler()), stage_(pipeline.last()) {}

    void prepare(const List *outputs, const std::optional<TopRows> &top) {
        group_context_ = AllocSetContextCreate(CurrentMemoryContext, "jsonlake groups", ALLOCSET_DEFAULT_SIZES);
        scratch_context_ = AllocSetContextCreate(CurrentMemoryContext, "jsonlake aggregation", ALLOCSET_DEFAULT_SIZES);
        int column = 0;
        for (Node *output : pg::each<Node>(outputs)) {
            if (!IsA(output, Aggref)) {
                groups_.add_key(numbers_for(output, false));
                key_columns_.push_back(column);
                key_types_.push_back({exprType(output), exprCollation(output)});
            }
            ++column;
        }
        keys_.resize(key_columns_.size());

        column = 0;
        for (Node *output : pg::each<Node>(outputs)) {
            if (IsA(output, Aggref))
                add_aggregate(castNode(Aggref, output), column);
            if (top && IsA(output, Aggref) && castNode(Aggref, output)->aggno == top->aggregate)
                top_ = Top{TopCount(compiler_, *top), aggregates_.back().accumulator, top->is_descending};
            ++column;
        }
    }

    void begin() override {
        end();
        is_exhausted_ = false;
        has_handed_on_ = false;
        next_group_ = group_count_ = 0;
        ready_groups_.clear();
    }

    bool next(TupleTableSlot *slot) override {
        ExecClearTuple(slot);
        MemoryContextReset(scratch_context_);
        MemoryContext caller_context = MemoryContextSwitchTo(scratch_context_);
        const bool found = next_group(slot) || next_sorted_value(slot);
        MemoryContextSwitchTo(caller_context);
        if (!found)
            return false;
        for (size_t i = 0; i < keys_.size(); ++i)
            store(slot, key_columns_[i], keys_[i]);
        ExecStoreVirtualTuple(slot);
        return true;
    }

    void end() override {
        for (const Aggregate &aggregate : aggregates_)
            if (aggregate.distinct != nullptr)
                aggregate.distinct->end();
    }

private:
    struct Aggregate {
        Accumulator *accumulator;
        DistinctCount *distinct; // the same object, if it is one
        Operand *filter;
        int column;
    };

    struct Top {
        TopCount count;
        Accumulator *key;
        bool is_descending;
    };

    static void store(TupleTableSlot *slot, int column, NullableDatum value) {
        slot->tts_values[column] = value.value;
        slot->tts_isnull[column] = value.isnull;
    }

    ValueNumbers &numbers_for(Node *node, bool ignores_scale) {
        Operand &operand = compiler_.vector_operand(node, stage_);
        Stage &own = operand.expression().stage();
        return *make<ValueNumbers>(operand, &own == &stage_ ? operand : compiler_.vector_operand(node, own),
                                   ignores_scale);
    }

    void add_aggregate(const Aggref *call, int column) {
        Node *argument = call->args != NIL ? pg::as_node(linitial_node(TargetEntry, call->args)->expr) : nullptr;
        Aggregate aggregate{.filter = call->aggfilter != nullptr
                                          ? &compiler_.vector_operand(pg::as_node(call->aggfilter), stage_)
                                          : nullptr,
                            .column = column};
        if (call->aggdistinct != NIL) {
            const std::span<pg::SortColumn> columns = pg::allocate_array<pg::SortColumn>(key_types_.size() + 1);
            *std::ranges::copy(key_types_, columns.begin()).out = {exprType(argument), exprCollation(argument)};
            aggregate.accumulator = aggregate.distinct =
                make<DistinctCount>(numbers_for(argument, exprType(argument) == NUMERICOID), groups_, columns);
        } else {
            aggregate.accumulator =
                make_accumulator(call, argument != nullptr ? &compiler_.vector_operand(argument, stage_) : nullptr);
        }
        aggregates_.push_back(aggregate);
    }

    void add_batch() {
        const uint32 count = stage_.count();
        const Array<uint32> &groups = groups_.assign(count);
        for (const Aggregate &aggregate : aggregates_) {
            Array<bool> wanted;
            if (aggregate.filter != nullptr) {
                const Vector &passes = aggregate.filter->vector();
                for (uint32 position = 0; position < count; ++position)
                    wanted[position] =
                        passes.is_unusual(position) ? aggregate.filter->is_true(position) : passes.is_true(position);
                // The argument may hold a constant that fails.
                if (std::count(wanted.begin(), wanted.begin() + count, true) == 0)
                    continue;
            }
            aggregate.accumulator->grow(groups_.size());
            aggregate.accumulator->add({count, aggregate.filter != nullptr ? wanted.data() : nullptr}, groups);
        }
    }

    // Tables double when they grow.
    bool is_full() const {
        size_t bytes = groups_.memory_bytes() + MemoryContextMemAllocated(group_context_, false);
        for (const Aggregate &aggregate : aggregates_)
            bytes += aggregate.accumulator->memory_bytes();
        return 2 * bytes > get_hash_memory_limit();
    }

    void fill_groups() {
        MemoryContextReset(group_context_);
        groups_.reset(group_context_);
        for (const Aggregate &aggregate : aggregates_)
            aggregate.accumulator->reset(group_context_);
        do {
            MemoryContextReset(scratch_context_);
            if (is_exhausted_ = !stage_.next(); !is_exhausted_)
                add_batch();
        } while (!is_exhausted_ && !is_full());

        next_group_ = 0;
        group_count_ = groups_.size();
        for (const Aggregate &aggregate : aggregates_) {
            // The one past the last stays empty.
            aggregate.accumulator->grow(group_count_ + 1);
            if (aggregate.distinct != nullptr)
                aggregate.distinct->finish_groups(is_exhausted_);
        }
        list_ready_groups();
    }

    void list_ready_groups() {
        ready_groups_.clear();
        for (uint32 group = 0; group < group_count_; ++group)
            if (groups_.has_rows(group))
                ready_groups_.push_back(group);

        const auto sorts = [](const Aggregate &each) {
            return each.distinct != nullptr && each.distinct->is_sorting();
        };
        const bool are_whole =
            !std::exchange(has_handed_on_, true) && is_exhausted_ && std::ranges::none_of(aggregates_, sorts);
        if (const size_t wanted = top_ && are_whole ? top_->count.wanted() : 0; wanted > 0)
            keep_top_groups(ready_groups_, wanted, *top_->key, top_->is_descending);
    }

    void store_states(TupleTableSlot *slot, uint32 group) {
        for (const Aggregate &aggregate : aggregates_)
            store(slot, aggregate.column, aggregate.accumulator->partial_state(group));
    }

    bool next_group(TupleTableSlot *slot) {
        while (next_group_ == ready_groups_.size()) {
            if (is_exhausted_)
                return false;
            fill_groups();
        }
        const uint32 group = ready_groups_[next_group_++];
        groups_.get_keys(group, keys_);
        store_states(slot, group);
        return true;
    }

    bool next_sorted_value(TupleTableSlot *slot) {
        for (const Aggregate &aggregate : aggregates_) {
            if (aggregate.distinct != nullptr && aggregate.distinct->next_sorted(keys_)) {
                store_states(slot, group_count_);
                store(slot, aggregate.column, {Int64GetDatum(1), false});
                return true;
            }
        }
        return false;
    }

    Compiler &compiler_;
    Stage &stage_;
    MemoryContext group_context_ = nullptr;
    MemoryContext scratch_context_ = nullptr;
    Groups groups_;
    std::vector<int> key_columns_;
    std::vector<pg::SortColumn> key_types_;
    std::vector<NullableDatum> keys_;
    std::vector<Aggregate> aggregates_;
    std::optional<Top> top_;

    bool is_exhausted_ = false;
    bool has_handed_on_ = false;
    json::Buffer<uint32> ready_groups_;
    uint32 next_group_ = 0; // among those
    uint32 group_count_ = 0;
};

} // namespace

Producer *make_group_producer(Pipeline &pipeline, const List *outputs, const std::optional<TopRows> &top) {
    auto *producer = make<GroupProducer>(pipeline);
    producer->prepare(outputs, top);
    return producer;
}

} // namespace jsonlake::scan
