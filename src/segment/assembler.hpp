// Builds the jsonb of a stored object or array from its columns.
#pragma once

#include "segment/reader.hpp"
#include "json/jsonb_writer.hpp"

namespace jsonlake::segment {

class Assembler {
public:
    explicit Assembler(Bytes &out) : out_(out) {}

    void write_container(Node &node, Tag tag, uint32_t rank);

private:
    void add(json::JsonbWriter &parent, Node &node, uint32_t index);
    void write_object(Node &node, uint32_t rank);

    template <class OnStored, class OnJsonb>
    void merge(const Node &node, size_t first, const std::optional<json::JsonbView> &remainder,
               const OnStored &on_stored, const OnJsonb &on_jsonb);

    Bytes &out_;
    Buffer<MemberValue> members_; // of the objects being written, innermost last
};

} // namespace jsonlake::segment
