#include "segment/string_codec.hpp"

#include "segment/digit_codec.hpp"
#include "segment/integer_codec.hpp"
#include "json/jsonb_format.hpp"

#include <array>
#include <memory>
#include <new>

#include <zstd.h>

#include "no_postgres.hpp"

namespace jsonlake::segment {
namespace {

// Stored numbers.
enum class Encoding : uint8_t { Plain = 0, Zstd = 1, Digits = 2 };

// Higher levels gain little on values that are already sorted into columns.
constexpr int zstd_level = 1;

template <class Context, Context *(*Create)(), size_t (*Free)(Context *)>
Context *thread_context() {
    thread_local std::unique_ptr<Context, decltype(Free)> context(nullptr, Free);
    if (!context)
        context.reset(Create());
    if (!context)
        throw std::bad_alloc();
    return context.get();
}

bool encode_zstd(std::string_view bytes, Bytes &out) {
    constexpr size_t min_bytes = 64;
    if (bytes.size() < min_bytes)
        return false;
    const size_t start = out.size();
    const size_t capacity = ZSTD_compressBound(bytes.size());
    out.push_back(static_cast<char>(Encoding::Zstd));
    const size_t size = ZSTD_compressCCtx(thread_context<ZSTD_CCtx, ZSTD_createCCtx, ZSTD_freeCCtx>(),
                                          out.extend(capacity), capacity, bytes.data(), bytes.size(), zstd_level);
    const bool smaller = ZSTD_isError(size) == 0 && size < bytes.size();
    out.resize(smaller ? start + 1 + size : start);
    return smaller;
}

bool encode_as_digits(std::span<const int64_t> lengths, std::string_view bytes, Bytes &out) {
    constexpr size_t min_count = 8;
    if (lengths.size() < min_count || std::ranges::adjacent_find(lengths, std::not_equal_to()) != lengths.end())
        return false;
    out.push_back(static_cast<char>(Encoding::Digits));
    const bool encoded = encode_digits(bytes, lengths.size(), out);
    out.resize(out.size() - (encoded ? 0 : 1));
    return encoded;
}

} // namespace

void encode_strings(std::span<const int64_t> lengths, std::string_view bytes, Bytes &out) {
    encode_integers(lengths, out);
    if (!encode_as_digits(lengths, bytes, out) && !encode_zstd(bytes, out)) {
        out.push_back(static_cast<char>(Encoding::Plain));
        out.append(bytes);
    }
}

StringBlock::StringBlock(Input &in, uint32_t count) {
    std::array<int64_t, max_block_values> lengths;
    decode_integers(in, std::span(lengths).first(count));

    offsets_.resize(count + 1);
    uint64_t total = offsets_[0] = 0;
    uint64_t length_bits = 0;
    for (uint32_t i = 0; i < count; ++i) {
        length_bits |= lengths[i];
        offsets_[i + 1] = static_cast<uint32_t>(total += lengths[i]);
    }
    constexpr uint64_t max_length = json::jsonb_format::length_mask;
    require_intact(length_bits <= max_length && total <= 2 * max_length, "a string is too long");

    const auto encoding = static_cast<Encoding>(in.byte());
    if (encoding == Encoding::Plain) {
        const std::string_view plain = in.take(total);
        bytes_.reserve(total + block_padding);
        bytes_.append(plain);
        return;
    }
    if (encoding == Encoding::Digits) {
        require_intact(length_bits <= UINT8_MAX, "a string of digits is too long");
        bytes_.reserve(total + block_padding);
        bytes_.resize(total);
        decode_digits(in, count, bytes_);
        return;
    }
    const std::string_view frame = in.take_rest();
    require_intact(encoding == Encoding::Zstd && ZSTD_getFrameContentSize(frame.data(), frame.size()) == total,
                   "a string encoding is unknown");
    bytes_.reserve(total + block_padding);
    bytes_.resize(total);
    require_intact(ZSTD_decompressDCtx(thread_context<ZSTD_DCtx, ZSTD_createDCtx, ZSTD_freeDCtx>(), bytes_.data(),
                                       total, frame.data(), frame.size()) == total,
                   "strings do not decompress");
}

} // namespace jsonlake::segment
