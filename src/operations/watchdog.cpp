#include "operations/watchdog.hpp"

#include <algorithm>
#include <numeric>
#include <span>

extern "C" {
#include "executor/spi.h"
#include "storage/proc.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
}

namespace jsonlake::operations {
namespace {

constexpr int interval_ms = 10;

struct Watch {
    StopWhen stop;
    Watch *outer;
    volatile sig_atomic_t has_fired;
};

Watch *volatile innermost = nullptr;

// A signal handler can take no lock. These entries stay in shared memory, so at worst it reads a stale answer.
bool is_awaited(Oid relation) {
    for (const PGPROC &process : std::span(ProcGlobal->allProcs, ProcGlobal->allProcCount)) {
        const LOCK *lock = *static_cast<LOCK *const volatile *>(&process.waitLock);
        if (lock != nullptr && &process != MyProc && lock->tag.locktag_type == LOCKTAG_RELATION &&
            lock->tag.locktag_field1 == MyDatabaseId && lock->tag.locktag_field2 == relation)
            return true;
    }
    return false;
}

void on_timer() {
    for (Watch *watch = innermost; watch != nullptr; watch = watch->outer) {
        if (GetCurrentTimestamp() >= watch->stop.deadline ||
            (OidIsValid(watch->stop.awaited) && is_awaited(watch->stop.awaited))) {
            watch->has_fired = 1;
            QueryCancelPending = 1;
            InterruptPending = 1;
        }
    }
}

TimeoutId timer() {
    static const TimeoutId id = RegisterTimeout(USER_TIMEOUT, on_timer);
    return id;
}

// The statement's timeout would fail the caller too. A tenth of it is kept for the caller, and half of the rest for
// the statements that follow.
TimestampTz within_statement_timeout(TimestampTz deadline) {
    if (deadline == DT_NOEND || !get_timeout_active(STATEMENT_TIMEOUT))
        return deadline;
    const TimestampTz end = get_timeout_finish_time(STATEMENT_TIMEOUT);
    const TimestampTz reserve = (end - get_timeout_start_time(STATEMENT_TIMEOUT)) / 10;
    return std::min(deadline, std::midpoint(GetCurrentTimestamp(), end - reserve));
}

void start(Watch &watch) {
    innermost = &watch;
    if (!get_timeout_active(timer()))
        enable_timeout_every(timer(), TimestampTzPlusMilliseconds(GetCurrentTimestamp(), interval_ms), interval_ms);
}

void finish(const Watch &watch) {
    innermost = watch.outer;
    if (watch.outer == nullptr)
        disable_timeout(timer(), false);
    if (watch.has_fired != 0)
        QueryCancelPending = 0;
}

const text *execute(const char *sql) {
    MemoryContext caller_context = CurrentMemoryContext;
    SPI_connect();
    if (const int result = SPI_execute(sql, false, 0); result < 0)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot run this statement here: %s", SPI_result_code_string(result)));
    const char *value = SPI_tuptable != nullptr && SPI_processed > 0
                            ? SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1)
                            : nullptr;
    MemoryContextSwitchTo(caller_context);
    const text *result = value != nullptr ? cstring_to_text(value) : nullptr;
    SPI_finish();
    return result;
}

[[noreturn]] void report_stop(StopWhen stop) {
    if (OidIsValid(stop.awaited))
        ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE), errmsg("gave way to another session"));
    ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED), errmsg("statement ran past its time limit"));
}

} // namespace

const text *execute_watched(const char *sql, StopWhen stop) {
    if (stop.deadline == DT_NOEND && !OidIsValid(stop.awaited))
        return execute(sql);

    MemoryContext caller_context = CurrentMemoryContext;
    Watch watch{{within_statement_timeout(stop.deadline), stop.awaited}, innermost, 0};
    const text *volatile result = nullptr;
    PG_TRY();
    {
        start(watch);
        result = execute(sql);
    }
    PG_CATCH();
    {
        finish(watch);
        if (watch.has_fired == 0 || geterrcode() != ERRCODE_QUERY_CANCELED)
            PG_RE_THROW();
        MemoryContextSwitchTo(caller_context);
        FlushErrorState();
        report_stop(stop);
    }
    PG_END_TRY();
    finish(watch);
    return result;
}

} // namespace jsonlake::operations
