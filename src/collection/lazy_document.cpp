#include "collection/lazy_document.hpp"

#include "collection/shared_segment.hpp"
#include "pg/guard.hpp"

#include <list>

extern "C" {
#include "utils/inval.h"
}

namespace jsonlake::collection {
namespace {

constexpr size_t max_cached_segments = 20;
constexpr size_t cached_string_bytes = size_t{2} << 20;

// A row's size is asked for before its bytes, and a join has several rows in hand at once.
constexpr size_t max_built_documents = 4;

struct CachedSegment {
    Oid relation;
    SegmentId id;
    std::shared_ptr<segment::Segment> segment;
};

struct BuiltDocument {
    Oid relation = InvalidOid;
    Reference reference{};
    json::Bytes varlena;
};

// Most recently used first.
std::list<CachedSegment> cached_segments;
std::list<BuiltDocument> built_documents;

// After a TRUNCATE or a rewrite, an id may come to mean another segment. This can be called in the middle of a read,
// so it frees nothing.
void disown_entries(Datum /*argument*/, Oid relation) {
    const auto disown = [relation](auto &entries) {
        for (auto &entry : entries)
            if (relation == InvalidOid || entry.relation == relation)
                entry.relation = InvalidOid;
    };
    disown(cached_segments);
    disown(built_documents);
}

void follow_invalidations() {
    static bool following = false;
    if (!std::exchange(following, true))
        pg::call([] { CacheRegisterRelcacheCallback(disown_entries, 0); });
}

template <class Entry, class Matches>
bool move_to_front(std::list<Entry> &entries, Matches matches) {
    const auto found = std::ranges::find_if(entries, matches);
    if (found == entries.end())
        return false;
    entries.splice(entries.begin(), entries, found);
    return true;
}

std::string_view build(const LazyDocument &document) {
    const Reference reference = document.reference;
    const auto matches = [&](const BuiltDocument &built) {
        return built.reference.row == reference.row && built.reference.segment == reference.segment &&
               built.relation == document.relation;
    };
    if (move_to_front(built_documents, matches))
        return built_documents.front().varlena.view();

    if (built_documents.size() < max_built_documents)
        built_documents.emplace_back();
    built_documents.splice(built_documents.begin(), built_documents, std::prev(built_documents.end()));
    BuiltDocument &built = built_documents.front();
    built.relation = InvalidOid;
    built.varlena.resize(VARHDRSZ);
    segment::assemble(document.value(), built.varlena);
    SET_VARSIZE(built.varlena.data(), built.varlena.size());
    built.relation = document.relation;
    built.reference = reference;
    return built.varlena.view();
}

// The caller may be a sort, whose memory context cannot free anything, as reading a segment needs to.
std::string_view flat_bytes(ExpandedObjectHeader *header) {
    static MemoryContext scratch = nullptr;
    if (scratch == nullptr)
        scratch = AllocSetContextCreate(TopMemoryContext, "jsonlake document", ALLOCSET_DEFAULT_SIZES);
    MemoryContextReset(scratch);
    MemoryContext caller_context = MemoryContextSwitchTo(scratch);
    const std::string_view bytes = pg::entry([&] { return build(*reinterpret_cast<const LazyDocument *>(header)); });
    MemoryContextSwitchTo(caller_context);
    return bytes;
}

const ExpandedObjectMethods methods{
    .get_flat_size = [](ExpandedObjectHeader *header) -> Size { return flat_bytes(header).size(); },
    .flatten_into = [](ExpandedObjectHeader *header, void *result,
                       Size size) { flat_bytes(header).copy(static_cast<char *>(result), size); },
};

} // namespace

Datum LazyDocument::point_at(Oid in_relation, Reference at) {
    EOH_init_header(&header, &methods, nullptr);
    relation = in_relation;
    reference = at;
    return PointerGetDatum(header.eoh_ro_ptr);
}

segment::Value LazyDocument::value() const {
    segment::Segment &segment = cached_segment(relation, reference.segment);
    segment.trim(cached_string_bytes);
    return {segment.root(), segment.checked_row(reference.row)};
}

const LazyDocument *LazyDocument::from(Datum datum) {
    if (!VARATT_IS_EXTERNAL_EXPANDED(DatumGetPointer(datum)))
        return nullptr;
    const ExpandedObjectHeader *header = DatumGetEOHP(datum);
    return header->eoh_methods == &methods ? reinterpret_cast<const LazyDocument *>(header) : nullptr;
}

segment::Segment &cached_segment(Oid relation, SegmentId id) {
    const auto matches = [&](const CachedSegment &cached) { return cached.id == id && cached.relation == relation; };
    if (!move_to_front(cached_segments, matches)) {
        follow_invalidations();
        cached_segments.push_front({relation, id, open_reader(relation, id)});
        if (cached_segments.size() > max_cached_segments)
            cached_segments.pop_back();
    }
    return *cached_segments.front().segment;
}

void forget_cached_segments() {
    cached_segments.clear();
    built_documents.clear();
}

} // namespace jsonlake::collection
