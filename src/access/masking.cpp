#include "access/masking.hpp"

#include "access/options.hpp"
#include "objectstore/secrets.hpp"
#include "objectstore/text.hpp"
#include "pg/hook.hpp"
#include "pg/memory.hpp"

#include <new>

extern "C" {
#include "tcop/tcopprot.h"
#include "utils/backend_status.h"
#include "utils/guc.h"
}

namespace jsonlake::access {
namespace {

emit_log_hook_type next_log_hook;

std::string redact(std::string_view text) {
    std::string redacted = objectstore::redact_user_mappings(objectstore::redact_urls(text));
    // Other programs' queries are left readable.
    if (const size_t call = objectstore::ascii_lower(redacted).find("jsonlake."); call != std::string::npos)
        redacted.replace(call, std::string::npos, objectstore::redact_web_queries(redacted.substr(call)));
    for (const std::string_view option : secret_option_names())
        redacted = objectstore::redact_option(redacted, option);
    return redacted;
}

// As in the server's own order of levels for the log, where LOG comes after ERROR.
bool logs_statement(const ErrorData &report) {
    const auto rank = [](int level) { return level == LOG || level == LOG_SERVER_ONLY ? 2 * ERROR + 1 : 2 * level; };
    return !report.hide_stmt && rank(report.elevel) >= rank(log_min_error_statement);
}

void mask_log(ErrorData *report) {
    for (char **field : {&report->message, &report->detail, &report->detail_log, &report->hint, &report->context,
                         &report->internalquery})
        if (char *redacted = redacted_copy(*field))
            pfree(std::exchange(*field, redacted));

    // The statement is not the report's to change, so it moves into the detail that only the log gets.
    if (char *statement = logs_statement(*report) ? redacted_copy(debug_query_string) : nullptr) {
        const char *detail = report->detail_log != nullptr ? report->detail_log : report->detail;
        report->detail_log =
            psprintf("%s%sStatement: %s", detail != nullptr ? detail : "", detail != nullptr ? "\n" : "", statement);
        report->hide_stmt = true;
        pfree(statement);
    }
    if (next_log_hook != nullptr)
        next_log_hook(report);
}

Datum redact_text(FunctionCallInfo fcinfo) {
    const std::string redacted = redact(pg::varlena_bytes(PG_GETARG_DATUM(0)));
    return pg::call([&] { return pg::varlena_datum(redacted); });
}

} // namespace

void initialize() {
    next_log_hook = pg::install_hook(emit_log_hook, mask_log);
}

char *redacted_copy(const char *text) noexcept {
    try {
        const std::string redacted = text != nullptr ? redact(text) : "";
        if (text == nullptr || redacted == text)
            return nullptr;
        void *copy = palloc_extended(redacted.size() + 1, MCXT_ALLOC_NO_OOM | MCXT_ALLOC_HUGE);
        return copy != nullptr ? static_cast<char *>(memcpy(copy, redacted.c_str(), redacted.size() + 1)) : nullptr;
    } catch (const std::bad_alloc &) {
        return nullptr;
    }
}

void mask_activity() {
    if (const char *statement = redacted_copy(debug_query_string)) {
        const auto query_id = pgstat_get_my_query_id();
        pgstat_report_activity(STATE_RUNNING, statement);
        pgstat_report_query_id(query_id, true);
    }
}

} // namespace jsonlake::access

JSONLAKE_SQL_FUNCTION(jsonlake_redact, jsonlake::access::redact_text)
