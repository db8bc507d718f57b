// C++ objects and values in PostgreSQL's memory contexts.
#pragma once

#include "pg/guard.hpp"

#include <span>
#include <string_view>
#include <utility>

namespace jsonlake::pg {

// Makes an object that is destroyed when `context` is reset or deleted, as it is after an error. Its constructor is a
// frame with destructors, so set-up that calls PostgreSQL freely belongs in a method. Its destructor runs after the
// context's children are gone, perhaps during an abort, and must not call PostgreSQL.
template <class T, class... Arguments>
T *make_owned(MemoryContext context, Arguments &&...arguments) {
    auto *callback = static_cast<MemoryContextCallback *>(
        call([&] { return MemoryContextAllocZero(context, sizeof(MemoryContextCallback)); }));
    T *object = new T(std::forward<Arguments>(arguments)...);
    callback->func = [](void *owned) { delete static_cast<T *>(owned); };
    callback->arg = object;
    MemoryContextRegisterResetCallback(context, callback);
    return object;
}

// A copy in the current memory context.
template <class T>
T *allocate(const T &value) {
    static_assert(std::is_trivially_destructible_v<T>);
    return new (palloc(sizeof(T))) T(value);
}

// A zeroed array in the current memory context.
template <class T>
std::span<T> allocate_array(size_t count) {
    static_assert(std::is_trivially_destructible_v<T>);
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T is often a pointer
    return {static_cast<T *>(palloc0(count * sizeof(T))), count};
}

// The bytes of a varlena, detoasted into the current memory context if need be.
inline std::string_view varlena_bytes(Datum datum) {
    const varlena *value = PG_DETOAST_DATUM_PACKED(datum);
    return {VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
}

// A new text, jsonb or other varlena that holds `bytes`.
inline Datum varlena_datum(std::string_view bytes) {
    return PointerGetDatum(cstring_to_text_with_len(bytes.data(), static_cast<int>(bytes.size())));
}

} // namespace jsonlake::pg
