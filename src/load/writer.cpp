#include "load/writer.hpp"

#include "collection/access_method.hpp"
#include "collection/document.hpp"
#include "collection/partitions.hpp"
#include "collection/row_stream.hpp"
#include "collection/segment_store.hpp"
#include "materialize/refresh.hpp"
#include "pg/batch_inserter.hpp"
#include "pg/catalog.hpp"
#include "pg/memory.hpp"
#include "segment/hash.hpp"
#include "segment/value.hpp"

extern "C" {
#include "access/table.h"
#include "catalog/pg_trigger.h"
#include "utils/date.h"
#include "utils/rls.h"
}

namespace jsonlake::load {
namespace {

using collection::Settings;

bool has_own_insert_triggers(Relation table) {
    const TriggerDesc *triggers = table->trigdesc;
    for (int i = 0; triggers != nullptr && i < triggers->numtriggers; ++i) {
        const Trigger &trigger = triggers->triggers[i];
        if (TRIGGER_FOR_INSERT(trigger.tgtype) && !pg::is_own_function(trigger.tgfoid, "jsonlake_refresh_trigger"))
            return true;
    }
    return false;
}

// Whether the table has nothing but what create_collection gave it, and indexes.
bool is_plain(Relation table) {
    const Settings *settings = collection::settings_of(table);
    TupleDesc descriptor = RelationGetDescr(table);
    if (settings == nullptr || descriptor->constr->num_check != 1 || table->rd_rules != nullptr ||
        has_own_insert_triggers(table))
        return false;
    for (int column = 1; column <= descriptor->natts; ++column) {
        const Oid expected_type = column == settings->id_column         ? TEXTOID
                                  : column == settings->day_column      ? DATEOID
                                  : column == settings->document_column ? JSONBOID
                                                                        : InvalidOid; // as a dropped column has
        if (TupleDescAttr(descriptor, column - 1)->atttypid != expected_type)
            return false;
    }
    return true;
}

// Runs `write`, adding to PostgreSQL's errors the file and line that `current_origin` returns, unless that is null.
template <class CurrentOrigin, class Write>
void naming_lines(CurrentOrigin current_origin, Write write) {
    const auto name_line = [](void *argument) {
        if (const Origin *origin = (*static_cast<CurrentOrigin *>(argument))())
            errcontext("loading line " UINT64_FORMAT " of \"%s\"", origin->line, origin->file->object.name.c_str());
    };
    ErrorContextCallback callback{error_context_stack, name_line, &current_origin};
    error_context_stack = &callback;
    // An exception would leave the callback on PostgreSQL's stack.
    pg::entry(write);
    error_context_stack = callback.previous;
}

Datum id_of(const LoadedSegment &segment, uint32 row) {
    return collection::id_text(json::JsonbView(segment.ids.jsonb(row)));
}

void insert_segment(Relation partition, const LoadedSegment &segment) {
    const Settings &settings = *collection::settings_of(partition);
    const collection::SegmentId id = collection::new_segment_id(partition);
    collection::WriteProgress progress;
    collection::write_segment(partition, id, segment.encoded, 0, progress);

    const int columns = RelationGetNumberOfAttributes(partition);
    const std::span<Datum> values = pg::allocate_array<Datum>(columns);
    const std::span<bool> nulls = pg::allocate_array<bool>(columns);
    std::ranges::fill(nulls, true);
    nulls[settings.id_column - 1] = nulls[settings.day_column - 1] = nulls[settings.document_column - 1] = false;
    values[settings.day_column - 1] = DateADTGetDatum(segment.day);

    pg::BatchInserter rows(partition, collection::write_observer.row_added);
    const auto current_origin = [&] {
        const size_t row = rows.finished_rows();
        return row < segment.encoded.documents ? &segment.ids.origin(row) : nullptr;
    };
    naming_lines(current_origin, [&] {
        for (uint32 row = 0; row < segment.encoded.documents; ++row) {
            const collection::StoredReference reference({id, row});
            values[settings.id_column - 1] = id_of(segment, row);
            values[settings.document_column - 1] = reference.datum();
            rows.add(values.data(), nulls.data());
        }
        rows.finish();
    });
}

// Returns false if the rows must go through an INSERT instead.
bool try_insert_segment(Oid oid, const LoadedSegment &segment) {
    Relation partition = table_open(oid, NoLock);
    const bool direct =
        collection::uses_access_method(partition) && !RelationIsLogicallyLogged(partition) && is_plain(partition);
    if (direct)
        insert_segment(partition, segment);
    table_close(partition, NoLock);
    return direct;
}

class EncodedSource final : public segment::Source {
public:
    explicit EncodedSource(const segment::Encoded &encoded) {
        for (const std::string &part : encoded.parts)
            bytes_ += part;
    }
    void read(uint64_t offset, std::span<char> into) override { bytes_.copy(into.data(), into.size(), offset); }

private:
    std::string bytes_;
};

// The documents of a segment as jsonb, and of all that `later` yields unless that is null.
class Documents final : public collection::RowStream {
public:
    Documents(Relation collection, const Settings &settings, const LoadedSegment *first, Intake *later)
        : columns_(RelationGetNumberOfAttributes(collection)), settings_(settings), later_(later), loaded_(first) {}

    // Of the first segment's documents with one id, leaves out all but the last.
    void skip_superseded() {
        const std::span<std::string_view> ids = pg::allocate_array<std::string_view>(loaded_->ids.size());
        for (uint32 row = 0; row < ids.size(); ++row)
            ids[row] = pg::varlena_bytes(id_of(*loaded_, row));
        segment::StringMap<bool> seen(ids.size());
        is_superseded_.resize(ids.size());
        for (size_t row = ids.size(); row-- > 0;)
            is_superseded_[row] = !seen.try_emplace(ids[row]).second;
    }

    bool next(Datum *values, bool *nulls) override {
        origin_ = nullptr;
        if (!assemble_next())
            return false;
        origin_ = &loaded_->ids.origin(row_ - 1);
        std::fill_n(nulls, columns_, true);
        nulls[settings_.day_column - 1] = nulls[settings_.document_column - 1] = nulls[settings_.id_column - 1] = false;
        values[settings_.id_column - 1] = id_of(*loaded_, row_ - 1);
        values[settings_.day_column - 1] = DateADTGetDatum(loaded_->day);
        values[settings_.document_column - 1] = pg::varlena_datum(root_.view());
        return true;
    }

    // Of the document being inserted, if there is one.
    const Origin *origin() const { return origin_; }

private:
    bool assemble_next() {
        if (loaded_ != nullptr && row_ == loaded_->encoded.documents) {
            loaded_ = later_ != nullptr ? later_->next() : nullptr;
            row_ = 0;
        }
        if (loaded_ == nullptr)
            return false;
        if (row_ == 0)
            segment_ = std::make_unique<segment::Segment>(std::make_unique<EncodedSource>(loaded_->encoded));
        while (row_ < is_superseded_.size() && is_superseded_[row_])
            ++row_;
        constexpr size_t kept_string_bytes = size_t{2} << 20;
        segment_->trim(kept_string_bytes);
        root_.clear();
        segment::assemble(segment::Value(segment_->root(), row_++), root_);
        return true;
    }

    int columns_;
    const Settings &settings_;
    Intake *later_;
    const LoadedSegment *loaded_;
    std::vector<bool> is_superseded_;
    std::unique_ptr<segment::Segment> segment_;
    uint32 row_ = 0;
    const Origin *origin_ = nullptr;
    json::Bytes root_;
};

const char *conflict_clause(Relation collection, const Settings &settings, OnDuplicate on_duplicate) {
    if (on_duplicate == OnDuplicate::Error)
        return "";
    const auto name = [&](AttrNumber column) { return pg::quoted_column_name(RelationGetRelid(collection), column); };
    const char *document = name(settings.document_column);
    return psprintf("ON CONFLICT (%s, %s) DO %s", name(settings.day_column), name(settings.id_column),
                    on_duplicate == OnDuplicate::Skip ? "NOTHING"
                                                      : psprintf("UPDATE SET %s = excluded.%s", document, document));
}

// Takes all segments that are left, except that to replace it takes only one: no statement may update a row twice.
uint64 insert_documents(Relation collection, const LoadedSegment *first, Intake &intake, OnDuplicate on_duplicate) {
    const Settings &settings = *collection::settings_of(collection);
    const bool replaces = on_duplicate == OnDuplicate::Replace;
    auto *documents =
        pg::make_owned<Documents>(CurrentMemoryContext, collection, settings, first, replaces ? nullptr : &intake);
    if (replaces)
        documents->skip_superseded();

    const List *columns = list_make3_int(settings.id_column, settings.day_column, settings.document_column);
    const char *clause = conflict_clause(collection, settings, on_duplicate);
    uint64 inserted = 0;
    naming_lines([&] { return documents->origin(); },
                 [&] { inserted = collection::insert_stream(collection, columns, *documents, clause); });
    return inserted;
}

} // namespace

uint64 write_all(Relation collection, Intake &intake, OnDuplicate on_duplicate) {
    const bool plain = on_duplicate == OnDuplicate::Error && is_plain(collection) &&
                       check_enable_rls(RelationGetRelid(collection), InvalidOid, false) != RLS_ENABLED;
    collection::PartitionMaker partitions(collection, collection::settings_of(collection)->monthly);
    MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "jsonlake load", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller_context = MemoryContextSwitchTo(context);

    uint64 documents = 0;
    while (const LoadedSegment *segment = intake.next()) {
        if (plain)
            partitions.make_missing(segment->days_to_come);
        if (plain && try_insert_segment(partitions.ensure(segment->day), *segment)) {
            documents += segment->encoded.documents;
            // Now, while the threads work on and the segment's pages are at hand.
            materialize::refresh_changed();
        } else {
            documents += insert_documents(collection, segment, intake, on_duplicate);
        }
        MemoryContextReset(context);
    }

    MemoryContextSwitchTo(caller_context);
    MemoryContextDelete(context);
    return documents;
}

} // namespace jsonlake::load
