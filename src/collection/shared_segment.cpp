#include "collection/shared_segment.hpp"

#include "collection/bulk_writer.hpp"

namespace jsonlake::collection {
namespace {

Oid shared_relation = InvalidOid;
SegmentId shared_id = InvalidOid;
std::shared_ptr<segment::Segment> shared_reader; // null until a query needs it

} // namespace

std::shared_ptr<segment::Segment> open_reader(Oid relation, SegmentId id) {
    if (relation != shared_relation || id != shared_id)
        return open_own_segment(relation, id);
    if (!shared_reader) {
        shared_reader = open_own_segment(relation, id);
        shared_reader->keep_blocks(true);
    }
    return shared_reader;
}

void share_segment(Oid relation, SegmentId id) {
    stop_sharing_segment();
    shared_relation = relation;
    shared_id = id;
}

void stop_sharing_segment() {
    // The cache of lazy documents may hold on to it.
    if (shared_reader)
        std::exchange(shared_reader, nullptr)->keep_blocks(false);
    shared_relation = InvalidOid;
}

} // namespace jsonlake::collection
