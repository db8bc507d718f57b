#include "collection/copy.hpp"

#include "collection/document.hpp"
#include "collection/row_stream.hpp"
#include "collection/settings.hpp"
#include "pg/list.hpp"
#include "pg/memory.hpp"

extern "C" {
#include "access/sysattr.h"
#include "access/table.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "commands/copy.h"
#include "commands/copyfrom_internal.h"
#include "commands/defrem.h"
#include "commands/progress.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "parser/parse_collate.h"
#include "parser/parse_relation.h"
#include "pgstat.h"
#include "rewrite/rewriteHandler.h"
#include "utils/acl.h"
#if PG_VERSION_NUM >= 170000
#include "nodes/miscnodes.h"
#endif
}

namespace jsonlake::collection {
namespace {

// Core raises the right error for these.
bool is_refused(const CopyStmt *statement) {
    const Oid needed_role = statement->is_program ? ROLE_PG_EXECUTE_SERVER_PROGRAM : ROLE_PG_READ_SERVER_FILES;
    if (statement->filename != nullptr && !has_privs_of_role(GetUserId(), needed_role))
        return true;
    for (DefElem *option : pg::each<DefElem>(statement->options))
        if (strcmp(option->defname, "freeze") == 0 && defGetBoolean(option))
            return true;
    return false;
}

// The WHERE clause. It sees the values that will be stored, though the INSERT has yet to compute most of them.
class Filter {
public:
    // Adds to `columns` those whose defaults are computed here, so that the INSERT does not compute them again.
    Filter(Node *condition, Relation table, EState *estate, List *&columns)
        : settings_(*settings_of(table)), test_(ExecPrepareQual(list_make1(condition), estate)),
          defaults_(pg::allocate_array<ExprState *>(RelationGetNumberOfAttributes(table))) {
        Bitmapset *used = nullptr;
        pull_varattnos(condition, 1, &used);
        for (int member = -1; (member = bms_next_member(used, member)) >= 0;) {
            const auto column = static_cast<AttrNumber>(member + FirstLowInvalidHeapAttributeNumber);
            if (column <= 0 || TupleDescAttr(RelationGetDescr(table), column - 1)->attgenerated != '\0')
                ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
                        errmsg("WHERE of COPY into a collection cannot use system columns, generated columns or the "
                               "whole row"));
            if (column == settings_.id_column || column == settings_.day_column) {
                uses_derived_ = true;
            } else if (!list_member_int(columns, column)) {
                defaults_[column - 1] =
                    ExecPrepareExpr(reinterpret_cast<Expr *>(build_column_default(table, column)), estate);
                columns = lappend_int(columns, column);
            }
        }
    }

    // Of the row in the context's scan slot.
    bool passes(ExprContext *context) const {
        TupleTableSlot *row = context->ecxt_scantuple;
        for (size_t i = 0; i < defaults_.size(); ++i)
            if (defaults_[i] != nullptr)
                row->tts_values[i] = ExecEvalExpr(defaults_[i], context, &row->tts_isnull[i]);
        if (uses_derived_)
            pg::entry([&] { derive_columns(settings_, {}, row); });
        return ExecQual(test_, context);
    }

private:
    const Settings &settings_;
    ExprState *test_;
    std::span<ExprState *> defaults_;
    bool uses_derived_ = false;
};

class CopiedRows final : public RowStream {
public:
    CopiedRows(const CopyStmt *statement, Relation table, const char *query_text)
        : statement_(statement), table_(table), parse_(make_parsestate(nullptr)), estate_(CreateExecutorState()),
          slot_(ExecInitExtraTupleSlot(estate_, CreateTupleDescCopy(RelationGetDescr(table)), &TTSOpsVirtual)),
          columns_(CopyGetAttnums(RelationGetDescr(table), table, statement->attlist)) {
        parse_->p_sourcetext = query_text;
        addNSItemToQuery(parse_, addRangeTableEntryForRelation(parse_, table, RowExclusiveLock, nullptr, false, false),
                         false, true, true);
        if (statement->whereClause != nullptr) {
            Node *condition =
                transformWhereClause(parse_, pg::copy_node(statement->whereClause), EXPR_KIND_COPY_WHERE, "WHERE");
            assign_expr_collations(parse_, condition);
            filter_.emplace(condition, table, estate_, columns_);
        }
        GetPerTupleExprContext(estate_)->ecxt_scantuple = slot_;
    }

    const List *columns() const { return columns_; }

    bool next(Datum *values, bool *nulls) override {
        // Only now has the INSERT checked the user's privileges.
        if (copy_ == nullptr)
            begin();
        ExprContext *context = GetPerTupleExprContext(estate_);
        MemoryContext caller_context = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
        bool found = false;
        do {
            CHECK_FOR_INTERRUPTS();
            ResetExprContext(context);
            ExecClearTuple(slot_);
            found = NextCopyFrom(copy_, context, slot_->tts_values, slot_->tts_isnull);
        } while (found && (skip_malformed_row() || !passes_filter(context)));
        MemoryContextSwitchTo(caller_context);

        if (!found) {
            finished_reading_ = true;
            return false;
        }
        std::copy_n(slot_->tts_values, slot_->tts_nvalid, values);
        std::copy_n(slot_->tts_isnull, slot_->tts_nvalid, nulls);
        pgstat_progress_update_param(PROGRESS_COPY_TUPLES_PROCESSED, ++rows_);
        return true;
    }

    static void report_line(void *self) {
        const auto &rows = *static_cast<CopiedRows *>(self);
        if (rows.copy_ != nullptr && !rows.finished_reading_)
            CopyFromErrorCallback(rows.copy_);
    }

    void finish() {
#if PG_VERSION_NUM >= 170000
        if (copy_ != nullptr && copy_->num_errors > 0 && copy_->opts.log_verbosity >= COPY_LOG_VERBOSITY_DEFAULT)
            ereport(NOTICE, errmsg_plural("%llu row was skipped due to data type incompatibility",
                                          "%llu rows were skipped due to data type incompatibility", copy_->num_errors,
                                          static_cast<unsigned long long>(copy_->num_errors)));
#endif
        if (copy_ != nullptr)
            EndCopyFrom(copy_);
        FreeExecutorState(estate_);
    }

private:
    void begin() {
        MemoryContext caller_context = MemoryContextSwitchTo(estate_->es_query_cxt);
        copy_ = BeginCopyFrom(parse_, table_, nullptr, statement_->filename, statement_->is_program, nullptr,
                              statement_->attlist, statement_->options);
        MemoryContextSwitchTo(caller_context);
        // The INSERT computes them.
        copy_->num_defaults = 0;
    }

    bool passes_filter(ExprContext *context) {
        ExecStoreVirtualTuple(slot_);
        return !filter_ || filter_->passes(context);
    }

    // ON_ERROR ignore.
    bool skip_malformed_row() {
#if PG_VERSION_NUM >= 180000
        if (const int64 limit = copy_->opts.reject_limit; limit > 0 && copy_->num_errors > static_cast<uint64>(limit))
            ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
                    errmsg("more rows than REJECT_LIMIT (%lld) were malformed", static_cast<long long>(limit)));
#endif
#if PG_VERSION_NUM >= 170000
        return copy_->escontext != nullptr && std::exchange(copy_->escontext->error_occurred, false);
#else
        return false;
#endif
    }

    const CopyStmt *statement_;
    Relation table_;
    ParseState *parse_;
    EState *estate_;
    TupleTableSlot *slot_;
    List *columns_;
    std::optional<Filter> filter_;
    CopyFromState copy_ = nullptr;
    int64 rows_ = 0;
    bool finished_reading_ = false;
};

} // namespace

std::optional<uint64> try_copy_into_collection(const CopyStmt *statement, const char *query_text) {
    if (!statement->is_from || statement->relation == nullptr || is_refused(statement) || RecoveryInProgress())
        return std::nullopt;
    const Oid oid = RangeVarGetRelid(statement->relation, RowExclusiveLock, true);
    if (get_rel_relkind(oid) != RELKIND_PARTITIONED_TABLE)
        return std::nullopt;

    Relation table = table_open(oid, NoLock);
    std::optional<uint64> count;
    if (settings_of(table) != nullptr) {
        CopiedRows rows(statement, table, query_text);
        ErrorContextCallback context{error_context_stack, CopiedRows::report_line, &rows};
        error_context_stack = &context;
        count = insert_stream(table, rows.columns(), rows);
        error_context_stack = context.previous;
        rows.finish();
    }
    table_close(table, NoLock);
    return count;
}

} // namespace jsonlake::collection
