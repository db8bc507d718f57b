// Comparisons, IN and LIKE, and what they can tell from a segment's bounds and Bloom filters.
#include "scan/compiler.hpp"
#include "scan/text_search.hpp"
#include "segment/hash.hpp"

extern "C" {
#include "mb/pg_wchar.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/pg_locale.h"
#include "utils/varlena.h"
}

namespace jsonlake::scan {
namespace {

using json::Decimal;

// The orderings for which a comparison is true.
struct Accepts {
    bool less;
    bool equal;
    bool greater;

    bool operator()(int order) const { return ((order < 0) & less) | ((order == 0) & equal) | ((order > 0) & greater); }
    bool is_equality() const { return less == greater; }
};

std::optional<Accepts> parse_comparison(std::string_view name) {
    if (name != "=" && name != "<>" && name != "<" && name != "<=" && name != ">" && name != ">=")
        return std::nullopt;
    return Accepts{name.front() == '<', name.back() == '=', name.find('>') != std::string_view::npos};
}

bool are_comparable(Oid a, Oid b) {
    return a == b || (max_integer(a) != 0 && max_integer(b) != 0) ||
           (form_of(a) == Form::Text && form_of(b) == Form::Text);
}

bool equals_bytewise(Oid collation) {
    return OidIsValid(collation) && get_collation_isdeterministic(collation);
}

bool orders_bytewise(Oid collation) {
#if PG_VERSION_NUM >= 180000
    return pg_newlocale_from_collation(collation)->collate_is_c;
#else
    return lc_collate_is_c(collation);
#endif
}

bool may_hold(const segment::DecimalColumn &numbers, Accepts accepts, Decimal bound) {
    const int lowest = json::compare(numbers.min(), bound);
    const int highest = json::compare(numbers.max(), bound);
    return (accepts.less && lowest < 0) || (accepts.equal && lowest <= 0 && highest >= 0) ||
           (accepts.greater && highest > 0);
}

class NumberComparison final : public Kernel {
public:
    NumberComparison(Kernel *a, Kernel *b, Accepts accepts)
        : Kernel(a->stage(), Form::Integer, {a, b}), accepts_(accepts) {}

    bool is_never_true() override {
        const std::optional<StoredValues> stored = inputs_[0]->stored_values();
        const Vector *bound = inputs_[1]->constant();
        return stored && bound != nullptr && !bound->is_unusual(0) &&
               (stored->numbers == nullptr || !may_hold(*stored->numbers, accepts_, bound->number(0)));
    }

private:
    // The units that pass at one scale, or for <> those that do not.
    struct Range {
        int64 low;
        int64 high;

        bool holds(int64 units) const { return (units >= low) & (units <= high); }
    };
    using Ranges = std::array<Range, Decimal::max_scale + 1>;

    bool is_inverted() const { return accepts_.less && accepts_.greater; }

    // Of a constant that is rounded both ways.
    Range range_between(__int128 floor, __int128 ceiling) const {
        const Accepts accepts = is_inverted() ? Accepts{false, true, false} : accepts_;
        const __int128 low = accepts.less ? INT64_MIN : accepts.equal ? ceiling : floor + 1;
        const __int128 high = accepts.greater ? INT64_MAX : accepts.equal ? floor : ceiling - 1;
        if (low > INT64_MAX || high < INT64_MIN)
            return {1, 0};
        return {static_cast<int64>(std::max<__int128>(low, INT64_MIN)),
                static_cast<int64>(std::min<__int128>(high, INT64_MAX))};
    }

    const Ranges &ranges_for(Decimal constant) {
        if (std::exchange(ranged_, constant) == constant)
            return ranges_;
        __int128 units = constant.units;
        for (int scale = constant.scale; scale <= Decimal::max_scale; ++scale) {
            ranges_[scale] = range_between(units, units);
            // Once beyond all of int64, it need grow no further.
            units *= units == static_cast<int64>(units) ? 10 : 1;
        }
        int64 floor = constant.units;
        int64 ceiling = constant.units;
        for (int scale = constant.scale - 1; scale >= 0; --scale) {
            floor = floor / 10 - (floor % 10 < 0);
            ceiling = ceiling / 10 + (ceiling % 10 > 0);
            ranges_[scale] = range_between(floor, ceiling);
        }
        return ranges_;
    }

    void compute() override {
        const Vector &a = inputs_[0]->evaluate();
        const Vector &b = inputs_[1]->evaluate();
        result_.begin_strict(a, b);
        const auto each_row = [&](const auto &passes) {
            for (uint32 row = 0, count = a.count; row < count; ++row)
                result_.integers[row] = passes(row);
        };
        const auto by_order = [&](const auto &order) {
            each_row([&, accepts = accepts_](uint32 row) { return accepts(order(row)); });
        };
        if (a.form != Form::Float && inputs_[1]->constant() != nullptr) {
            each_row([&a, scale_mask = a.scale_mask(), ranges = ranges_for(b.number(0)).data(),
                      inverts = is_inverted()](uint32 row) {
                return ranges[a.scales[row] & scale_mask].holds(a.integers[row]) != inverts;
            });
        } else if (a.form == Form::Integer) {
            by_order(
                [&](uint32 row) { return (a.integers[row] > b.integers[row]) - (a.integers[row] < b.integers[row]); });
        } else if (a.form == Form::Decimal) {
            by_order([&](uint32 row) { return json::compare(a.decimal(row), b.decimal(row)); });
        } else {
            by_order([&](uint32 row) { return float8_cmp_internal(a.real(row), b.real(row)); });
        }
    }

    Accepts accepts_;
    std::optional<Decimal> ranged_;
    Ranges ranges_{};
};

// A test of a text against something that is constant for the scan. It runs once for each dictionary entry.
class TextTest : public Kernel {
public:
    TextTest(Kernel *input, Operand &constant) : Kernel(input->stage(), Form::Integer, {input}), constant_(constant) {}

    bool is_free_of_errors() override { return prepare() != status::unusual && Kernel::is_free_of_errors(); }

    bool is_never_true() override {
        const std::optional<StoredValues> stored = inputs_[0]->stored_values();
        return stored && prepare() == status::present && (stored->strings == nullptr || !may_pass(*stored->strings));
    }

protected:
    // Returns false if the kernel cannot test against this value.
    virtual bool take(Datum constant) = 0;
    virtual bool passes(std::string_view text) = 0;
    virtual bool may_pass(segment::StringColumn &strings) = 0;

    // Of a vector that is not coded.
    virtual void test_all(const Vector &in) {
        for (uint32 row = 0; row < in.count; ++row)
            result_.integers[row] = in.statuses[row] == status::present && passes(in.texts[row]);
    }

private:
    uint8 prepare() {
        const uint64 scan = constant_.stage().version();
        if (std::exchange(scan_, scan) != scan) {
            const NullableDatum value = constant_.value(0);
            state_ = value.isnull ? status::null : take(value.value) ? status::present : status::unusual;
        }
        return state_;
    }

    void compute() override {
        const Vector &in = inputs_[0]->evaluate();
        result_.begin_strict(in, in);
        if (prepare() != status::present) {
            for (uint32 row = 0; row < in.count; ++row)
                result_.set(row, state_);
        } else if (in.is_coded()) {
            memo_.use(in.dictionary, -1);
            for (uint32 row = 0; row < in.count; ++row) {
                int8 &known = memo_[in.integers[row]];
                if (known < 0) [[unlikely]]
                    known = passes(in.text(row)) ? 1 : 0;
                result_.integers[row] = known != 0;
            }
        } else {
            test_all(in);
        }
    }

    Operand &constant_;
    uint64 scan_ = 0;
    uint8 state_ = status::unusual;
    DictionaryMemo<int8> memo_;
};

int compare_texts(std::string_view a, std::string_view b, Accepts accepts, Oid collation) {
    if (accepts.is_equality())
        return json::same_text(a, b) ? 0 : 1;
    return varstr_cmp(a.data(), static_cast<int>(a.size()), b.data(), static_cast<int>(b.size()), collation);
}

class TextComparison final : public TextTest {
public:
    TextComparison(Kernel *input, Operand &bound, Accepts accepts, Oid collation)
        : TextTest(input, bound), accepts_(accepts), collation_(collation) {}

private:
    bool take(Datum constant) override {
        bound_ = pg::varlena_bytes(constant);
        return true;
    }
    bool passes(std::string_view text) override { return accepts_(compare_texts(text, bound_, accepts_, collation_)); }

    bool may_pass(segment::StringColumn &strings) override {
        if (accepts_.is_equality())
            return !accepts_.equal || strings.may_contain(bound_);
        const std::string_view cut = std::string_view(bound_).substr(0, segment::max_bound_bytes);
        return !orders_bytewise(collation_) || (accepts_.less ? strings.min() <= cut : strings.max() >= cut);
    }

    Accepts accepts_;
    Oid collation_;
    std::string bound_;
};

class LikeTest final : public TextTest {
public:
    LikeTest(Kernel *input, Operand &pattern, bool is_negated) : TextTest(input, pattern), is_negated_(is_negated) {}

private:
    bool take(Datum constant) override {
        return (pattern_ = LikePattern::parse(pg::varlena_bytes(constant))).has_value();
    }

    // NOLINTBEGIN(bugprone-unchecked-optional-access): take() has succeeded
    bool passes(std::string_view text) override { return pattern_->matches(text) != is_negated_; }

    void test_all(const Vector &in) override {
        Array<bool> matches;
        pattern_->match_all({in.texts.get(), in.count}, matches.data());
        for (uint32 row = 0, count = in.count; row < count; ++row)
            result_.integers[row] = (in.statuses[row] == status::present) & (matches[row] != is_negated_);
    }

    bool may_pass(segment::StringColumn &strings) override {
        const std::string_view prefix = pattern_->prefix().substr(0, segment::max_bound_bytes);
        return is_negated_ || (strings.min().substr(0, prefix.size()) <= prefix && strings.max() >= prefix);
    }
    // NOLINTEND(bugprone-unchecked-optional-access)

    bool is_negated_;
    std::optional<LikePattern> pattern_;
};

// Calls `visit` for each element of an array, unless one is null.
template <class Visit>
bool for_each_element(Datum datum, const Visit &visit) {
    ArrayType *array = DatumGetArrayTypeP(datum);
    if (array_contains_nulls(array) || ARR_NDIM(array) == 0)
        return false;
    ArrayIterator elements = array_create_iterator(array, 0, nullptr);
    Datum element = 0;
    for (bool is_null = false; array_iterate(elements, &element, &is_null);)
        visit(element, ARR_ELEMTYPE(array));
    array_free_iterator(elements);
    return true;
}

class TextMembership final : public TextTest {
public:
    TextMembership(Kernel *input, Operand &array, bool is_negated) : TextTest(input, array), is_negated_(is_negated) {}

private:
    bool take(Datum array) override {
        members_.clear();
        texts_.clear();
        return for_each_element(array, [this](Datum element, Oid /*type*/) {
            const std::string_view text = pg::varlena_bytes(element);
            members_.emplace(texts_.emplace_back(text), true);
        });
    }
    bool passes(std::string_view text) override { return members_.contains(text) != is_negated_; }

    bool may_pass(segment::StringColumn &strings) override {
        constexpr size_t max_probes = 100;
        return is_negated_ || texts_.size() > max_probes ||
               std::ranges::any_of(texts_, [&](const std::string &text) { return strings.may_contain(text); });
    }

    bool is_negated_;
    std::list<std::string> texts_;
    segment::StringMap<bool> members_;
};

class NumberMembership final : public Kernel {
public:
    NumberMembership(Kernel *number, Operand &array, bool is_negated)
        : Kernel(number->stage(), Form::Integer, {number}), array_(array), is_negated_(is_negated) {}

    bool is_free_of_errors() override { return prepare() && Kernel::is_free_of_errors(); }

    bool is_never_true() override {
        const std::optional<StoredValues> stored = inputs_[0]->stored_values();
        const auto is_within = [&](Decimal member) { return may_hold(*stored->numbers, {false, true, false}, member); };
        return stored && !is_negated_ && prepare() &&
               (stored->numbers == nullptr || std::ranges::none_of(members_, is_within));
    }

private:
    static bool is_less(Decimal a, Decimal b) { return json::compare(a, b) < 0; }

    bool prepare() {
        const uint64 scan = array_.stage().version();
        if (std::exchange(scan_, scan) == scan)
            return is_usable_;
        members_.clear();
        const NullableDatum array = array_.value(0);
        is_usable_ = !array.isnull;
        const auto add = [this](Datum element, Oid type) {
            const auto number =
                type == NUMERICOID ? json::to_decimal(DatumGetPointer(element)) : Decimal{to_integer(type, element), 0};
            is_usable_ &= number.has_value();
            members_.push_back(number.value_or(Decimal{}));
        };
        const bool has_elements = is_usable_ && for_each_element(array.value, add);
        std::ranges::sort(members_, is_less);
        return is_usable_ &= has_elements;
    }

    void compute() override {
        const Vector &in = inputs_[0]->evaluate();
        result_.begin_strict(in, in);
        const bool is_usable = prepare();
        for (uint32 row = 0; row < in.count; ++row) {
            if (is_usable)
                result_.integers[row] = std::ranges::binary_search(members_, in.number(row), is_less) != is_negated_;
            else
                result_.set(row, status::unusual);
        }
    }

    Operand &array_;
    bool is_negated_;
    uint64 scan_ = 0;
    bool is_usable_ = false;
    std::vector<Decimal> members_;
};

// A date is compared with a timestamp as its midnight. Where that is out of range, the cast's kernel gives way.
Kernel *kernel_comparable_with(Oid other, Compiler &compiler, Node *node, Stage &stage) {
    const bool needs_cast = exprType(node) == DATEOID && (other == TIMESTAMPOID || other == TIMESTAMPTZOID);
    if (needs_cast)
        return calendar_kernel(
            compiler, {other == TIMESTAMPOID ? F_TIMESTAMP_DATE : Oid{F_TIMESTAMPTZ_DATE}, {}, list_make1(node), other},
            stage);
    const bool is_cast_to = other == DATEOID && (exprType(node) == TIMESTAMPOID || exprType(node) == TIMESTAMPTZOID);
    return is_cast_to || are_comparable(exprType(node), other) ? compiler.kernel(node, stage) : nullptr;
}

} // namespace

Kernel *comparison_kernel(Compiler &compiler, const Call &call, Stage &stage) {
    const bool is_like = call.function == F_TEXTLIKE || call.function == F_TEXTNLIKE;
    std::optional<Accepts> accepts = parse_comparison(call.operator_name);
    if (!accepts && !is_like)
        return nullptr;
    Node *left = call.argument(0);
    Node *right = call.argument(1);
    if (form_of(exprType(left)) == Form::None)
        return nullptr;
    if (accepts && compiler.constant(left) != nullptr) {
        std::swap(left, right);
        std::swap(accepts->less, accepts->greater);
    }

    Kernel *a = kernel_comparable_with(exprType(right), compiler, left, stage);
    Kernel *b = kernel_comparable_with(exprType(left), compiler, right, stage);
    if (a == nullptr || b == nullptr)
        return nullptr;
    if (a->form() != Form::Text)
        return make<NumberComparison>(a, b, *accepts);
    if (!equals_bytewise(call.collation))
        return nullptr;

    Operand *constant = compiler.constant(right);
    if (!accepts) {
        const bool is_usable = constant != nullptr && GetDatabaseEncoding() == PG_UTF8;
        return is_usable ? make<LikeTest>(a, *constant, call.function == F_TEXTNLIKE) : nullptr;
    }
    if (constant != nullptr)
        return make<TextComparison>(a, *constant, *accepts, call.collation);
    return binary_kernel(
        Form::Integer, Fallible::No, a, b,
        [test = *accepts, collation = call.collation](const Vector &x, const Vector &y, uint32 row, Vector &out) {
            out.integers[row] =
                out.statuses[row] == status::present && test(compare_texts(x.text(row), y.text(row), test, collation));
            return true;
        });
}

Kernel *membership_kernel(Compiler &compiler, const ScalarArrayOpExpr *test, Stage &stage) {
    auto *value = static_cast<Node *>(linitial(test->args));
    auto *array = static_cast<Node *>(lsecond(test->args));
    const Form form = form_of(exprType(value));
    Operand *members = compiler.constant(array);
    if (builtin_operator_name(test->opno) != (test->useOr ? "=" : "<>") || members == nullptr || form == Form::Float ||
        !are_comparable(exprType(value), get_element_type(exprType(array))))
        return nullptr;
    Kernel *input = compiler.kernel(value, stage);
    if (input == nullptr)
        return nullptr;
    if (form != Form::Text)
        return make<NumberMembership>(input, *members, !test->useOr);
    return equals_bytewise(test->inputcollid) ? make<TextMembership>(input, *members, !test->useOr) : nullptr;
}

} // namespace jsonlake::scan
