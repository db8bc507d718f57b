#include "segment/shapes.hpp"

#include "segment/hash.hpp"
#include "segment/value.hpp"
#include "json/vectorize.hpp"

#include <span>

#include "no_postgres.hpp"

namespace jsonlake::segment {
namespace {

using json::JsonbView;
using json::Kind;

constexpr int shape_levels = 3;

void add_paths(const JsonbView &value, uint64_t path_hash, int levels, ShapeClasses::Shape &shape) {
    if (levels == 0)
        return;
    if (value.kind() == Kind::Array && value.size() > 0)
        add_paths(value.element(0), path_hash, levels - 1, shape);
    if (value.kind() == Kind::Object)
        value.for_each_member([&](std::string_view key, const JsonbView &member) {
            const uint64_t hash = StringHash()(key) + 31 * path_hash;
            shape.set(hash % shape.size());
            add_paths(member, hash, levels - 1, shape);
        });
}

// Compiled for processors that count bits in one instruction, too.
JSONLAKE_VECTORIZED int find_similar(const ShapeClasses::Shape &shape, std::span<const ShapeClasses::Shape> classes) {
    int number = 0;
    for (const ShapeClasses::Shape &other : classes) {
        if (shape == other || 2 * (shape & other).count() >= (shape | other).count())
            break;
        ++number;
    }
    return number;
}

struct PathCounts {
    uint64_t paths = 0;
    uint64_t uses = 0; // by a document each
    bool lacks_nodes = false;
};

void count_paths(Node &node, int levels, uint32_t documents, PathCounts &counts) {
    if (levels == 0)
        return;
    counts.lacks_nodes |= node.remainder() != nullptr;
    if (node.elements() != nullptr)
        count_paths(*node.elements(), levels - 1, documents, counts);
    for (const auto &member : node.members()) {
        ++counts.paths;
        uint32_t uses = std::max(member->documents_with(Tag::False), member->documents_with(Tag::True));
        for (const Tag tag : {Tag::Null, Tag::Decimal, Tag::Raw, Tag::String, Tag::Object, Tag::Array})
            uses += member->documents_with(tag);
        counts.uses += std::min(uses, documents);
        count_paths(*member, levels - 1, documents, counts);
    }
}

// Judged by a sample several times the number of classes. It is taken in runs, since shapes often come in turns.
bool has_common_shapes(Node &root) {
    constexpr uint32_t runs = 8;
    constexpr uint32_t run_rows = ShapeClasses::max_classes;
    const uint32_t step = std::max(root.count() / runs, run_rows);
    ShapeClasses classes;
    Bytes document;
    uint32_t sampled = 0;
    uint32_t left_over = 0;
    for (uint32_t first = 0; first < root.count(); first += step) {
        for (uint32_t row = first; row < std::min(first + run_rows, root.count()); ++row, ++sampled) {
            document.clear();
            assemble(Value(root, row), document);
            left_over += classes.classify(JsonbView(document.view())) == ShapeClasses::max_classes - 1 ? 1 : 0;
        }
    }
    return 4 * left_over < 3 * sampled;
}

} // namespace

bool gains_from_sorting(Node &root) {
    PathCounts counts;
    count_paths(root, shape_levels, root.count(), counts);
    const bool has_one_shape = 4 * counts.uses >= 3 * counts.paths * root.count();
    return counts.lacks_nodes || (!has_one_shape && has_common_shapes(root));
}

int ShapeClasses::classify(const JsonbView &document) {
    Shape shape;
    add_paths(document, 0, shape_levels, shape);

    if (const int similar = find_similar(shape, std::span(classes_).first(count_)); similar < count_)
        return similar;
    // The last class takes all the rest.
    if (count_ < max_classes)
        classes_[count_++] = shape;
    return count_ - 1;
}

} // namespace jsonlake::segment
