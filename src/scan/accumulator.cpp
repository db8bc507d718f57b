#include "scan/accumulator.hpp"

#include "pg/list.hpp"
#include "scan/exact_sum.hpp"
#include "scan/syntax.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "libpq/pqformat.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/numeric.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
}

namespace jsonlake::scan {
namespace {

using json::Decimal;

struct Definition {
    Oid transition;
    Oid serialization;
    Oid combination;
    const char *initial_state;
};

Definition look_up(const Aggref *aggregate) {
    HeapTuple row = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate->aggfnoid));
    if (!HeapTupleIsValid(row))
        elog(ERROR, "cache lookup failed for aggregate %u", aggregate->aggfnoid);
    const auto *form = reinterpret_cast<Form_pg_aggregate>(GETSTRUCT(row));
    bool is_null = false;
    const Datum initial = SysCacheGetAttr(AGGFNOID, row, Anum_pg_aggregate_agginitval, &is_null);
    const Definition definition{form->aggtransfn, form->aggserialfn, form->aggcombinefn,
                                is_null ? nullptr : TextDatumGetCString(initial)};
    ReleaseSysCache(row);
    return definition;
}

template <class State>
class Accumulating : public Accumulator {
public:
    void reset(MemoryContext context) override {
        context_ = context;
        states_ = {};
    }
    void grow(uint32 count) override {
        while (states_.size() < count)
            states_.push_back(State{});
    }
    size_t memory_bytes() const override { return states_.capacity() * sizeof(State); }

protected:
    MemoryContext context_ = nullptr;
    json::Buffer<State> states_;
};

// Calls the first for each wanted row that the vector has, and the second for any other that is not null.
template <class OnPresent, class OnDatum>
void for_each_value(Operand &argument, Rows rows, const OnPresent &on_present, const OnDatum &on_datum) {
    const Vector &vector = argument.vector();
    if (vector.all_present && rows.wanted == nullptr) {
        for (uint32 position = 0; position < rows.count; ++position)
            on_present(vector, position);
        return;
    }
    for (uint32 position = 0; position < rows.count; ++position) {
        if (!rows.has(position) || vector.statuses[position] == status::null)
            continue;
        if (!vector.is_unusual(position))
            on_present(vector, position);
        else if (const NullableDatum value = argument.value(position); !value.isnull)
            on_datum(value.value, position);
    }
}

template <class OnDatum>
void for_each_datum(Operand &argument, Rows rows, json::Bytes &scratch, const OnDatum &on_datum) {
    for_each_value(
        argument, rows,
        [&](const Vector &vector, uint32 position) { on_datum(vector.datum(position, scratch), position); }, on_datum);
}

class Count final : public Accumulating<int64> {
public:
    explicit Count(Operand *argument) : argument_(argument) {}

    void add(Rows rows, const Array<uint32> &groups) override {
        int64 *const counts = states_.data();
        const auto count = [&](const auto & /*value*/, uint32 position) { ++counts[groups[position]]; };
        if (argument_ != nullptr)
            return for_each_value(*argument_, rows, count, count);
        if (states_.size() == 1 && rows.wanted == nullptr)
            counts[0] += rows.count;
        else
            for (uint32 position = 0; position < rows.count; ++position)
                counts[groups[position]] += rows.has(position) ? 1 : 0;
    }

    NullableDatum partial_state(uint32 group) override { return {Int64GetDatum(states_[group]), false}; }
    std::optional<double> approximation(uint32 group) override { return states_[group]; }

private:
    Operand *argument_;
};

// How core keeps the state of sum, avg, stddev and variance.
enum class SumLayout : uint8_t { Bigint, CountAndSumArray, Integers, Numerics };

std::optional<SumLayout> sum_layout(const Definition &definition) {
    static_assert(PG_VERSION_NUM < 190000,
                  "check that numeric.c still serializes its states as Sum::partial_state does");
    if (definition.transition == F_INT2_SUM || definition.transition == F_INT4_SUM)
        return SumLayout::Bigint;
    if (definition.transition == F_INT2_AVG_ACCUM || definition.transition == F_INT4_AVG_ACCUM)
        return SumLayout::CountAndSumArray;
    if (definition.serialization == F_INT8_AVG_SERIALIZE || definition.serialization == F_NUMERIC_POLY_SERIALIZE)
        return SumLayout::Integers;
    if (definition.serialization == F_NUMERIC_AVG_SERIALIZE || definition.serialization == F_NUMERIC_SERIALIZE)
        return SumLayout::Numerics;
    return std::nullopt;
}

struct SumState {
    ExactSum sum;
    int64 count = 0;
};

class Sum final : public Accumulating<SumState> {
public:
    Sum(Operand &argument, SumLayout layout, bool has_squares, bool is_average)
        : argument_(argument), layout_(layout), has_squares_(has_squares), is_average_(is_average) {}

    void reset(MemoryContext context) override {
        Accumulating::reset(context);
        squares_ = {};
        by_scale_.clear();
    }
    void grow(uint32 count) override {
        Accumulating::grow(count);
        while (has_squares_ && squares_.size() < count)
            squares_.push_back({});
    }
    size_t memory_bytes() const override {
        return Accumulating::memory_bytes() + squares_.capacity() * sizeof(ExactSum);
    }

    void add(Rows rows, const Array<uint32> &groups) override {
        const auto add_datum = [&](Datum value, uint32 position) {
            const Oid type = argument_.type();
            if (const auto number = type == NUMERICOID
                                        ? json::to_decimal(reinterpret_cast<char *>(DatumGetNumeric(value)))
                                        : Decimal{to_integer(type, value), 0})
                return add_number(groups[position], *number);
            ++states_[groups[position]].count;
            states_[groups[position]].sum.add_numeric(value, context_);
            if (has_squares_)
                squares_[groups[position]].add_numeric(DirectFunctionCall2(numeric_mul, value, value), context_);
        };
        if (const Vector &vector = argument_.vector();
            vector.all_present && rows.wanted == nullptr && !has_squares_ && states_.size() <= max_groups_by_scale)
            return add_by_scale(vector, rows.count, groups);
        for_each_value(
            argument_, rows,
            [&](const Vector &vector, uint32 position) { add_number(groups[position], vector.number(position)); },
            add_datum);
    }

    NullableDatum partial_state(uint32 group) override {
        const SumState &state = settled(group);
        if (layout_ == SumLayout::CountAndSumArray) {
            std::array values{Int64GetDatum(state.count), Int64GetDatum(state.sum.integer())};
            return {PointerGetDatum(
                        construct_array(values.data(), values.size(), INT8OID, sizeof(int64), true, TYPALIGN_DOUBLE)),
                    false};
        }
        if (state.count == 0 || layout_ == SumLayout::Bigint)
            return {Int64GetDatum(state.sum.integer()), state.count == 0};

        const Datum sum = state.sum.numeric();
        Numeric number = DatumGetNumeric(sum);
        const bool is_nan = numeric_is_nan(number);
        const bool is_infinite = numeric_is_inf(number);
        const bool is_finite = !is_nan && !is_infinite;
        const Datum zero = is_finite ? 0 : NumericGetDatum(int64_to_numeric(0));

        StringInfoData bytes;
        pq_begintypsend(&bytes);
        pq_sendint64(&bytes, state.count);
        const int scale = send_numeric(bytes, is_finite ? sum : zero);
        if (has_squares_)
            send_numeric(bytes, is_finite ? squares_[group].numeric() : zero);
        if (layout_ == SumLayout::Numerics) {
            const bool is_negative = is_infinite && DatumGetBool(DirectFunctionCall2(numeric_lt, sum, zero));
            pq_sendint32(&bytes, scale);
            // How many values have that scale, which only a moving window needs, and how many are not finite.
            for (const bool count : {true, is_nan, is_infinite && !is_negative, is_negative})
                pq_sendint64(&bytes, count ? 1 : 0);
        }
        return {PointerGetDatum(pq_endtypsend(&bytes)), false};
    }

    std::optional<double> approximation(uint32 group) override {
        const SumState &state = settled(group);
        const std::optional<double> sum = state.count > 0 ? state.sum.approximation() : std::nullopt;
        return sum && is_average_ ? *sum / static_cast<double>(state.count) : sum;
    }

private:
    struct Subtotal {
        int64 units;
        int64 count;
    };
    // Longer than needed, so that the groups' subtotals do not all fall into the same sets of the cache.
    using Subtotals = std::array<Subtotal, Decimal::max_scale + 1 + 4>;
    static constexpr size_t max_groups_by_scale = 64;

    // With few groups, each has a plain sum for each scale, which spares a wide multiplication for each row.
    void add_by_scale(const Vector &vector, uint32 count, const Array<uint32> &groups) {
        by_scale_.resize(states_.size());
        Subtotals *const subtotals = by_scale_.data();
        const uint8 scale_mask = vector.scale_mask();
        for (uint32 position = 0; position < count; ++position) {
            const int scale = vector.scales[position] & scale_mask;
            Subtotal &subtotal = subtotals[groups[position]][scale];
            int64 sum = 0;
            if (__builtin_add_overflow(subtotal.units, vector.integers[position], &sum)) [[unlikely]] {
                add_number(groups[position], {vector.integers[position], scale});
            } else {
                subtotal = {sum, subtotal.count + 1};
            }
        }
    }

    const SumState &settled(uint32 group) {
        SumState &state = states_[group];
        for (int scale = 0; group < by_scale_.size() && scale <= Decimal::max_scale; ++scale) {
            if (const Subtotal subtotal = std::exchange(by_scale_[group][scale], {}); subtotal.count > 0) {
                state.count += subtotal.count;
                state.sum.add(subtotal.units, scale, context_);
            }
        }
        return state;
    }

    void add_number(uint32 group, Decimal number) {
        SumState &state = states_[group];
        ++state.count;
        state.sum.add(number.units, number.scale, context_);
        if (has_squares_)
            squares_[group].add_wide(__int128{number.units} * number.units, 2 * number.scale, context_);
    }

    // As numeric_send, but with wider fields in the header. Returns the scale.
    static int send_numeric(StringInfoData &bytes, Datum numeric) {
        const std::string_view sent = pg::varlena_bytes(DirectFunctionCall1(numeric_send, numeric));
        const auto field = [&](size_t index) { return pg_ntoh16(json::load<uint16>(&sent[index * sizeof(uint16)])); };
        for (const int value : {int{field(0)}, int{static_cast<int16>(field(1))}, int{field(2)}, int{field(3)}})
            pq_sendint32(&bytes, value);
        const std::string_view digits = sent.substr(4 * sizeof(uint16));
        pq_sendbytes(&bytes, digits.data(), static_cast<int>(digits.size()));
        return field(3);
    }

    Operand &argument_;
    SumLayout layout_;
    bool has_squares_;
    bool is_average_;
    json::Buffer<ExactSum> squares_;
    std::vector<Subtotals> by_scale_;
};

#if PG_VERSION_NUM >= 170000
struct IntervalState {
    Interval finite_sum{};
    int64 finite = 0;
    int64 positive_infinite = 0;
    int64 negative_infinite = 0;
};

// sum and avg of intervals, whose state is an ordinary value only before PostgreSQL 17.
class IntervalSum final : public Accumulating<IntervalState> {
public:
    explicit IntervalSum(Operand &argument) : argument_(argument) {}

    void add(Rows rows, const Array<uint32> &groups) override {
        for_each_datum(argument_, rows, scratch_, [&](Datum value, uint32 position) {
            IntervalState &state = states_[groups[position]];
            const Interval *interval = DatumGetIntervalP(value);
            if (INTERVAL_NOT_FINITE(interval)) {
                ++(INTERVAL_IS_NOEND(interval) ? state.positive_infinite : state.negative_infinite);
                return;
            }
            state.finite_sum =
                *DatumGetIntervalP(DirectFunctionCall2(interval_pl, IntervalPGetDatum(&state.finite_sum), value));
            ++state.finite;
        });
    }

    NullableDatum partial_state(uint32 group) override {
        static_assert(PG_VERSION_NUM < 190000, "check that interval_avg_serialize still writes these fields");
        const IntervalState &state = states_[group];
        StringInfoData bytes;
        pq_begintypsend(&bytes);
        pq_sendint64(&bytes, state.finite);
        pq_sendint64(&bytes, state.finite_sum.time);
        pq_sendint32(&bytes, state.finite_sum.day);
        pq_sendint32(&bytes, state.finite_sum.month);
        pq_sendint64(&bytes, state.positive_infinite);
        pq_sendint64(&bytes, state.negative_infinite);
        return {PointerGetDatum(pq_endtypsend(&bytes)), false};
    }

private:
    Operand &argument_;
    json::Bytes scratch_;
};
#endif

struct AnyState {
    NullableDatum value{0, true};
};

// Any other aggregate whose state is an ordinary value: calls its transition function for each row.
class Transition : public Accumulating<AnyState> {
public:
    explicit Transition(Operand &argument) : argument_(argument) {}

    void prepare(const Aggref *aggregate, const Definition &definition) {
        fmgr_info(definition.transition, &function_);
        collation_ = aggregate->inputcollid;
        get_typlenbyval(aggregate->aggtranstype, &length_, &is_by_value_);
        if (definition.initial_state != nullptr) {
            Oid input = InvalidOid;
            Oid parameter = InvalidOid;
            getTypeInputInfo(aggregate->aggtranstype, &input, &parameter);
            initial_ = {OidInputFunctionCall(input, const_cast<char *>(definition.initial_state), parameter, -1),
                        false};
        }
    }

    void add(Rows rows, const Array<uint32> &groups) override {
        for_each_datum(argument_, rows, scratch_,
                       [&](Datum value, uint32 position) { advance(groups[position], value); });
    }

    NullableDatum partial_state(uint32 group) override {
        return states_[group].value.isnull ? initial_ : states_[group].value;
    }

protected:
    void advance(uint32 group, Datum value) {
        NullableDatum &state = states_[group].value;
        const NullableDatum before = state.isnull ? initial_ : state;
        const Datum after = before.isnull ? value : FunctionCall2Coll(&function_, collation_, before.value, value);
        if (!state.isnull && after == state.value)
            return;
        MemoryContext caller_context = MemoryContextSwitchTo(context_);
        const Datum copy = datumCopy(after, is_by_value_, length_);
        MemoryContextSwitchTo(caller_context);
        if (!state.isnull && !is_by_value_)
            pfree(DatumGetPointer(state.value));
        state = {copy, false};
    }

    Operand &argument_;
    json::Bytes scratch_;

private:
    FmgrInfo function_{};
    Oid collation_ = InvalidOid;
    int16 length_ = 0;
    bool is_by_value_ = false;
    NullableDatum initial_{0, true};
};

// min and max of integers, dates, timestamps and numerics. Only unusual values meet the transition function.
class Extreme final : public Transition {
public:
    Extreme(Operand &argument, int direction) : Transition(argument), direction_(direction) {}

    void reset(MemoryContext context) override {
        Transition::reset(context);
        best_ = {};
    }
    void grow(uint32 count) override {
        Transition::grow(count);
        while (best_.size() < count)
            best_.push_back(none);
    }
    size_t memory_bytes() const override { return Transition::memory_bytes() + best_.capacity() * sizeof(Decimal); }

    void add(Rows rows, const Array<uint32> &groups) override {
        // Of equal numerics, the last one's scale is kept, as in core.
        const auto add_number = [&](const Vector &vector, uint32 position) {
            Decimal &best = best_[groups[position]];
            const Decimal number = vector.number(position);
            if (number.scale == best.scale ? (direction_ > 0 ? number.units > best.units : number.units < best.units)
                                           : best == none || json::compare(number, best) * direction_ >= 0)
                best = number;
        };
        for_each_value(argument_, rows, add_number, [&](Datum value, uint32 position) {
            hand_over(groups[position]);
            advance(groups[position], value);
        });
    }

    NullableDatum partial_state(uint32 group) override {
        hand_over(group);
        return Transition::partial_state(group);
    }

    std::optional<double> approximation(uint32 group) override {
        if (best_[group] == none || !states_[group].value.isnull)
            return std::nullopt;
        ExactSum best;
        best.add(best_[group].units, best_[group].scale, context_);
        return best.approximation();
    }

private:
    static constexpr Decimal none{0, -1};

    void hand_over(uint32 group) {
        const Decimal best = std::exchange(best_[group], none);
        if (best == none)
            return;
        if (argument_.type() != NUMERICOID)
            return advance(group, Int64GetDatum(best.units));
        scratch_.reserve(json::max_decimal_numeric_bytes);
        json::write_numeric(best, scratch_.data());
        advance(group, PointerGetDatum(scratch_.data()));
    }

    int direction_;
    json::Buffer<Decimal> best_;
};

} // namespace

bool can_accumulate(const Aggref *aggregate) {
    if (aggregate->aggkind != AGGKIND_NORMAL || aggregate->aggorder != NIL ||
        aggregate->aggfnoid >= FirstGenbkiObjectId)
        return false;
    // Kernels compute the argument for the rows that FILTER rejects too.
    if (aggregate->aggfilter != nullptr && chooses_fallible_constant(pg::as_node(aggregate->args)))
        return false;
    if (aggregate->aggfnoid == F_COUNT_ANY || aggregate->aggfnoid == F_COUNT_)
        return true;
    const Definition definition = look_up(aggregate);
    if (aggregate->aggdistinct != NIL || list_length(aggregate->args) != 1 || !OidIsValid(definition.combination))
        return false;
#if PG_VERSION_NUM >= 170000
    if (definition.serialization == F_INTERVAL_AVG_SERIALIZE)
        return true;
#endif
    // The transition function is called as a plain function, with no expression that says what its types are.
    const Oid type = exprType(pg::as_node(linitial_node(TargetEntry, aggregate->args)->expr));
    return sum_layout(definition) || (aggregate->aggtranstype != INTERNALOID && func_strict(definition.transition) &&
                                      get_typtype(type) == TYPTYPE_BASE && !type_is_array(type));
}

bool can_approximate(const Aggref *aggregate) {
    const std::string_view name = get_func_name(aggregate->aggfnoid);
    const Form form = form_of(aggregate->aggtype);
    return (form == Form::Integer || form == Form::Decimal) &&
           (name == "count" || name == "sum" || name == "avg" || name == "min" || name == "max");
}

Accumulator *make_accumulator(const Aggref *aggregate, Operand *argument) {
    if (aggregate->aggfnoid == F_COUNT_ANY || aggregate->aggfnoid == F_COUNT_)
        return make<Count>(argument);
    const Definition definition = look_up(aggregate);
    const std::string_view name = get_func_name(aggregate->aggfnoid);
    if (const std::optional<SumLayout> layout = sum_layout(definition))
        return make<Sum>(*argument, *layout,
                         definition.serialization == F_NUMERIC_SERIALIZE ||
                             definition.serialization == F_NUMERIC_POLY_SERIALIZE,
                         name == "avg");
#if PG_VERSION_NUM >= 170000
    if (definition.serialization == F_INTERVAL_AVG_SERIALIZE)
        return make<IntervalSum>(*argument);
#endif

    const Form form = form_of(argument->type());
    const bool is_extreme = (name == "min" || name == "max") && (form == Form::Integer || form == Form::Decimal);
    Transition *accumulator =
        is_extreme ? make<Extreme>(*argument, name == "max" ? 1 : -1) : make<Transition>(*argument);
    accumulator->prepare(aggregate, definition);
    return accumulator;
}

} // namespace jsonlake::scan
