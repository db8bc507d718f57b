// The ids of documents, and new ones for documents that come without.
#pragma once

#include "json/item.hpp"

#include <array>
#include <optional>

namespace jsonlake::json {

constexpr std::string_view id_key = "_id";

[[noreturn]] void throw_not_a_document(Kind kind);
[[noreturn]] void throw_null_id();

// The `_id` member, if there is one. Throws unless `document` is an object whose `_id` is not null.
template <class Value>
std::optional<Value> find_id(const Value &document) {
    if (document.kind() != Kind::Object) [[unlikely]]
        throw_not_a_document(document.kind());
    std::optional<Value> id = document.member(id_key);
    if (id && id->kind() == Kind::Null) [[unlikely]]
        throw_null_id();
    return id;
}

// An id is 24 hex digits: the microsecond at which its generator was made, the process, and a counter. So ids rise
// with time, and no two generators on one machine share any.
class IdGenerator {
public:
    IdGenerator() { restart(); }

    // Lasts until the next call.
    std::string_view next();

private:
    void restart();

    std::array<char, 24> digits_{};
    uint32_t counter_ = 0;
};

} // namespace jsonlake::json
