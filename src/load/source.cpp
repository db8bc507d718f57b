#include "load/source.hpp"

#include "pg/memory.hpp"
#include "pg/simple_path.hpp"

namespace jsonlake::load {

int max_compression_ratio;

const Source &read_source(NullableDatum location, NullableDatum source_date, const SourceOptions &options) {
    Source &source = *pg::make_owned<Source>(
        CurrentMemoryContext,
        Source{.target = access::authorize_read({.location = location,
                                                 .source_date = source_date,
                                                 .date_mask = options.date_mask,
                                                 .credential = options.credential}),
               .text = {.max_compression_ratio = static_cast<uint64_t>(max_compression_ratio)},
               .missing_ok = !options.missing_ok.isnull && DatumGetBool(options.missing_ok.value)});
    if (!options.unpack.isnull)
        source.unpack = pg::require_simple_path(DatumGetJsonPathP(options.unpack.value), "unpack");
    if (!options.encoding.isnull)
        require_encoding(source.text.encoding.emplace(pg::varlena_bytes(options.encoding.value)));
    return source;
}

} // namespace jsonlake::load
