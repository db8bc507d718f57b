// Shreds the documents of bulk writes. A row and its reference are stored at once; the segment stays pending in memory
// until it is full, is read, or the statement ends.
#pragma once

#include "collection/reference.hpp"
#include "segment/reader.hpp"

namespace jsonlake::collection {

// jsonlake.load_memory, in kilobytes.
extern int load_memory_kb;

// Says that a command will write many rows, so that even its first are shredded.
void expect_bulk_write(CommandId command);

// Whether a document that this command writes should go to a segment.
bool wants_shredding(Relation relation, CommandId command, Datum jsonb);

// False for a document that is nested too deeply for a segment.
bool can_be_shredded(Datum jsonb);

// Stands for the command when a whole partition is rewritten in its best order.
constexpr CommandId compaction_command = InvalidCommandId;

// Returns nothing for a document that a segment cannot hold, which then stays inline.
std::optional<Reference> shred(Relation relation, CommandId command, Datum jsonb);

// Writes the segments that were begun by this command or a later one.
void flush_pending_segments(CommandId since = FirstCommandId);

// Writes the relation's pending segment, if it has one.
void flush_pending_segment(Oid relation);

// As open_segment, but it first writes a segment that is pending.
std::unique_ptr<segment::Segment> open_own_segment(Oid relation, SegmentId id);

// The (sub)transaction at this nesting level has ended.
void end_pending_segments(int level, bool committed);

} // namespace jsonlake::collection
