#include "collection/bulk_writer.hpp"

#include "collection/background_builder.hpp"
#include "collection/segment_store.hpp"
#include "error.hpp"
#include "pg/list.hpp"
#include "pg/memory.hpp"
#include "pg/relation_cache.hpp"
#include "segment/memory_budget.hpp"

#include <map>

extern "C" {
#include "access/detoast.h"
#include "access/genam.h"
#include "access/heapam.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
}

namespace jsonlake::collection {

int load_memory_kb;

namespace {

// A command that nobody has announced counts as bulk once it has written this much.
constexpr uint64 bulk_rows = 100;
constexpr uint64 bulk_bytes = uint64{2} << 20;

struct Pending {
    SegmentId id;
    int owner_level; // of the oldest subtransaction with rows in it
    CommandId command;
    std::unique_ptr<BackgroundBuilder> builder; // null once encoded, or if a failure has spoilt it
    std::optional<segment::Encoded> encoded;
    WriteProgress progress;

    size_t memory_bytes() const { return builder ? builder->memory_bytes() : 0; }
};

struct Command {
    uint64 rows = 0;
    uint64 bytes = 0;
    bool is_announced = false;
    // One that reads its own rows back as it goes would write a segment for each.
    bool rereads = false;

    bool is_bulk() const { return is_announced || rows > bulk_rows || bytes >= bulk_bytes; }
};

std::map<Oid, Pending> pending; // by relation
segment::MemoryBudget budget;

// Those that are running: a trigger's commands take turns with the one that fires it.
std::map<CommandId, Command> commands;

Command &command_of(CommandId id) {
    return *pg::entry([&] { return &commands[id]; });
}

// Other backends evaluate such an index for rows that are not committed, and could not read a pending segment.
bool has_index_on_unfinished_rows(Relation relation) {
    const AttrNumber document = document_column(RelationGetDescr(relation));
    bool found = false;
    for (const Oid index_id : pg::each<Oid>(RelationGetIndexList(relation))) {
        Relation index = index_open(index_id, AccessShareLock);
        const IndexInfo *info = BuildIndexInfo(index);
        const AttrNumber *end = info->ii_IndexAttrNumbers + info->ii_NumIndexAttrs;
        const bool may_read_document = info->ii_Expressions != NIL || info->ii_Predicate != NIL ||
                                       std::find(info->ii_IndexAttrNumbers, end, document) != end;
        found |=
            may_read_document && (info->ii_Unique || info->ii_ExclusionOps != nullptr || info->ii_Am == BRIN_AM_OID);
        index_close(index, AccessShareLock);
    }
    return found;
}

pg::RelationCache<bool> indexes_unfinished_rows(has_index_on_unfinished_rows, false);

const segment::Encoded *encode(Pending &segment) {
    if (segment.encoded)
        return &*segment.encoded;
    if (!segment.builder)
        throw Error(sqlstate::internal_error, "could not write a segment after an earlier failure");
    return &segment.encoded.emplace(std::exchange(segment.builder, nullptr)->finish());
}

void flush(Oid relation) {
    Pending &segment = pending.find(relation)->second;
    const segment::Encoded *encoded = pg::entry([&] { return encode(segment); });

    // A deeper subtransaction may abort and leave the rows. Frozen chunks outlive it.
    const int options = GetCurrentTransactionNestLevel() > segment.owner_level ? HEAP_INSERT_FROZEN : 0;
    Relation table = table_open(relation, NoLock);
    write_segment(table, segment.id, *encoded, options, segment.progress);
    table_close(table, NoLock);
    pending.erase(relation);
}

Pending &pending_for(Relation relation, CommandId command) {
    const Oid oid = RelationGetRelid(relation);
    if (const auto found = pending.find(oid); found != pending.end()) {
        if (found->second.builder && !found->second.builder->full())
            return found->second;
        flush(oid);
    }
    const SegmentId id = new_segment_id(relation);
    const bool compacted = command == compaction_command;
    return *pg::entry([&] {
        Pending segment{id, GetCurrentTransactionNestLevel(), command, std::make_unique<BackgroundBuilder>(compacted)};
        return &pending.emplace(oid, std::move(segment)).first->second;
    });
}

uint32 add_document(Pending &segment, std::string_view jsonb) {
    std::unique_ptr<BackgroundBuilder> builder = std::move(segment.builder);
    const uint32 row = builder->add(jsonb);
    segment.builder = std::move(builder);
    budget.count(jsonb.size());
    return row;
}

} // namespace

void expect_bulk_write(CommandId command) {
    command_of(command).is_announced = true;
}

bool wants_shredding(Relation relation, CommandId command, Datum jsonb) {
    // Logical decoding would send the reference. A table that is being rewritten sends nothing.
    if (RelationIsLogicallyLogged(relation) && !OidIsValid(relation->rd_rel->relrewrite))
        return false;

    Command &state = command_of(command);
    ++state.rows;
    if (!state.is_bulk()) {
        state.bytes += toast_raw_datum_size(jsonb);
        return false;
    }
    return !state.rereads && !indexes_unfinished_rows.get(relation);
}

bool can_be_shredded(Datum jsonb) {
    varlena *whole = PG_DETOAST_DATUM_PACKED(jsonb);
    const bool fits = BackgroundBuilder::takes(pg::varlena_bytes(PointerGetDatum(whole)));
    if (PointerGetDatum(whole) != jsonb)
        pfree(whole);
    return fits;
}

std::optional<Reference> shred(Relation relation, CommandId command, Datum jsonb) {
    budget.enforce(static_cast<size_t>(load_memory_kb) * 1024, pending, [](auto largest) { flush(largest->first); });
    // Detoasting may read, and so flush, a pending segment.
    varlena *whole = PG_DETOAST_DATUM_PACKED(jsonb);
    const std::string_view bytes = pg::varlena_bytes(PointerGetDatum(whole));

    std::optional<Reference> reference;
    if (BackgroundBuilder::takes(bytes)) {
        Pending &segment = pending_for(relation, command);
        reference = {segment.id, pg::entry([&] { return add_document(segment, bytes); })};
    }
    if (PointerGetDatum(whole) != jsonb)
        pfree(whole);
    return reference;
}

void flush_pending_segments(CommandId since) {
    for (auto next = pending.begin(); next != pending.end();)
        if (const auto &[relation, segment] = *next++; segment.command >= since)
            flush(relation);
    // A command that goes on all the same counts anew, so that one that is stopped at every row stays inline.
    commands.erase(commands.lower_bound(since), commands.end());
}

void flush_pending_segment(Oid relation) {
    if (pending.contains(relation))
        flush(relation);
}

std::unique_ptr<segment::Segment> open_own_segment(Oid relation, SegmentId id) {
    if (const auto found = pending.find(relation); found != pending.end() && found->second.id == id) {
        commands[found->second.command].rereads = true;
        pg::call([&] { flush(relation); });
    }
    return open_segment(relation, id);
}

void end_pending_segments(int level, bool committed) {
    if (!committed)
        std::erase_if(pending, [level](const auto &entry) { return entry.second.owner_level >= level; });
    for (auto &[relation, segment] : pending)
        segment.owner_level = std::min(segment.owner_level, level - 1);
    if (level == 1)
        commands.clear();
}

} // namespace jsonlake::collection
