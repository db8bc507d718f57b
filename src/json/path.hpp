// Simple paths, and the one definition of what they select, in jsonb and in segments alike.
#pragma once

#include "json/item.hpp"

#include <span>
#include <string>
#include <vector>

namespace jsonlake::json {

struct Step {
    enum class Selector : uint8_t {
        Member,          // .key, -> 'key'
        Element,         // [index], -> index; negative counts from the end, so [last] is -1
        MemberOrElement, // a key of #> or a subscript that reads as an integer
        AllElements,     // [*]
    };
    // What a step does with a value of another shape than it expects.
    enum class Mode : uint8_t {
        Operator, // selects nothing, except that -> takes a scalar for an array of one
        Lax,      // looks into an array for a member, and takes anything else for an array of one
        Strict,   // fails
    };

    Selector selector;
    Mode mode;
    std::string key;
    int32_t index = 0;

    bool operator==(const Step &) const = default;
};

using Path = std::vector<Step>;

// Calls `emit` with each value that `steps` select, in order. Returns false, at once, if a strict step fails.
// A Value has the kind(), size(), element() and member() of JsonbView.
template <class Value, class Emit>
bool follow(const Value &value, std::span<const Step> steps, Emit &&emit) {
    if (steps.empty()) {
        emit(value);
        return true;
    }
    using Selector = Step::Selector;
    const Step &step = steps.front();
    const bool lax = step.mode == Step::Mode::Lax;
    const bool forgiving = step.mode != Step::Mode::Strict;
    const Kind kind = value.kind();

    const auto descend = [&](const Value &next) { return follow(next, steps.subspan(1), emit); };
    const auto into_member = [&](const Value &object) {
        if (object.kind() != Kind::Object)
            return forgiving;
        const auto member = object.member(step.key);
        return member ? descend(*member) : forgiving;
    };
    const auto into_each_element = [&](const auto &visit) {
        bool followed = true;
        // On a tape, finding an element by its index means passing all before it.
        if constexpr (requires { value.for_each_element(visit); }) {
            value.for_each_element([&](const Value &element) { followed = followed && visit(element); });
        } else {
            for (uint32_t index = 0, size = value.size(); followed && index < size; ++index)
                followed = visit(value.element(index));
        }
        return followed;
    };

    if (step.selector == Selector::Member || (step.selector == Selector::MemberOrElement && kind != Kind::Array))
        return lax && kind == Kind::Array ? into_each_element(into_member) : into_member(value);

    if (kind == Kind::Array) {
        if (step.selector == Selector::AllElements)
            return into_each_element(descend);
        const int64_t index = step.index < 0 ? int64_t{step.index} + value.size() : step.index;
        return index >= 0 && index < value.size() ? descend(value.element(static_cast<uint32_t>(index))) : forgiving;
    }

    if (step.selector == Selector::AllElements)
        return lax ? descend(value) : forgiving;
    const bool wraps = lax || (step.mode == Step::Mode::Operator && kind != Kind::Object);
    return wraps && (step.index == 0 || step.index == -1) ? descend(value) : forgiving;
}

} // namespace jsonlake::json
