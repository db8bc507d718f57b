#include "pg/guard.hpp"

#include "error.hpp"

#include <algorithm>
#include <array>
#include <new>

extern "C" {
#include "mb/pg_wchar.h"
}

namespace jsonlake::pg::detail {
namespace {

// Fixed buffers, because palloc could longjmp out of the handler that fills them.
using Text = std::array<char, 4096>;

struct Captured {
    ErrorData *server_error;
    int sqlstate;
    Text message;
    Text detail;
    Text hint;
} captured;

// Messages quote file names and file contents, which may hold any bytes; a client must get valid text.
void copy_text(Text &to, std::string_view from) {
    const int length = static_cast<int>(std::min(from.size(), to.size() - 1));
    std::copy_n(from.data(), length, to.data());
    to[length] = '\0';
    for (int done = 0; done < length;) {
        done += pg_encoding_verifymbstr(GetDatabaseEncoding(), to.data() + done, length - done);
        if (done < length)
            to[done++] = '?';
    }
}

void capture(int sqlstate, std::string_view message, std::string_view detail = {}, std::string_view hint = {}) {
    captured.server_error = nullptr;
    captured.sqlstate = sqlstate;
    copy_text(captured.message, message);
    copy_text(captured.detail, detail);
    copy_text(captured.hint, hint);
}

// Unlike PG_TRY, also restores the stacks when the guarded code throws.
struct SavedErrorStacks {
    sigjmp_buf *exception_stack = PG_exception_stack;
    ErrorContextCallback *context_stack = error_context_stack;

    void restore() const {
        PG_exception_stack = exception_stack;
        error_context_stack = context_stack;
    }
    ~SavedErrorStacks() { restore(); }
};

} // namespace

void call_guarded(void (*function)(void *), void *argument) {
    const SavedErrorStacks saved;
    MemoryContext caller_context = CurrentMemoryContext;
    sigjmp_buf target;

    if (sigsetjmp(target, 0) == 0) {
        PG_exception_stack = &target;
        function(argument);
        return;
    }
    saved.restore();
    MemoryContextSwitchTo(caller_context);
    ErrorData *data = CopyErrorData();
    FlushErrorState();
    throw ServerError{data};
}

void capture_current_exception() noexcept {
    try {
        throw;
    } catch (const ServerError &error) {
        captured.server_error = error.data;
    } catch (const Error &error) {
        const std::string_view code = error.sqlstate;
        capture(MAKE_SQLSTATE(code[0], code[1], code[2], code[3], code[4]), error.message, error.detail, error.hint);
    } catch (const std::bad_alloc &) {
        capture(ERRCODE_OUT_OF_MEMORY, "out of memory");
    } catch (const std::exception &error) {
        capture(ERRCODE_INTERNAL_ERROR, "unexpected failure in jsonlake", error.what());
    } catch (...) {
        capture(ERRCODE_INTERNAL_ERROR, "unexpected failure in jsonlake");
    }
}

void raise_captured() {
    if (captured.server_error != nullptr)
        ReThrowError(captured.server_error);
    ereport(ERROR, errcode(captured.sqlstate), errmsg_internal("%s", captured.message.data()),
            captured.detail[0] != '\0' ? errdetail_internal("%s", captured.detail.data()) : 0,
            captured.hint[0] != '\0' ? errhint("%s", captured.hint.data()) : 0);
    pg_unreachable();
}

} // namespace jsonlake::pg::detail
