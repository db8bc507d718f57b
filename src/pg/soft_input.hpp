// Reading values that may be invalid, without failing the statement, on every version of PostgreSQL.
#pragma once

#include "pg/postgres.hpp"

#include <optional>

extern "C" {
#include "nodes/execnodes.h"
#include "utils/typcache.h"
}

namespace jsonlake::pg {

// What an operation does about bad data. Any other error, such as a cancel, is always raised.
enum class OnBadData : uint8_t { Raise, Return };

// What it takes to go on after an error.
enum class Recovery : uint8_t {
    Unwind,        // the code holds nothing but memory
    Subtransaction // where parallel mode forbids one, the error is raised
};

// The recovery that the input function of `type` needs.
Recovery input_recovery(Oid type);

namespace detail {
bool attempt(Recovery recovery, void (*function)(void *), void *argument);
}

// Runs `body`, which owns nothing with a destructor and throws nothing. Returns false if it rejected its data.
template <class Body>
bool attempt(Recovery recovery, Body body) {
    return detail::attempt(
        recovery, [](void *argument) { (*static_cast<Body *>(argument))(); }, &body);
}

// A type's input function. Its state lives in the memory context that is current at prepare().
class SoftInput {
public:
    void prepare(Oid type, int32 typmod);
    std::optional<Datum> read(char *text, OnBadData on_bad_data);
    Recovery recovery() const { return recovery_; }

private:
    FmgrInfo function_{};
    Oid io_parameter_ = InvalidOid;
    int32 typmod_ = -1;
    Recovery recovery_ = Recovery::Subtransaction;
};

// A domain's constraints. Errors that a constraint's own expression raises are not bad data.
class DomainCheck {
public:
    // In the current memory context.
    static DomainCheck *make(Oid domain);

    bool accepts(NullableDatum value, OnBadData on_bad_data);

private:
    DomainConstraintRef constraints_;
    ExprContext *expression_context_;
};

} // namespace jsonlake::pg
