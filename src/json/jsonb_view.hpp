// Reads a value inside jsonb in place.
#pragma once

#include "json/item.hpp"
#include "json/jsonb_format.hpp"

#include <optional>

namespace jsonlake::json {

// Trusts its bytes, as PostgreSQL does, but needs no alignment.
class JsonbView {
public:
    // `root` is what follows the varlena header of a jsonb.
    explicit JsonbView(std::string_view root);

    // Whether all offsets in a root lie within it.
    static bool is_sound(std::string_view root, int max_depth);

    Kind kind() const { return kind_; }

    // A scalar. A Numeric's bytes are aligned only if the root was.
    Item item() const { return Item::of(kind_, bytes_); }

    // For a container these are also a root.
    std::string_view bytes() const { return bytes_; }

    // Of a container.
    uint32_t size() const { return load<uint32_t>(bytes_.data()) & jsonb_format::count_mask; }

    // Of an array, below size().
    JsonbView element(uint32_t index) const { return child(index); }

    // Of an object.
    std::optional<JsonbView> member(std::string_view key) const;

    // Steps through a container's entries: an array's elements, or an object's sorted keys and then their values.
    class Cursor {
    public:
        Cursor(const JsonbView &container, uint32_t index);
        JsonbView next();

    private:
        const char *entry_;
        const char *values_;
        uint32_t offset_ = 0;
    };

    template <class Visit>
    void for_each_element(Visit &&visit) const {
        Cursor elements(*this, 0);
        for (uint32_t left = size(); left > 0; --left)
            visit(elements.next());
    }

    template <class Visit>
    void for_each_member(Visit &&visit) const {
        Cursor keys(*this, 0);
        Cursor values(*this, size());
        for (uint32_t left = size(); left > 0; --left)
            visit(keys.next().bytes(), values.next());
    }

private:
    JsonbView(Kind kind, std::string_view bytes) : bytes_(bytes), kind_(kind) {}

    JsonbView child(uint32_t index) const { return Cursor(*this, index).next(); }

    std::string_view bytes_;
    Kind kind_;
};

} // namespace jsonlake::json
