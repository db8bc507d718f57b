#include "pg/sql.hpp"

#include "pg/memory.hpp"

extern "C" {
#include "executor/executor.h"
#include "executor/spi.h"
#include "utils/snapmgr.h"
}

namespace jsonlake::pg {

uint64 execute(const char *sql, std::initializer_list<Argument> arguments, Snapshot snapshot) {
    SPI_connect();
    const std::span<Oid> types = allocate_array<Oid>(arguments.size());
    const std::span<Datum> values = allocate_array<Datum>(arguments.size());
    int count = 0;
    for (const Argument &argument : arguments) {
        types[count] = argument.type;
        values[count++] = argument.value;
    }

    const int result = snapshot == nullptr
                           ? SPI_execute_with_args(sql, count, types.data(), values.data(), nullptr, false, 0)
                           : SPI_execute_snapshot(SPI_prepare(sql, count, types.data()), values.data(), nullptr,
                                                  snapshot, InvalidSnapshot, false, true, 0);
    if (result < 0)
        elog(ERROR, "could not execute \"%s\": %s", sql, SPI_result_code_string(result));
    const uint64 rows = SPI_processed;
    SPI_finish();
    return rows;
}

const PlannedStmt *run_plan(PlannedStmt *plan, const char *text, DestReceiver *receiver) {
    QueryDesc *execution =
        CreateQueryDesc(plan, text, GetActiveSnapshot(), InvalidSnapshot, receiver, nullptr, nullptr, 0);
    ExecutorStart(execution, 0);
    const PlannedStmt *started = execution->plannedstmt;
#if PG_VERSION_NUM >= 180000
    ExecutorRun(execution, ForwardScanDirection, 0);
#else
    ExecutorRun(execution, ForwardScanDirection, 0, true);
#endif
    ExecutorFinish(execution);
    ExecutorEnd(execution);
    FreeQueryDesc(execution);
    return started;
}

void set_locally(const char *setting, const char *value) {
    set_config_option(setting, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

} // namespace jsonlake::pg
