#include "scan/top.hpp"

#include "pg/list.hpp"

#include <cmath>

extern "C" {
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/sortsupport.h"
#include "utils/typcache.h"
}

namespace jsonlake::scan {
namespace {

std::optional<TopRows> find_limit(PlannerInfo *root) {
    const Query *query = root->parse;
    if (query->sortClause == NIL || query->limitCount == nullptr || query->groupingSets != NIL || root->hasHavingQual ||
        query->hasWindowFuncs || query->distinctClause != NIL || query->hasTargetSRFs ||
        contain_volatile_functions(pg::as_node(root->processed_tlist)))
        return std::nullopt;
    auto *first = linitial_node(SortGroupClause, query->sortClause);
    Node *key = get_sortgroupclause_expr(first, root->processed_tlist);
    if (varies_by_itself(pg::as_node(list_make3(key, query->limitCount, query->limitOffset))))
        return std::nullopt;
    return TopRows{key, first->sortop, first->nulls_first, query->limitCount, query->limitOffset};
}

// Keeps the best keys so far in a heap, and drops the rows that are worse than all of them.
class HeapFilter final : public TopFilter {
public:
    HeapFilter(Operand &key, TopCount count) : key_(key), count_(count), bound_(form_of(key.type())) {}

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

    void begin() override {
        MemoryContextReset(context_);
        best_.clear();
        wanted_ = count_.wanted();
    }

    void apply(Stage &stage) override {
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
    TopCount count_;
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

} // namespace

std::optional<TopRows> find_top_rows(PlannerInfo *root, const Path &scan) {
    const std::optional<TopRows> top = find_limit(root);
    if (!top || root->parse->hasAggs || root->parse->groupClause != NIL ||
        !bms_is_subset(root->all_baserels, scan.parent->relids))
        return std::nullopt;
    // The scan may run in a worker, where the limit itself never does.
    Node *parts = pg::as_node(list_make3(top->key, top->limit, top->offset));
    return !scan.parallel_safe || is_parallel_safe(root, parts) ? top : std::nullopt;
}

std::optional<TopRows> find_top_groups(PlannerInfo *root) {
    std::optional<TopRows> top = find_limit(root);
    if (!top || !IsA(top->key, Aggref) || !can_approximate(castNode(Aggref, top->key)))
        return std::nullopt;
    const TypeCacheEntry *type = lookup_type_cache(exprType(top->key), TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
    top->is_descending = top->ordering_operator == type->gt_opr;
    top->aggregate = castNode(Aggref, std::exchange(top->key, nullptr))->aggno;
    return top->is_descending || top->ordering_operator == type->lt_opr ? top : std::nullopt;
}

size_t TopCount::wanted() const {
    constexpr int64 max_kept = 100'000;
    const NullableDatum limit = limit_->value(0);
    const NullableDatum offset = offset_ != nullptr ? offset_->value(0) : NullableDatum{0, true};
    const int64 count = limit.isnull ? 0 : DatumGetInt64(limit.value);
    const int64 skipped = offset.isnull ? 0 : DatumGetInt64(offset.value);
    return count > 0 && count <= max_kept && skipped >= 0 && skipped <= max_kept ? count + skipped : 0;
}

TopFilter *TopFilter::make(Compiler &compiler, Stage &stage, const TopRows &top) {
    auto *filter = scan::make<HeapFilter>(compiler.vector_operand(top.key, stage), TopCount(compiler, top));
    filter->prepare(top);
    return filter;
}

void keep_top_groups(json::Buffer<uint32> &groups, size_t wanted, Accumulator &key, bool is_descending) {
    // Lower is better. A group whose value is unknown stays, and is not counted on to come before any other.
    const std::span<double> ranks = pg::allocate_array<double>(groups.size());
    const std::span<double> known = pg::allocate_array<double>(groups.size());
    size_t known_count = 0;
    for (size_t i = 0; i < groups.size(); ++i) {
        const std::optional<double> value = key.approximation(groups[i]);
        ranks[i] = value ? known[known_count++] = (is_descending ? -*value : *value) : -HUGE_VAL;
    }
    if (known_count < wanted)
        return;
    std::nth_element(known.data(), &known[wanted - 1], known.data() + known_count);

    constexpr double tolerance = 1e-9;
    const double bound = known[wanted - 1] + tolerance * std::max(std::abs(known[wanted - 1]), 1.0);
    size_t kept = 0;
    for (size_t i = 0; i < groups.size(); ++i)
        if (ranks[i] <= bound)
            groups[kept++] = groups[i];
    groups.resize(kept);
}

} // namespace jsonlake::scan
