#include "scan/candidate.hpp"

#include "collection/access_method.hpp"
#include "collection/segment_store.hpp"
#include "collection/settings.hpp"
#include "pg/list.hpp"
#include "pg/memory.hpp"
#include "pg/tree.hpp"
#include "segment/hash.hpp"

extern "C" {
#include "access/table.h"
#include "catalog/partition.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "parser/parsetree.h"
}

namespace jsonlake::scan {
namespace {

constexpr char notes_mark = 0;

double rows_on_page(Relation partition, BlockNumber block) {
    const Buffer buffer = ReadBuffer(partition, block);
    LockBuffer(buffer, BUFFER_LOCK_SHARE);
    const double rows = PageGetMaxOffsetNumber(BufferGetPage(buffer));
    UnlockReleaseBuffer(buffer);
    return rows;
}

// Returns false if the scan cannot read it.
bool add_partition(Table &table, const RangeTblEntry *entry, const RelOptInfo *rel, std::span<Oid> oids,
                   std::span<collection::DayRange> days) {
    if (entry->relkind != RELKIND_RELATION)
        return entry->relkind == RELKIND_PARTITIONED_TABLE;
    Source &source = table.source;
    Relation partition = table_open(entry->relid, NoLock);
    const AttrNumber document = get_attnum(entry->relid, get_attname(source.relation, source.document_column, false));
    const bool is_readable =
        (collection::uses_access_method(partition) || partition->rd_tableam == GetHeapamTableAmRoutine()) &&
        collection::document_column(RelationGetDescr(partition)) == document;
    table.segment_pages += static_cast<double>(collection::toast_bytes(partition)) / BLCKSZ;
    table_close(partition, NoLock);

    const size_t index = source.partitions.size();
    const bool is_child =
        source.day_column != InvalidAttrNumber && get_partition_parent(entry->relid, true) == source.relation;
    oids[index] = entry->relid;
    days[index] =
        (is_child ? collection::partition_range(entry->relid) : std::nullopt).value_or(collection::DayRange{});
    source.partitions = oids.first(index + 1);
    source.days = days.first(index + 1);
    table.documents += rel->tuples;
    table.heap_pages += rel->pages;
    return is_readable;
}

bool lies_under(const PlannerInfo *root, Index member, Index table) {
    while (member != table && root->append_rel_array != nullptr && root->append_rel_array[member] != nullptr)
        member = root->append_rel_array[member]->parent_relid;
    return member == table;
}

uint64 table_fingerprint(const Table &table) {
    const std::span<const std::byte> oids = std::as_bytes(table.source.partitions);
    return segment::StringHash()({reinterpret_cast<const char *>(oids.data()), oids.size()}) +
           static_cast<uint64>(table.documents);
}

} // namespace

Notes *Notes::find(const RelOptInfo *rel) {
    auto *notes = rel != nullptr && rel->fdwroutine == nullptr ? static_cast<Notes *>(rel->fdw_private) : nullptr;
    return notes != nullptr && notes->mark == &notes_mark ? notes : nullptr;
}

Notes &Notes::of(RelOptInfo *rel) {
    if (find(rel) == nullptr)
        rel->fdw_private = pg::allocate(Notes{&notes_mark});
    return *find(rel);
}

AttrNumber scanned_column(Relation relation) {
    if (collection::uses_access_method(relation))
        return collection::document_column(RelationGetDescr(relation));
    const collection::Settings *settings =
        relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE ? collection::settings_of(relation) : nullptr;
    return settings != nullptr ? settings->document_column : InvalidAttrNumber;
}

void correct_size(Relation partition, RelOptInfo *rel) {
    if (partition->rd_rel->reltuples > 0 && partition->rd_rel->relpages > 0)
        return;
    rel->pages = RelationGetNumberOfBlocks(partition);
    rel->tuples = 0;
    // Rows with references are all of one size. A bulk write leaves empty pages at the end, to be found by bisection.
    BlockNumber filled = 0;
    for (BlockNumber end = rel->pages, probe = end - 1; filled < end; probe = filled + (end - filled) / 2) {
        if (const double rows = rows_on_page(partition, probe); rows > 0) {
            filled = probe + 1;
            rel->tuples = rows;
        } else {
            end = probe;
        }
    }
    if (filled > 1)
        rel->tuples += rows_on_page(partition, (filled - 1) / 2) * (filled - 1);
    for (IndexOptInfo *index : pg::each<IndexOptInfo>(rel->indexlist))
        index->tuples = index->indpred == NIL ? rel->tuples : std::min(index->tuples, rel->tuples);
}

const Table *describe_table(PlannerInfo *root, RelOptInfo *rel) {
    // The notes are made when the planner first meets the table.
    Notes *notes = rel->rtekind == RTE_RELATION ? Notes::find(rel) : nullptr;
    if (notes == nullptr || notes->table != nullptr || IS_DUMMY_REL(rel))
        return notes != nullptr ? notes->table : nullptr;

    const RangeTblEntry *entry = planner_rt_fetch(rel->relid, root);
    Relation relation = table_open(entry->relid, NoLock);
    Table table{rel, {entry->relid, rel->relid, scanned_column(relation)}};
    const collection::Settings *settings = collection::settings_of(relation);
    if (settings != nullptr && collection::is_partitioned_by_day(relation, settings->day_column))
        table.source.day_column = settings->day_column;
    table_close(relation, NoLock);

    const std::span<Oid> oids = pg::allocate_array<Oid>(root->simple_rel_array_size);
    const auto days = pg::allocate_array<collection::DayRange>(root->simple_rel_array_size);
    for (int i = 1; i < root->simple_rel_array_size; ++i) {
        RelOptInfo *member = root->simple_rel_array[i];
        // An inheritance parent's own rows come again as those of its first child.
        const bool is_leaf = member != nullptr && lies_under(root, i, rel->relid) && !root->simple_rte_array[i]->inh;
        if (is_leaf && !IS_DUMMY_REL(member) && !add_partition(table, root->simple_rte_array[i], member, oids, days))
            return nullptr;
    }
    return notes->table = pg::allocate(table);
}

const Lineage *describe_lineage(PlannerInfo *root, RelOptInfo *rel) {
    if (const Notes *notes = Notes::find(rel); notes != nullptr && notes->lineage != nullptr)
        return notes->lineage;
    if (const Table *table = describe_table(root, rel))
        return Notes::of(rel).lineage = pg::allocate(Lineage{table, {}, table_fingerprint(*table)});

    const RangeTblEntry *entry = planner_rt_fetch(rel->relid, root);
    Node *call = entry->rtekind == RTE_TABLEFUNC ? pg::as_node(entry->tablefunc)
                 : entry->rtekind == RTE_FUNCTION && list_length(entry->functions) == 1
                     ? static_cast<Node *>(linitial(entry->functions))
                     : nullptr;
    int before = 0;
    if (call == nullptr || !bms_get_singleton_member(rel->direct_lateral_relids, &before))
        return nullptr;
    const Lineage *parent = describe_lineage(root, root->simple_rel_array[before]);
    const std::optional<Unnesting> unnesting =
        parent != nullptr ? parse_unnesting(call = without_placeholders(call)) : std::nullopt;
    if (!unnesting)
        return nullptr;

    // It must read the document, or an element of an array in that.
    const Var *source = unnesting->source.root;
    const bool reads_a_place = parent->functions.empty()
                                   ? source->varattno == parent->table->source.document_column
                                   : parse_unnesting(parent->functions.back().call)->kind == Unnesting::Kind::Elements;
    if (source->varno != before || !reads_a_place)
        return nullptr;
    return Notes::of(rel).lineage = pg::allocate(
               Lineage{parent->table, appended(parent->functions, {rel->relid, call, false, entry->funcordinality}),
                       31 * parent->fingerprint + fingerprint_of(call)});
}

// A node's text spells out each byte of a constant, which is slow for a COLUMNS clause.
uint64 fingerprint_of(Node *expression) {
    uint64 constants = 0;
    const Node *rest = pg::replace_nodes(expression, [&constants](Node *part) -> Node * {
        const Const *constant = IsA(part, Const) ? castNode(Const, part) : nullptr;
        if (constant == nullptr || constant->constlen != -1 || constant->constisnull)
            return nullptr;
        constants = 31 * constants + segment::StringHash()(pg::varlena_bytes(constant->constvalue));
        return pg::as_node(makeNode(CaseTestExpr));
    });
    return constants ^ segment::StringHash()(nodeToString(rest));
}

Node *without_placeholders(Node *expression) {
    return pg::replace_nodes(expression, [](Node *part) {
        return IsA(part, PlaceHolderVar) ? without_placeholders(pg::as_node(castNode(PlaceHolderVar, part)->phexpr))
                                         : nullptr;
    });
}

} // namespace jsonlake::scan
