#include "objectstore/compress.hpp"

#include "error.hpp"

#include <new>

#include <isa-l/igzip_lib.h>
#include <zstd.h>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

void require_success(bool succeeded) {
    if (!succeeded)
        throw Error(sqlstate::internal_error, "could not compress data");
}

json::Bytes gzip(json::Bytes &text) {
    // What does not shrink is stored in blocks of 64 kB, each with a short header.
    const size_t most_bytes = text.size() + text.size() / 1024 + 1024;
    require_success(most_bytes <= UINT32_MAX);
    json::Bytes packed;
    json::Buffer<uint8_t> workspace;
    const auto stream = std::make_unique_for_overwrite<isal_zstream>();
    isal_deflate_stateless_init(stream.get());
    stream->gzip_flag = IGZIP_GZIP;
    stream->end_of_stream = 1;
    stream->level = 2;
    stream->level_buf_size = ISAL_DEF_LVL2_DEFAULT;
    stream->level_buf = workspace.extend(stream->level_buf_size);
    stream->next_in = reinterpret_cast<uint8_t *>(text.data());
    stream->avail_in = static_cast<uint32_t>(text.size());
    stream->next_out = reinterpret_cast<uint8_t *>(packed.extend(most_bytes));
    stream->avail_out = static_cast<uint32_t>(most_bytes);
    require_success(isal_deflate_stateless(stream.get()) == COMP_OK);
    packed.resize(stream->total_out);
    return packed;
}

json::Bytes zstd(const json::Bytes &text) {
    const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
    if (!context)
        throw std::bad_alloc();
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
    json::Bytes packed;
    packed.resize(ZSTD_compressBound(text.size()));
    const size_t size = ZSTD_compress2(context.get(), packed.data(), packed.size(), text.data(), text.size());
    require_success(ZSTD_isError(size) == 0);
    packed.resize(size);
    return packed;
}

} // namespace

json::Bytes compress(json::Bytes text, Compression compression) {
    if (compression == Compression::none)
        return text;
    return compression == Compression::gzip ? gzip(text) : zstd(text);
}

} // namespace jsonlake::objectstore
