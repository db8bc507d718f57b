#include "json/jsonb_writer.hpp"

#include "error.hpp"

#include <fmt/core.h>

#include "no_postgres.hpp"

namespace jsonlake::json {

using namespace jsonb_format;

namespace {

void pad(Bytes &out) {
    const size_t size = out.size();
    store<uint32_t>(out.extend(word_bytes), 0);
    out.resize(align(size));
}

} // namespace

JsonbWriter::JsonbWriter(Bytes &out, uint32_t flags, uint32_t size) : out_(out) {
    if (size > count_mask)
        throw_too_large();
    pad(out);
    store(out.extend(word_bytes), flags | size);
    entries_ = out.size();
    out.extend(size * word_bytes * (flags == object_flag ? 2 : 1));
    values_ = out.size();
}

void JsonbWriter::add_scalar(const Item &scalar) {
    switch (scalar.kind) {
    case Kind::String:
        return add_string(scalar.bytes());
    case Kind::Decimal: {
        pad(out_);
        const size_t start = out_.size();
        out_.resize(start + write_numeric(scalar.decimal(), out_.extend(max_decimal_numeric_bytes)));
        return end_child(numeric_type);
    }
    case Kind::Numeric:
        pad(out_);
        out_.append(scalar.bytes());
        return end_child(numeric_type);
    case Kind::False:
        return end_child(false_type);
    case Kind::True:
        return end_child(true_type);
    default:
        return end_child(null_type);
    }
}

void JsonbWriter::add_copy(const JsonbView &value) {
    if (!is_container(value.kind()))
        return add_scalar(value.item());
    pad(out_);
    out_.append(value.bytes());
    end_container();
}

void JsonbWriter::throw_too_large() {
    throw Error(sqlstate::program_limit_exceeded, "document is too large",
                fmt::format("A jsonb value holds at most {} bytes.", length_mask));
}

void write_jsonb(const JsonbView &value, Bytes &out) {
    if (is_container(value.kind()))
        out.append(value.bytes());
    else
        JsonbWriter::scalar_root(out).add_scalar(value.item());
}

} // namespace jsonlake::json
