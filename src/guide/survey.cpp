#include "guide/survey.hpp"

#include "collection/access_method.hpp"
#include "collection/bulk_writer.hpp"
#include "collection/lazy_document.hpp"
#include "collection/partitions.hpp"
#include "collection/settings.hpp"
#include "guide/segment_survey.hpp"
#include "pg/catalog.hpp"
#include "pg/jsonb_datum.hpp"
#include "pg/list.hpp"
#include "scan/heap_reader.hpp"

#include <map>

extern "C" {
#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "executor/spi.h"
#include "utils/date.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
}

namespace jsonlake::guide {
namespace {

using collection::SegmentId;

// Owned by a memory context, so that its methods may call PostgreSQL directly.
class Survey {
public:
    void prepare(MapOptions maps) {
        detects_maps_ = maps.detect;
        row_context_ = AllocSetContextCreate(CurrentMemoryContext, "jsonlake survey", ALLOCSET_DEFAULT_SIZES);
        if (maps.layout != nullptr)
            for_each_element(maps.layout, [this](Datum path) {
                const std::string_view text = pg::varlena_bytes(path);
                layout_.emplace(text);
            });
        if (maps.must_match)
            required_ = layout_;
    }

    // `read` adds all documents. It is called again after each finding of maps, and may stop early at one.
    template <class Read>
    const Path &run(const Read &read) {
        do {
            tree_.emplace(layout_, detects_maps_);
            has_found_maps_ = false;
            read();
            attempt([this] { tree_->finish(); });
        } while (has_found_maps_);
        if (tree_->root().values() > 0)
            tree_->require_maps(required_);
        return tree_->root();
    }

    void add_documents(ArrayType *documents) {
        for_each_element(documents, [this](Datum document) { add_document(document, 0); });
    }

    void add_partition(Relation partition, DayRange days) {
        const Oid oid = RelationGetRelid(partition);
        const std::optional<collection::DayRange> range = collection::partition_range(oid);
        const bool is_one_day = range && range->end == range->first + 1;
        const AttrNumber day_column = collection::settings_of(partition)->day_column;

        scan::HeapReader reader(CurrentMemoryContext);
        reader.begin({.partitions = {&oid, 1}}, GetActiveSnapshot());
        for (auto page = reader.next_page(); !page.empty() && !has_found_maps_; page = reader.next_page()) {
            for (const scan::HeapReader::Row &row : page) {
                const json::Day day = is_one_day ? range->first : day_of(row, partition, day_column);
                if (row.document == nullptr || !days.contains(day))
                    continue;
                if (OidIsValid(row.reference.segment))
                    add_reference(oid, row.reference, day);
                else
                    add_document(PointerGetDatum(row.document), day);
            }
        }
        reader.end();
        while (!pending_.empty())
            add_pending(pending_.begin());
    }

    // The executor checks privileges and applies policies.
    void add_by_query(Relation collection, DayRange days) {
        constexpr long batch_rows = 16;
        const Oid oid = RelationGetRelid(collection);
        const collection::Settings &settings = *collection::settings_of(collection);
        const char *day = pg::quoted_column_name(oid, settings.day_column);
        const char *query =
            psprintf("SELECT %s, %s FROM %s WHERE %s OPERATOR(pg_catalog.>=) $1 AND %s OPERATOR(pg_catalog.<=) $2", day,
                     pg::quoted_column_name(oid, settings.document_column), pg::qualified_name(oid), day, day);
        std::array<Oid, 2> types{DATEOID, DATEOID};
        std::array values{DateADTGetDatum(days.first), DateADTGetDatum(days.last)};

        SPI_connect();
        Portal cursor = SPI_cursor_open_with_args(nullptr, query, 2, types.data(), values.data(), nullptr, true, 0);
        for (uint64 count = batch_rows; count == batch_rows && !has_found_maps_;) {
            SPI_cursor_fetch(cursor, true, batch_rows);
            SPITupleTable *rows = SPI_tuptable;
            count = SPI_processed;
            for (HeapTuple row : std::span(rows->vals, count)) {
                bool is_null = false;
                const json::Day row_day = DatumGetDateADT(SPI_getbinval(row, rows->tupdesc, 1, &is_null));
                if (const Datum document = SPI_getbinval(row, rows->tupdesc, 2, &is_null); !is_null)
                    add_document(document, row_day);
            }
            SPI_freetuptable(rows);
        }
        SPI_cursor_close(cursor);
        SPI_finish();
    }

private:
    // A segment of which some rows have been seen.
    struct Pending {
        std::unique_ptr<segment::Segment> segment;
        std::vector<json::Day> days;
        size_t seen = 0;
    };
    using PendingSegments = std::map<SegmentId, Pending>;

    template <class Visit>
    static void for_each_element(ArrayType *array, const Visit &visit) {
        ArrayIterator elements = array_create_iterator(array, 0, nullptr);
        Datum element = 0;
        for (bool is_null = false; array_iterate(elements, &element, &is_null);)
            if (!is_null)
                visit(element);
        array_free_iterator(elements);
    }

    static json::Day day_of(const scan::HeapReader::Row &row, Relation partition, AttrNumber column) {
        HeapTupleData tuple{row.length, {}, InvalidOid, row.header};
        bool is_null = false;
        return DatumGetDateADT(heap_getattr(&tuple, column, RelationGetDescr(partition), &is_null));
    }

    template <class Add>
    void attempt(const Add &add) {
        if (has_found_maps_)
            return;
        MemoryContext caller_context = MemoryContextSwitchTo(row_context_);
        try {
            add();
        } catch (const PathTree::MapsFound &) {
            has_found_maps_ = true;
        }
        MemoryContextSwitchTo(caller_context);
        MemoryContextReset(row_context_);
    }

    void add_document(Datum jsonb, json::Day day) {
        attempt([&] {
            const std::string_view root = pg::call([&] { return pg::varlena_bytes(jsonb); });
            tree_->add(tree_->root(), json::JsonbView(root), {tree_->number_documents(1), day});
        });
    }

    void add_reference(Oid partition, collection::Reference reference, json::Day day) {
        if (current_ == pending_.end() || current_->first != reference.segment) [[unlikely]] {
            current_ = pending_.try_emplace(reference.segment).first;
            if (Pending &opened = current_->second; !opened.segment) {
                opened.segment = collection::open_own_segment(partition, reference.segment);
                opened.days.assign(opened.segment->documents(), unseen);
            }
        }
        Pending &pending = current_->second;
        pending.days[pending.segment->checked_row(reference.row)] = day;
        if (++pending.seen == pending.days.size())
            add_pending(current_);
    }

    void add_pending(PendingSegments::iterator pending) {
        attempt([&] { add_segment(*tree_, *pending->second.segment, pending->second.days); });
        pending_.erase(pending);
        current_ = pending_.end();
    }

    Layout layout_;
    Layout required_;
    bool detects_maps_ = false;
    bool has_found_maps_ = false;
    std::optional<PathTree> tree_;
    MemoryContext row_context_ = nullptr;
    PendingSegments pending_;
    PendingSegments::iterator current_ = pending_.end();
};

Survey &make_survey(MapOptions maps) {
    Survey &survey = *pg::make_owned<Survey>(CurrentMemoryContext);
    survey.prepare(maps);
    return survey;
}

// Storage is read directly only for a role that may see all of it, and only if all partitions have our layout.
bool may_read_storage(Oid collection, const List *partitions) {
    bool may = pg::may_select(collection) && check_enable_rls(collection, InvalidOid, false) != RLS_ENABLED;
    for (int i = 0; may && i < list_length(partitions); ++i) {
        Relation partition = relation_open(list_nth_oid(partitions, i), NoLock);
        may = collection::uses_access_method(partition) && collection::settings_of(partition) != nullptr;
        relation_close(partition, NoLock);
    }
    return may;
}

// Locked. Those of other days are not, so that a survey does not hold up their maintenance.
List *partitions_for(Relation collection, DayRange days) {
    List *partitions = NIL;
    const List *children = find_inheritance_children(RelationGetRelid(collection), NoLock);
    for (const Oid child : pg::each<Oid>(children)) {
        const std::optional<collection::DayRange> range = collection::partition_range(child);
        if (range && (range->first > days.last || range->end <= days.first))
            continue;
        if (Relation partition = try_relation_open(child, AccessShareLock)) {
            partitions = lappend_oid(partitions, child);
            relation_close(partition, NoLock);
        }
    }
    return partitions;
}

} // namespace

const Path &survey_collection(Relation collection, DayRange days, MapOptions maps) {
    Survey &survey = make_survey(maps);
    const List *partitions = partitions_for(collection, days);
    if (!may_read_storage(RelationGetRelid(collection), partitions))
        return survey.run([&] { survey.add_by_query(collection, days); });

    return survey.run([&] {
        for (const Oid partition_id : pg::each<Oid>(partitions)) {
            Relation partition = relation_open(partition_id, NoLock);
            survey.add_partition(partition, days);
            relation_close(partition, NoLock);
        }
    });
}

const Path &survey_documents(ArrayType *documents, MapOptions maps) {
    Survey &survey = make_survey(maps);
    return survey.run([&] { survey.add_documents(documents); });
}

} // namespace jsonlake::guide
