// What a heap row holds in place of a document that is in a segment.
#pragma once

#include "pg/postgres.hpp"
#include "segment/format.hpp"
#include "json/jsonb_format.hpp"

#include <array>
#include <optional>

namespace jsonlake::collection {

// The chunk_id of a segment's chunks in the TOAST table.
using SegmentId = Oid;

struct Reference {
    SegmentId segment;
    uint32 row;
};

// A reference is stored as a jsonb null with seven bytes of content. No jsonb that PostgreSQL makes looks like that,
// yet whatever reads the row without the access method, such as logical decoding, finds nothing wrong.
class StoredReference {
public:
    explicit StoredReference(Reference reference) {
        SET_VARSIZE(bytes_.data(), VARHDRSZ + size);
        json::store(&bytes_[VARHDRSZ], signature);
        json::store(&bytes_[VARHDRSZ + sizeof signature], uint64{reference.row} << 32 | reference.segment);
    }

    Datum datum() const { return PointerGetDatum(bytes_.data()); }

    static std::optional<Reference> parse(Datum jsonb) {
        const auto *value = reinterpret_cast<const varlena *>(DatumGetPointer(jsonb));
        if (VARSIZE_ANY_EXHDR(value) != size || VARATT_IS_EXTERNAL(value) || VARATT_IS_COMPRESSED(value) ||
            json::load<uint64>(VARDATA_ANY(value)) != signature)
            return std::nullopt;
        const uint64 content = json::load<uint64>(VARDATA_ANY(value) + size - sizeof content) >> 8;
        return Reference{static_cast<SegmentId>(content), static_cast<uint32>(content >> 32)};
    }

private:
    static constexpr uint32 content_bytes = 7;
    static_assert(segment::max_documents <= 1 << 24);

    static constexpr uint64 signature = [] {
        using namespace json::jsonb_format;
        return uint64{null_type | has_offset | content_bytes} << 32 | array_flag | scalar_flag | 1;
    }();
    static constexpr uint32 size = sizeof signature + content_bytes;

    alignas(uint32) std::array<char, VARHDRSZ + size + 1> bytes_;
};

// The column of a json_collection table that may hold references: the first whose base type is jsonb, or none.
AttrNumber document_column(TupleDesc descriptor);

} // namespace jsonlake::collection
