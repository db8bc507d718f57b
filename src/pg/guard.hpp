// The two doors between PostgreSQL's errors (longjmp) and C++ exceptions.
//
// A frame that owns nothing with a destructor may call PostgreSQL directly and may use ereport. Any other frame, and
// all that it calls, goes through pg::call. Whatever PostgreSQL calls, and may throw, goes through pg::entry.
#pragma once

#include "pg/postgres.hpp"

#include <type_traits>

namespace jsonlake::pg {

// A PostgreSQL error on its way through C++ frames. Only a subtransaction's rollback makes it safe to swallow.
struct ServerError {
    ErrorData *data;
};

namespace detail {
void call_guarded(void (*function)(void *), void *argument);
void capture_current_exception() noexcept;
[[noreturn]] void raise_captured();
} // namespace detail

// Runs `body`, which owns nothing with a destructor, and throws ServerError if it raises a PostgreSQL error.
template <class Body>
auto call(Body body) {
    using Result = decltype(body());
    if constexpr (std::is_void_v<Result>) {
        detail::call_guarded([](void *argument) { (*static_cast<Body *>(argument))(); }, &body);
    } else {
        static_assert(std::is_trivially_destructible_v<Result>);
        Result result{};
        call([&] { result = body(); });
        return result;
    }
}

// Runs `body` and raises whatever it throws as a PostgreSQL error, once the handler has been left.
template <class Body>
auto entry(Body body) {
    try {
        return body();
    } catch (...) {
        detail::capture_current_exception();
    }
    detail::raise_captured();
}

inline void check_interrupts() {
    if (INTERRUPTS_PENDING_CONDITION())
        call([] { CHECK_FOR_INTERRUPTS(); });
}

} // namespace jsonlake::pg

// Defines the SQL-callable function `symbol`, whose body is `Datum implementation(FunctionCallInfo)`.
#define JSONLAKE_SQL_FUNCTION(symbol, implementation)                                                                  \
    extern "C" {                                                                                                       \
    PGDLLEXPORT Datum symbol(PG_FUNCTION_ARGS);                                                                        \
    PG_FUNCTION_INFO_V1(symbol);                                                                                       \
    Datum symbol(PG_FUNCTION_ARGS) {                                                                                   \
        return jsonlake::pg::entry([&] { return implementation(fcinfo); });                                            \
    }                                                                                                                  \
    }
