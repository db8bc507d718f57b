#include "pg/list.hpp"
#include "scan/producer.hpp"

extern "C" {
#include "access/stratnum.h"
#include "executor/tuptable.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/sortsupport.h"
#include "utils/typcache.h"
}

namespace jsonlake::scan {
namespace {

// Keeps the best keys so far in a heap, and drops the rows that are worse than all of them.
class TopFilter {
public:
    TopFilter(Operand &key, Operand &limit, Operand *offset)
        : key_(key), limit_(limit), offset_(offset), bound_(form_of(key.type())) {}

    void prepare(const TopRows &top) {
        context_ = AllocSetContextCreate(CurrentMemoryContext, "jsonlake top rows", ALLOCSET_DEFAULT_SIZES);
        order_.ssup_cxt = CurrentMemoryContext;
        order_.ssup_collation = exprCollation(top.key);
        order_.ssup_nulls_first = top.nulls_first;
        PrepareSortSupportFromOrderingOp(top.ordering_operator, &order_);
        get_typlenbyval(key_.type(), &length_, &is_by_value_);

        const TypeCacheEntry *type = lookup_type_cache(key_.type(), TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
        compares_numbers_ = (bound_.form == Form::Integer || bound_.form == Form::Decimal) &&
                            (top.ordering_operator == type->lt_opr || top.ordering_operator == type->gt_opr);
    }

    void begin() {
        MemoryContextReset(context_);
        best_.clear();
        constexpr int64 max_kept = 100'000;
        const NullableDatum limit = limit_.value(0);
        const NullableDatum offset = offset_ != nullptr ? offset_->value(0) : NullableDatum{0, true};
        const int64 count = limit.isnull ? 0 : DatumGetInt64(limit.value);
        const int64 skipped = offset.isnull ? 0 : DatumGetInt64(offset.value);
        wanted_ = count > 0 && count <= max_kept && skipped >= 0 && skipped <= max_kept ? count + skipped : 0;
    }

    void apply(Stage &stage) {
        if (wanted_ == 0 || MemoryContextMemAllocated(context_, false) > static_cast<Size>(work_mem) * 1024)
            return;
        const Vector &keys = key_.vector();
        Array<bool> keeps;
        for (uint32 position = 0; position < keys.count; ++position)
            keeps[position] = !is_surely_worse(keys, position) && offer(key_.value(position));
        // Those that came early in the batch may have been overtaken.
        stage.narrow([&](uint32 position) { return keeps[position] && !is_surely_worse(keys, position); });
    }

private:
    int compare(NullableDatum a, NullableDatum b) {
        return ApplySortComparator(a.value, a.isnull, b.value, b.isnull, &order_);
    }

    bool is_surely_worse(const Vector &keys, uint32 position) const {
        if (!has_bound_ || best_.size() < wanted_ || keys.statuses[position] != status::present)
            return false;
        const int order = json::compare(keys.number(position), bound_.number(0));
        return order_.ssup_reverse ? order < 0 : order > 0;
    }

    // Returns whether the key is among the best, or ties with the last of them.
    bool offer(NullableDatum key) {
        const auto is_better = [this](NullableDatum a, NullableDatum b) { return compare(a, b) < 0; };
        if (best_.size() == wanted_) {
            if (const int order = compare(key, best_.front()); order >= 0)
                return order == 0;
            std::ranges::pop_heap(best_, is_better);
            if (!is_by_value_ && !best_.back().isnull)
                pfree(DatumGetPointer(best_.back().value));
            best_.pop_back();
        }
        MemoryContext caller_context = MemoryContextSwitchTo(context_);
        best_.push_back({key.isnull ? 0 : datumCopy(key.value, is_by_value_, length_), key.isnull});
        MemoryContextSwitchTo(caller_context);
        std::ranges::push_heap(best_, is_better);

        if (compares_numbers_) {
            bound_.begin(1);
            bound_.set_datum(0, key_.type(), best_.front());
            has_bound_ = bound_.all_present;
        }
        return true;
    }

    Operand &key_;
    Operand &limit_;
    Operand *offset_;
    MemoryContext context_ = nullptr;
    SortSupportData order_{};
    int16 length_ = 0;
    bool is_by_value_ = false;
    size_t wanted_ = 0;
    std::vector<NullableDatum> best_; // the worst is first

    bool compares_numbers_ = false;
    bool has_bound_ = false;
    Vector bound_;
};

class RowProducer final : public Producer {
public:
    RowProducer(Stage &stage, TopFilter *top) : stage_(stage), top_(top), by_depth_(stage.depth() + 1) {}

    void add_output(Expression &expression) {
        by_depth_[expression.stage().depth()].outputs.push_back({&expression, columns_++});
    }

    void begin() override {
        position_ = count_ = 0;
        if (top_ != nullptr)
            top_->begin();
    }

    bool next(TupleTableSlot *slot) override {
        while (position_ == count_) {
            if (!stage_.next())
                return false;
            if (top_ != nullptr)
                top_->apply(stage_);
            position_ = 0;
            count_ = stage_.count();
            for (Depth &depth : by_depth_)
                depth.position = UINT32_MAX;
        }

        // The slot still has the values of earlier stages from the row before, unless a parent has materialized it.
        const bool keeps_values = !TTS_SHOULDFREE(slot) && !TTS_EMPTY(slot);
        ExecClearTuple(slot);
        uint32 position = position_++;
        for (const Stage *stage = &stage_; stage != nullptr; stage = stage->parent()) {
            Depth &depth = by_depth_[stage->depth()];
            if (std::exchange(depth.position, position) == position && keeps_values)
                break;
            for (const Output &output : depth.outputs) {
                const NullableDatum value = output.expression->value(position);
                slot->tts_values[output.column] = value.value;
                slot->tts_isnull[output.column] = value.isnull;
            }
            position = stage->parent_position(position);
        }
        ExecStoreVirtualTuple(slot);
        return true;
    }

private:
    struct Output {
        Expression *expression;
        int column;
    };

    struct Depth {
        std::vector<Output> outputs;
        uint32 position = UINT32_MAX;
    };

    Stage &stage_;
    TopFilter *top_;
    std::vector<Depth> by_depth_;
    int columns_ = 0;
    uint32 position_ = 0;
    uint32 count_ = 0;
};

} // namespace

Producer *make_row_producer(Pipeline &pipeline, const List *outputs, const std::optional<TopRows> &top) {
    Compiler &compiler = pipeline.compiler();
    Stage &stage = pipeline.last();
    TopFilter *filter = nullptr;
    if (top) {
        Operand *offset = top->offset != nullptr ? compiler.constant(top->offset) : nullptr;
        filter = make<TopFilter>(compiler.vector_operand(top->key, stage), *compiler.constant(top->limit), offset);
        filter->prepare(*top);
    }
    auto *producer = make<RowProducer>(stage, filter);
    for (Node *output : pg::each<Node>(outputs))
        producer->add_output(compiler.operand(output, stage).expression());
    return producer;
}

} // namespace jsonlake::scan
