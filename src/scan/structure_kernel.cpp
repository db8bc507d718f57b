// Kernels that look at the structure at a path: IS NULL, ?, @> and jsonb_array_length.
#include "scan/value_kernel.hpp"

#include "pg/jsonb_datum.hpp"

extern "C" {
#include "utils/fmgrprotos.h"
}

namespace jsonlake::scan {
namespace {

using json::Item;
using json::JsonbView;
using json::Kind;
using segment::Tag;
using segment::Value;

json::Step member_step(std::string_view key) {
    return {json::Step::Selector::Member, json::Step::Mode::Operator, std::string(key)};
}

bool equals(const Item &value, const Item &scalar) {
    const auto is_number = [](const Item &item) { return item.kind == Kind::Decimal || item.kind == Kind::Numeric; };
    if (!is_number(value) || !is_number(scalar))
        return value.kind == scalar.kind && (value.kind != Kind::String || value.bytes() == scalar.bytes());
    const auto a = json::as_decimal(value);
    const auto b = json::as_decimal(scalar);
    if (a && b)
        return json::compare(*a, *b) == 0;
    const Datum left = pg::jsonb_datum(value);
    const Datum right = pg::jsonb_datum(scalar);
    const bool same = DatumGetBool(DirectFunctionCall2(jsonb_eq, left, right));
    pfree(DatumGetPointer(left));
    pfree(DatumGetPointer(right));
    return same;
}

template <class Test>
bool any_element(const Value &array, const Test &test) {
    for (uint32 index = 0, size = array.size(); index < size; ++index)
        if (test(array.element(index)))
            return true;
    return false;
}

// As @> below the top level.
bool contains(const Value &value, const JsonbView &pattern) {
    check_stack_depth();
    CHECK_FOR_INTERRUPTS();
    if (!json::is_container(pattern.kind()))
        return !json::is_container(value.kind()) && equals(value.item(), pattern.item());
    bool found = value.kind() == pattern.kind();
    if (pattern.kind() == Kind::Array)
        pattern.for_each_element([&](const JsonbView &wanted) {
            found = found && any_element(value, [&](const Value &element) { return contains(element, wanted); });
        });
    else
        pattern.for_each_member([&](std::string_view key, const JsonbView &wanted) {
            const std::optional<Value> member = found ? value.member(key) : std::nullopt;
            found = member && contains(*member, wanted);
        });
    return found;
}

// `function` gives an integer for each value at the place, or nothing for an unusual one.
template <class Function>
class PlaceKernel : public Kernel {
public:
    PlaceKernel(Locator &place, Fallible fallible, Function function)
        : Kernel(place.stage(), Form::Integer), place_(place), fallible_(fallible), function_(function) {}

    bool is_free_of_errors() override { return fallible_ == Fallible::No; }

private:
    void compute() override {
        result_.begin(stage_.count());
        for (uint32 row = 0; row < result_.count; ++row) {
            const std::optional<Value> value = place_.follow(row).first;
            const std::optional<int64> result = value ? function_(*value, row) : std::nullopt;
            if (result)
                result_.integers[row] = *result;
            else
                result_.set(row, value ? status::unusual : status::null);
        }
    }

    Locator &place_;
    Fallible fallible_;
    Function function_;
};

template <class Function>
Kernel *place_kernel(Locator &place, Fallible fallible, Function function) {
    return make<PlaceKernel<Function>>(place, fallible, function);
}

bool has_value(Locator &place, uint32 row) {
    const uint32 index = place.locate().indexes[row];
    return index == elsewhere ? place.follow(row).count > 0 : index != segment::absent;
}

class HasValueKernel final : public Kernel {
public:
    explicit HasValueKernel(Locator &place) : Kernel(place.stage(), Form::Integer), place_(place) {}

    bool is_never_true() override { return place_.binding().is_exact && place_.binding().node == nullptr; }

private:
    void compute() override {
        result_.begin(stage_.count());
        for (uint32 row = 0; row < result_.count; ++row)
            result_.integers[row] = has_value(place_, row) ? 1 : 0;
    }

    Locator &place_;
};

// A pattern's objects become paths, so that each of its other values is tested against one column.
class ContainsKernel final : public Kernel {
public:
    ContainsKernel(Locator &place, const JsonbView &pattern) : Kernel(place.stage(), Form::Integer), place_(place) {
        add_probes(place, pattern);
    }

    bool is_never_true() override {
        return std::ranges::any_of(probes_, [this](const Probe &probe) { return rules_out(probe); });
    }

private:
    struct Probe {
        Locator *locator;
        JsonbView pattern;
    };

    void add_probes(Locator &locator, const JsonbView &pattern) {
        constexpr size_t max_steps = 20;
        if (pattern.kind() != Kind::Object || pattern.size() == 0 || locator.path().size() >= max_steps)
            return probes_.push_back({&locator, pattern});
        pattern.for_each_member([&](std::string_view key, const JsonbView &member) {
            add_probes(locator.descend(json::Path{member_step(key)}), member);
        });
    }

    bool rules_out(const Probe &probe) const {
        const auto [node, is_exact] = probe.locator->binding();
        if (!is_exact || node == nullptr)
            return is_exact;
        if (node->count_of(Tag::Raw) > 0 || probe.locator == &place_)
            return false;
        if (probe.pattern.kind() == Kind::String)
            return node->strings() == nullptr || !node->strings()->may_contain(probe.pattern.bytes());
        const auto number = json::as_decimal(probe.pattern.item());
        const segment::DecimalColumn *numbers = node->decimals();
        return number && (numbers == nullptr || json::compare(*number, numbers->min()) < 0 ||
                          json::compare(*number, numbers->max()) > 0);
    }

    void test(const Probe &probe) {
        const std::optional<json::Decimal> number = json::as_decimal(probe.pattern.item());
        const Item scalar = number ? Item::of(*number) : probe.pattern.item();
        const bool is_scalar = !json::is_container(scalar.kind);
        const uint32 *indexes = probe.locator->locate().indexes;
        segment::Node *node = probe.locator->binding().node;

        for (uint32 row = 0; row < result_.count; ++row) {
            int64 &found = result_.integers[row];
            if (found == 0)
                continue;
            const std::optional<Value> value =
                indexes[row] < elsewhere ? Value(*node, indexes[row]) : probe.locator->follow(row).first;
            // At the top level only, an array contains a scalar that is one of its elements.
            if (value && is_scalar && value->kind() == Kind::Array && probe.locator == &place_)
                found = any_element(*value, [&](const Value &element) { return contains(element, probe.pattern); });
            else
                found = value && (is_scalar ? equals(value->item(), scalar) : contains(*value, probe.pattern));
        }
    }

    void compute() override {
        result_.begin(stage_.count());
        std::fill_n(result_.integers.begin(), result_.count, 1);
        for (uint32 row = 0; row < result_.count && !place_.locate().all_stored; ++row)
            if (!has_value(place_, row))
                result_.set(row, status::null);
        for (const Probe &probe : probes_)
            test(probe);
    }

    Locator &place_;
    std::vector<Probe> probes_;
};

} // namespace

Kernel *has_value_kernel(Locator &place) {
    return make<HasValueKernel>(place);
}

Kernel *has_key_kernel(Locator &place, std::string_view key) {
    Locator *member = &place.descend(json::Path{member_step(key)});
    return place_kernel(place, Fallible::No, [member, key](const Value &value, uint32 row) -> std::optional<int64> {
        const auto is_key = [key](const Value &element) {
            return element.kind() == Kind::String && element.item().bytes() == key;
        };
        if (value.kind() == Kind::Object)
            return has_value(*member, row);
        return value.kind() == Kind::Array ? any_element(value, is_key) : is_key(value);
    });
}

Kernel *array_length_kernel(Locator &place) {
    return place_kernel(place, Fallible::Yes, [](const Value &value, uint32 /*row*/) {
        return value.kind() == Kind::Array ? std::optional<int64>(value.size()) : std::nullopt;
    });
}

Kernel *contains_kernel(Locator &place, const JsonbView &pattern) {
    return make<ContainsKernel>(place, pattern);
}

} // namespace jsonlake::scan
