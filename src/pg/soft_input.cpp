#include "pg/soft_input.hpp"

#include "pg/list.hpp"

extern "C" {
#include "access/transam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "parser/parse_coerce.h"
#include "utils/resowner.h"
#if PG_VERSION_NUM >= 160000
#include "nodes/miscnodes.h"
#endif
}

namespace jsonlake::pg {
namespace {

bool is_bad_data(int code, Recovery recovery) {
    // Input functions report syntax errors for tsquery and jsonpath, and a limit for too many array dimensions.
    if (ERRCODE_TO_CATEGORY(code) == ERRCODE_DATA_EXCEPTION || code == ERRCODE_SYNTAX_ERROR ||
        code == ERRCODE_PROGRAM_LIMIT_EXCEEDED)
        return true;
    if (recovery == Recovery::Unwind)
        return false;
    // These come from a domain inside another type, and from names that regclass and its kin cannot find.
    return code == ERRCODE_CHECK_VIOLATION || code == ERRCODE_NOT_NULL_VIOLATION || code == ERRCODE_UNDEFINED_SCHEMA ||
           (ERRCODE_TO_CATEGORY(code) == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION &&
            code != ERRCODE_INSUFFICIENT_PRIVILEGE);
}

// Returns the error that `function` raised, in the caller's memory context, or null. A parallel worker's error, which
// the leader raises at any check for interrupts, goes on: it is known by not calling the callbacks of this stack.
ErrorData *catch_error(void (*function)(void *), void *argument, MemoryContext context) {
    // Raising an error clears these.
    const uint32 interrupt_holdoffs = InterruptHoldoffCount;
    const uint32 cancel_holdoffs = QueryCancelHoldoffCount;
    ErrorData *volatile error = nullptr;
    volatile bool is_own = false;
    ErrorContextCallback witness{error_context_stack, [](void *flag) { *static_cast<volatile bool *>(flag) = true; },
                                 const_cast<bool *>(&is_own)};

    MemoryContextSwitchTo(context);
    PG_TRY();
    {
        error_context_stack = &witness;
        function(argument);
    }
    PG_CATCH();
    {
        if (!is_own)
            PG_RE_THROW();
        MemoryContextSwitchTo(context);
        error = CopyErrorData();
        FlushErrorState();
        InterruptHoldoffCount = interrupt_holdoffs;
        QueryCancelHoldoffCount = cancel_holdoffs;
    }
    PG_END_TRY();
    return error;
}

ErrorData *catch_error_in_subtransaction(void (*function)(void *), void *argument, MemoryContext context) {
    ResourceOwner owner = CurrentResourceOwner;
    BeginInternalSubTransaction(nullptr);
    ErrorData *error = catch_error(function, argument, context);
    if (error == nullptr)
        ReleaseCurrentSubTransaction();
    else
        RollbackAndReleaseCurrentSubTransaction();
    MemoryContextSwitchTo(context);
    CurrentResourceOwner = owner;
    return error;
}

} // namespace

Recovery input_recovery(Oid type) {
    if (const Oid element = get_element_type(type); OidIsValid(element))
        return input_recovery(element);
    const char kind = get_typtype(type);
    if (kind == TYPTYPE_ENUM)
        return Recovery::Unwind;
    const bool is_oid_alias = type != OIDOID && type != INT4OID && IsBinaryCoercible(type, OIDOID);
    const bool searches_catalogs = is_oid_alias || type == ACLITEMOID;
    return type < FirstGenbkiObjectId && kind != TYPTYPE_COMPOSITE && !searches_catalogs ? Recovery::Unwind
                                                                                         : Recovery::Subtransaction;
}

bool detail::attempt(Recovery recovery, void (*function)(void *), void *argument) {
    if (recovery == Recovery::Subtransaction && IsInParallelMode()) {
        function(argument);
        return true;
    }
    ErrorData *error = recovery == Recovery::Unwind
                           ? catch_error(function, argument, CurrentMemoryContext)
                           : catch_error_in_subtransaction(function, argument, CurrentMemoryContext);
    if (error == nullptr)
        return true;
    if (!is_bad_data(error->sqlerrcode, recovery))
        ReThrowError(error);
    FreeErrorData(error);
    return false;
}

void SoftInput::prepare(Oid type, int32 typmod) {
    Oid function = InvalidOid;
    getTypeInputInfo(type, &function, &io_parameter_);
    fmgr_info(function, &function_);
    typmod_ = typmod;
    recovery_ = input_recovery(type);
}

std::optional<Datum> SoftInput::read(char *text, OnBadData on_bad_data) {
    if (on_bad_data == OnBadData::Raise)
        return InputFunctionCall(&function_, text, io_parameter_, typmod_);

    Datum value = 0;
#if PG_VERSION_NUM >= 160000
    ErrorSaveContext errors{.type = T_ErrorSaveContext};
    const bool valid = InputFunctionCallSafe(&function_, text, io_parameter_, typmod_, as_node(&errors), &value);
#else
    const bool valid = attempt(recovery_, [&] { value = InputFunctionCall(&function_, text, io_parameter_, typmod_); });
#endif
    return valid ? std::optional(value) : std::nullopt;
}

DomainCheck *DomainCheck::make(Oid domain) {
    auto *check = static_cast<DomainCheck *>(palloc0(sizeof(DomainCheck)));
    InitDomainConstraintRef(domain, &check->constraints_, CurrentMemoryContext, true);
    check->expression_context_ = CreateStandaloneExprContext();
    return check;
}

bool DomainCheck::accepts(NullableDatum value, OnBadData on_bad_data) {
    UpdateDomainConstraintRef(&constraints_);
    bool accepted = true;
    for (const DomainConstraintState *constraint : each<DomainConstraintState>(constraints_.constraints)) {
        expression_context_->domainValue_datum = value.value;
        expression_context_->domainValue_isNull = value.isnull;
        accepted = constraint->constrainttype == DOM_CONSTRAINT_NOTNULL
                       ? !value.isnull
                       : ExecCheck(constraint->check_exprstate, expression_context_);
        if (!accepted)
            break;
    }
    ReScanExprContext(expression_context_);
    // Core checks again in order to word the error.
    if (!accepted && on_bad_data == OnBadData::Raise)
        domain_check(value.value, value.isnull, constraints_.tcache->type_id, nullptr, nullptr);
    return accepted;
}

} // namespace jsonlake::pg
