// Writes jsonb directly, byte for byte as PostgreSQL would.
#pragma once

#include "json/jsonb_view.hpp"

namespace jsonlake::json {

// Appends one container to a buffer whose size, at the root, is a multiple of four. Add exactly the promised
// children: an array's elements, or an object's keys in key_less order and then their values.
class JsonbWriter {
public:
    JsonbWriter(Bytes &out, Kind kind, uint32_t size)
        : JsonbWriter(out, kind == Kind::Object ? jsonb_format::object_flag : jsonb_format::array_flag, size) {}

    // The root for a lone scalar, which is its one child.
    static JsonbWriter scalar_root(Bytes &out) {
        return {out, jsonb_format::array_flag | jsonb_format::scalar_flag, 1};
    }

    void add_string(std::string_view text) {
        out_.append(text);
        end_child(jsonb_format::string_type);
    }
    void add_scalar(const Item &scalar);
    void add_copy(const JsonbView &value);

    // Call this after each child that another JsonbWriter has written to the same buffer.
    void end_container() { end_child(jsonb_format::container_type); }

private:
    JsonbWriter(Bytes &out, uint32_t flags, uint32_t size);

    void end_child(uint32_t type) {
        using namespace jsonb_format;
        const size_t end = out_.size() - values_;
        if (end > length_mask) [[unlikely]]
            throw_too_large();
        const size_t field = children_ % offset_stride == 0 ? end | has_offset : end - previous_end_;
        store(&out_[entries_ + children_++ * word_bytes], static_cast<uint32_t>(field | type));
        previous_end_ = end;
    }

    [[noreturn]] static void throw_too_large();

    Bytes &out_;
    size_t entries_;
    size_t values_;
    size_t children_ = 0;
    size_t previous_end_ = 0;
};

// Appends `value` as a root: what follows the varlena header of a jsonb.
void write_jsonb(const JsonbView &value, Bytes &out);

} // namespace jsonlake::json
