#include "materialize/change_log.hpp"

#include "collection/partitions.hpp"
#include "materialize/definition.hpp"
#include "pg/relation_cache.hpp"

extern "C" {
#include "access/relation.h"
#include "catalog/partition.h"
}

namespace jsonlake::materialize {
namespace {

struct Position {
    size_t logged = 0;
    size_t taken = 0;
};

std::vector<Change> changes;
size_t taken = 0;
CommandId last_command = FirstCommandId;
std::vector<Position> subtransaction_starts;

pg::RelationCache<std::optional<Change>>
    replacements([](Relation partition) { return replacement_of(RelationGetRelid(partition)); }, true);

} // namespace

std::optional<Change> replacement_of(Oid partition) {
    if (!get_rel_relispartition(partition) || get_rel_relkind(partition) != RELKIND_RELATION)
        return std::nullopt;
    Relation parent = relation_open(get_partition_parent(partition, true), AccessShareLock);
    const Oid collection = RelationGetRelid(parent);
    const bool is_followed = !definitions_on(parent).empty();
    relation_close(parent, AccessShareLock);
    const auto range = is_followed ? collection::partition_range(partition) : std::nullopt;
    return range ? std::optional(Change{collection, range->first, {}, Change::Kind::PartitionReplaced}) : std::nullopt;
}

void log_change(const Change &change) {
    pg::entry([&] { changes.push_back(change); });
    // Marked as used, so that a statement in one of the writer's triggers gets a later one, and starts no refresh.
    last_command = GetCurrentCommandId(true);
}

void log_row(Relation partition, Change::Kind kind, ItemPointer row) {
    if (!partition->rd_rel->relispartition)
        return;
    if (const std::optional<Change> &change = replacements.get(partition))
        log_change({change->collection, change->first_day, *row, kind});
}

void log_replaced_partition(Oid partition) {
    if (const std::optional<Change> change = replacement_of(partition))
        log_change(*change);
}

bool has_changes_since(CommandId command) {
    return taken < changes.size() && last_command >= command;
}

std::vector<Change> take_changes() {
    std::vector<Change> result(changes.begin() + static_cast<ptrdiff_t>(taken), changes.end());
    // What the innermost subtransaction logged goes with it if it aborts, and so is not needed again.
    taken = subtransaction_starts.empty() ? 0 : subtransaction_starts.back().logged;
    changes.resize(taken);
    return result;
}

void begin_log_subtransaction() {
    pg::entry([] { subtransaction_starts.push_back({changes.size(), taken}); });
}

void end_log_subtransaction(bool committed) {
    // The library may have been loaded inside it.
    const Position start = subtransaction_starts.empty() ? Position{} : subtransaction_starts.back();
    if (!subtransaction_starts.empty())
        subtransaction_starts.pop_back();
    if (!committed) {
        changes.resize(start.logged);
        taken = start.taken;
    }
}

void clear_log() {
    std::vector<Change>().swap(changes);
    taken = 0;
    subtransaction_starts.clear();
}

} // namespace jsonlake::materialize
