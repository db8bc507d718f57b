#include "objectstore/compress.hpp"
#include "objectstore/decompress.hpp"
#include "objectstore_support.hpp"

#include <random>

#include <zlib.h>
#include <zstd.h>

namespace jsonlake::objectstore {
namespace {

using testing::HasSubstr;

class PieceReader final : public Reader {
public:
    PieceReader(std::string_view bytes, size_t piece_bytes) : rest_(bytes), piece_bytes_(piece_bytes) {}

    size_t read(std::span<char> into) override {
        const size_t count = rest_.copy(into.data(), std::min(into.size(), piece_bytes_));
        rest_.remove_prefix(count);
        return count;
    }

private:
    std::string_view rest_;
    size_t piece_bytes_;
};

std::string gzip(std::string text, gz_header *header = nullptr) {
    z_stream stream{};
    deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
    deflateSetHeader(&stream, header);
    std::string packed(deflateBound(&stream, text.size()), '\0');
    stream.next_in = reinterpret_cast<Bytef *>(text.data());
    stream.avail_in = text.size();
    stream.next_out = reinterpret_cast<Bytef *>(packed.data());
    stream.avail_out = packed.size();
    EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
    packed.resize(stream.total_out);
    deflateEnd(&stream);
    return packed;
}

std::string zstd(const std::string &text) {
    std::string packed(ZSTD_compressBound(text.size()), '\0');
    packed.resize(ZSTD_compress(packed.data(), packed.size(), text.data(), text.size(), 1));
    return packed;
}

std::string unpack(std::string_view stored, size_t piece_bytes = SIZE_MAX, size_t buffer_bytes = 4096) {
    return read_all(*decompress(std::make_unique<PieceReader>(stored, piece_bytes), "a.json"), buffer_bytes);
}

TEST(Decompress, PassesPlainDataThrough) {
    for (const char *text : {"", "1", "{}\n", "null", "{\"a\": 1}"})
        EXPECT_EQ(unpack(text, 1, 3), text);
}

TEST(Decompress, JoinsFramesWhateverThePieces) {
    const std::string text = numbered_lines(30'000);
    const std::string expected = text + "end";
    for (const std::string &stored : {gzip(text) + gzip("") + gzip("end"), zstd(text) + zstd("") + zstd("end")}) {
        EXPECT_TRUE(unpack(stored) == expected);
        EXPECT_TRUE(unpack(stored, 1) == expected);
        EXPECT_TRUE(unpack(stored, SIZE_MAX, 1) == expected);
    }
}

TEST(Decompress, SkipsPaddingAfterFrames) {
    for (const std::string &frame : {gzip("{}"), zstd("{}")}) {
        for (const size_t zeros : {1, 10'240, 300'000}) {
            const std::string padded = frame + std::string(zeros, '\0');
            EXPECT_EQ(unpack(padded), "{}");
            EXPECT_EQ(unpack(padded + padded, 7), "{}{}");
            EXPECT_EQ(error_of([&] { unpack(padded + "garbage"); }).sqlstate, sqlstate::data_exception);
        }
    }
}

TEST(Decompress, NamesDataAfterTheEndOfGzip) {
    EXPECT_THAT(error_of([] { unpack(gzip("{}") + '\n'); }).detail, HasSubstr("other data follows"));
}

TEST(Decompress, SkipsTheOptionalFieldsOfGzip) {
    std::string field(300, 'x');
    auto *bytes = reinterpret_cast<Bytef *>(field.data());
    gz_header header{.extra = bytes, .extra_len = 7, .name = bytes, .comment = bytes, .hcrc = 1};
    const std::string member = gzip("{}", &header);
    for (size_t piece_bytes = 1; piece_bytes < member.size() + 20; ++piece_bytes)
        ASSERT_EQ(unpack(member + member, piece_bytes), "{}{}") << piece_bytes;
}

TEST(Decompress, RandomDamageNeverChangesTheText) {
    std::mt19937 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp)
    const std::string text = numbered_lines(2000);
    for (const Compression compression : {Compression::gzip, Compression::zstd}) {
        json::Bytes packed;
        packed.append(text);
        packed = compress(std::move(packed), compression);
        EXPECT_TRUE(unpack(packed.view()) == text);
        for (int round = 0; round < 500; ++round) {
            std::string damaged(packed.view());
            damaged[4 + random() % (damaged.size() - 4)] = static_cast<char>(random());
            try {
                EXPECT_TRUE(unpack(damaged, 1 + random() % 5000) == text);
            } catch (const Error &error) {
                EXPECT_EQ(error.message, "could not decompress \"a.json\"");
            }
        }
    }
}

TEST(Decompress, LimitsTheWindow) {
    // A frame of unknown length, whose one block holds "{}".
    const auto frame = [](int window_log) {
        return std::string("\x28\xB5\x2F\xFD\0", 5) + static_cast<char>((window_log - 10) << 3) +
               std::string("\x11\0\0{}", 5);
    };
    for (const int window_log : {23, 27}) {
        int waits = 0;
        const std::string stored = frame(window_log) + frame(window_log);
        EXPECT_EQ(read_all(*decompress(std::make_unique<PieceReader>(stored, 1), "", [&] { ++waits; })), "{}{}");
        EXPECT_EQ(waits, window_log == 27 ? 1 : 0);
    }
    EXPECT_EQ(error_of([&] { unpack(frame(28)); }).sqlstate, sqlstate::program_limit_exceeded);
}

TEST(Decompress, NamesOtherFormats) {
    EXPECT_EQ(error_of([] { unpack("BZh91AY"); }).detail, "It is in the bzip2 format.");
    EXPECT_EQ(error_of([] { unpack("\xFD\x37zXZ"); }).detail, "It is in the xz format.");
}

TEST(Decompress, SkipsLeadingSkippableFrame) {
    EXPECT_EQ(unpack(std::string("\x50\x2A\x4D\x18\1\0\0\0x", 9) + zstd("{}")), "{}");
}

TEST(Decompress, EveryTruncationIsAnError) {
    for (const std::string &stored : {gzip(numbered_lines(50)), zstd(numbered_lines(50))}) {
        for (size_t length = 4; length < stored.size(); ++length) {
            const std::string cut = stored.substr(0, length);
            EXPECT_THAT(error_of([&] { unpack(cut); }).detail, HasSubstr("ends too early")) << length;
            EXPECT_THAT(error_of([&] { unpack(stored + cut); }).detail, HasSubstr("ends too early")) << length;
        }
    }
}

TEST(Decompress, DamageIsAnError) {
    std::string wrong_checksum = gzip("{}");
    wrong_checksum[wrong_checksum.size() - 5] ^= 1;
    for (const std::string &stored : {wrong_checksum, gzip("{}") + "garbage", zstd("{}") + "garbage"})
        EXPECT_EQ(error_of([&] { unpack(stored); }).message, "could not decompress \"a.json\"");
}

} // namespace
} // namespace jsonlake::objectstore
