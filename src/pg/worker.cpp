#include "pg/worker.hpp"

#include "pg/guard.hpp"

#include <algorithm>
#include <atomic>
#include <new>

extern "C" {
#include "access/xact.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/dsm.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"

PGDLLEXPORT void jsonlake_worker_main(Datum segment_handle);
}

namespace jsonlake::pg {
namespace {

// In shared memory, followed by the argument.
struct Request {
    Oid database;
    ptrdiff_t task_offset; // from run_in_worker, since the library may lie elsewhere in the worker
    size_t argument_bytes;
    Latch *caller_latch;
    std::atomic<TransactionId> transaction;

    char *argument() { return reinterpret_cast<char *>(this + 1); }
};

uintptr_t anchor() {
    return reinterpret_cast<uintptr_t>(&run_in_worker);
}

BackgroundWorkerHandle *start_worker(dsm_segment *segment) {
    BackgroundWorker worker{};
    strlcpy(worker.bgw_name, "jsonlake worker", sizeof worker.bgw_name);
    strlcpy(worker.bgw_type, "jsonlake worker", sizeof worker.bgw_type);
    strlcpy(worker.bgw_library_name, "jsonlake", sizeof worker.bgw_library_name);
    strlcpy(worker.bgw_function_name, "jsonlake_worker_main", sizeof worker.bgw_function_name);
    worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
    worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
    worker.bgw_restart_time = BGW_NEVER_RESTART;
    worker.bgw_main_arg = UInt32GetDatum(dsm_segment_handle(segment));
    worker.bgw_notify_pid = MyProcPid;

    // Slots are mostly held for a moment, by parallel queries and by workers on their way out.
    constexpr int pause_ms = 10;
    constexpr int patience_ms = 1000;
    BackgroundWorkerHandle *handle = nullptr;
    for (int waited_ms = 0; !RegisterDynamicBackgroundWorker(&worker, &handle); waited_ms += pause_ms) {
        if (waited_ms >= patience_ms || max_worker_processes == 0)
            return nullptr;
        pg_usleep(pause_ms * 1000L);
        CHECK_FOR_INTERRUPTS();
    }
    return handle;
}

// Returns InvalidTransactionId if the worker ended before it began.
TransactionId await_transaction(const Request &request, BackgroundWorkerHandle *handle) {
    for (pid_t pid = 0;;) {
        const bool stopped = GetBackgroundWorkerPid(handle, &pid) == BGWH_STOPPED;
        if (const TransactionId transaction = request.transaction; stopped || TransactionIdIsValid(transaction))
            return transaction;
        WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, 0, PG_WAIT_EXTENSION);
        ResetLatch(MyLatch);
        CHECK_FOR_INTERRUPTS();
    }
}

void stop_worker(dsm_segment * /*segment*/, Datum handle) {
    TerminateBackgroundWorker(reinterpret_cast<BackgroundWorkerHandle *>(DatumGetPointer(handle)));
}

void configure_worker() {
    const auto set = [](const char *name, const char *value) {
        SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE);
    };
    // If the two wait for each other, the worker must be the one that notices and gives up.
    set("deadlock_timeout", "200ms");
    // Whatever the caller commits on the strength of this comes later in the WAL.
    set("synchronous_commit", "off");
    set("default_transaction_isolation", "read committed");
    set("default_transaction_read_only", "off");
    set("lock_timeout", "0");
}

void serve(dsm_handle handle) {
    pqsignal(SIGTERM, die);
    BackgroundWorkerUnblockSignals();
    dsm_segment *segment = dsm_attach(handle);
    if (segment == nullptr)
        return;
    auto &request = *static_cast<Request *>(dsm_segment_address(segment));
    BackgroundWorkerInitializeConnectionByOid(request.database, InvalidOid, BGWORKER_BYPASS_ALLOWCONN);
    configure_worker();

    StartTransactionCommand();
    PushActiveSnapshot(GetTransactionSnapshot());
    request.transaction = GetTopTransactionId();
    SetLatch(request.caller_latch);

    const auto task = reinterpret_cast<Task>(anchor() + request.task_offset); // NOLINT(performance-no-int-to-ptr)
    task({request.argument(), request.argument_bytes});
    PopActiveSnapshot();
    CommitTransactionCommand();
}

} // namespace

bool run_in_worker(Task task, std::string_view argument) {
    dsm_segment *segment =
        IsUnderPostmaster ? dsm_create(sizeof(Request) + argument.size(), DSM_CREATE_NULL_IF_MAXSEGMENTS) : nullptr;
    if (segment == nullptr)
        return false;
    const auto offset = static_cast<ptrdiff_t>(reinterpret_cast<uintptr_t>(task) - anchor());
    auto &request = *new (dsm_segment_address(segment))
                        Request{MyDatabaseId, offset, argument.size(), MyLatch, InvalidTransactionId};
    std::ranges::copy(argument, request.argument());

    TransactionId transaction = InvalidTransactionId;
    // An abort frees the statement's memory before it detaches the segment, which needs the handle.
    MemoryContext caller_context = MemoryContextSwitchTo(TopTransactionContext);
    BackgroundWorkerHandle *handle = start_worker(segment);
    MemoryContextSwitchTo(caller_context);
    if (handle != nullptr) {
        // An error or a cancel detaches the segment.
        on_dsm_detach(segment, stop_worker, PointerGetDatum(handle));
        transaction = await_transaction(request, handle);
        // Unlike a wait on the latch, this one is seen by the deadlock detector.
        if (TransactionIdIsValid(transaction))
            XactLockTableWait(transaction, nullptr, nullptr, XLTW_None);
        // The lock on its transaction is not the last that it gives up.
        WaitForBackgroundWorkerShutdown(handle);
        cancel_on_dsm_detach(segment, stop_worker, PointerGetDatum(handle));
    }
    dsm_detach(segment);
    AcceptInvalidationMessages();
    return TransactionIdIsValid(transaction) && TransactionIdDidCommit(transaction);
}

int held_lock_modes(Oid relation) {
    LOCKTAG tag;
    SET_LOCKTAG_RELATION(tag, MyDatabaseId, relation);
    int modes = 0;
    for (LOCKMODE mode = AccessShareLock; mode <= AccessExclusiveLock; ++mode) {
#if PG_VERSION_NUM >= 170000
        const bool held = LockHeldByMe(&tag, mode, false);
#else
        const bool held = LockHeldByMe(&tag, mode);
#endif
        modes |= held ? LOCKBIT_ON(mode) : 0;
    }
    return modes;
}

} // namespace jsonlake::pg

void jsonlake_worker_main(Datum segment_handle) {
    jsonlake::pg::entry([&] { jsonlake::pg::serve(DatumGetUInt32(segment_handle)); });
}
