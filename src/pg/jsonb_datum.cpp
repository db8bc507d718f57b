#include "pg/jsonb_datum.hpp"

#include "json/jsonb_writer.hpp"

namespace jsonlake::pg {
namespace {

Datum guarded_copy(const json::Bytes &root) {
    return pg::call([&] { return pg::varlena_datum(root.view()); });
}

} // namespace

Datum jsonb_datum(const json::Item &scalar) {
    json::Bytes root;
    json::JsonbWriter::scalar_root(root).add_scalar(scalar);
    return guarded_copy(root);
}

Datum jsonb_datum(const json::JsonbView &value) {
    return json::is_container(value.kind()) ? pg::varlena_datum(value.bytes()) : jsonb_datum(value.item());
}

Datum jsonb_array_datum(std::span<const json::JsonbView> elements) {
    json::Bytes root;
    json::JsonbWriter array(root, json::Kind::Array, static_cast<uint32_t>(elements.size()));
    for (const json::JsonbView &element : elements)
        array.add_copy(element);
    return guarded_copy(root);
}

Datum jsonb_object_datum(std::string_view key, const json::JsonbView &value) {
    json::Bytes root;
    json::JsonbWriter object(root, json::Kind::Object, 1);
    object.add_string(key);
    object.add_copy(value);
    return guarded_copy(root);
}

} // namespace jsonlake::pg
