// jsonlake.read: the documents of files as rows, in order. Threads fetch them, and the backend parses.
#include "load/extractor.hpp"
#include "load/feed.hpp"
#include "load/row_list.hpp"
#include "pg/memory.hpp"

extern "C" {
#include "access/htup_details.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
}

namespace jsonlake::load {
namespace {

// The positions of jsonlake.read's arguments.
enum Argument : uint8_t { location_argument, source_date_argument, source_options_argument };

class DocumentReader final : Extractor {
public:
    explicit DocumentReader(const Source &source) : Extractor(source.unpack), feed_(source, true) {}

    void start() {
        feed_.list();
        feed_.start(1);
    }

    // Moves to the next document, if there is one.
    bool advance() {
        for (++row_; row_ >= rows_.size(); row_ = 0) {
            const std::optional<Chunk> chunk = feed_.next();
            if (!chunk)
                return false;
            rows_ = {};
            file_ = chunk->file;
            for (const json::Piece &piece : chunk->pieces)
                extract(piece);
        }
        return true;
    }

    const Origin &origin() const { return rows_.origin(row_); }
    std::string_view jsonb() const { return rows_.jsonb(row_); }

private:
    void accept(const json::TapeView &document, size_t /*source_bytes*/) override {
        rows_.add(document, {file_, line()});
    }
    void refuse(const Fault &fault) override { throw at_line(fault.error, {file_, line()}); }

    Feed feed_;
    File *file_ = nullptr;
    RowList rows_;
    size_t row_ = 0;
};

// The reader and its threads end with the call's memory, also after an error or a LIMIT.
void begin_reading(FunctionCallInfo fcinfo) {
    if (PG_ARGISNULL(location_argument))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("location must not be null"));
    if (GetDatabaseEncoding() != PG_UTF8)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("jsonlake.read() needs a database in the UTF8 encoding"));
    FuncCallContext *call = SRF_FIRSTCALL_INIT();
    MemoryContext caller_context = MemoryContextSwitchTo(call->multi_call_memory_ctx);
    get_call_result_type(fcinfo, nullptr, &call->tuple_desc);
    BlessTupleDesc(call->tuple_desc);
    const Source &source = read_source(fcinfo->args[location_argument], fcinfo->args[source_date_argument],
                                       SourceOptions::from(&fcinfo->args[source_options_argument]));
    auto *reader = pg::make_owned<DocumentReader>(CurrentMemoryContext, source);
    call->user_fctx = reader;
    MemoryContextSwitchTo(caller_context);
    reader->start();
}

Datum read_rows(FunctionCallInfo fcinfo) {
    if (SRF_IS_FIRSTCALL())
        begin_reading(fcinfo);
    FuncCallContext *call = SRF_PERCALL_SETUP();
    DocumentReader &reader = *static_cast<DocumentReader *>(call->user_fctx);
    if (!reader.advance())
        SRF_RETURN_DONE(call);
    std::array values{pg::varlena_datum(reader.origin().file->object.name), UInt64GetDatum(reader.origin().line),
                      pg::varlena_datum(reader.jsonb())};
    std::array<bool, values.size()> nulls{};
    SRF_RETURN_NEXT(call, HeapTupleGetDatum(heap_form_tuple(call->tuple_desc, values.data(), nulls.data())));
}

} // namespace
} // namespace jsonlake::load

JSONLAKE_SQL_FUNCTION(jsonlake_read_rows, jsonlake::load::read_rows)
