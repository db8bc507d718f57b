#include "load/queue.hpp"
#include "parsed.hpp"
#include "segment/builder.hpp"
#include "segment/decimal_codec.hpp"
#include "segment/integer_codec.hpp"
#include "segment/value.hpp"
#include "support.hpp"

#include <numeric>
#include <random>
#include <thread>

#include <fmt/core.h>

namespace jsonlake::segment {
namespace {

using Integers = std::vector<int64_t>;
using Texts = std::vector<std::string>;

constexpr std::array<size_t, 7> block_sizes{1, 2, 7, 8, 9, max_block_values - 1, max_block_values};

Input padded(Bytes &block) {
    block.reserve(block.size() + block_padding);
    std::fill_n(block.end(), block_padding, 0);
    return Input(block.view());
}

// Returns the encoded size.
size_t expect_round_trip(const Integers &values) {
    Bytes block;
    encode_integers(values, block);
    Input in = padded(block);
    Integers decoded(values.size());
    decode_integers(in, decoded);
    EXPECT_EQ(decoded, values);
    EXPECT_EQ(in.take_rest(), "");
    return block.size();
}

size_t expect_round_trip(const Integers &units, const std::vector<uint8_t> &scales) {
    Bytes block;
    encode_decimals(units, scales, block);
    Input in = padded(block);
    Integers decoded_units(units.size());
    std::vector<uint8_t> decoded_scales(units.size());
    decode_decimals(in, decoded_units, decoded_scales);
    EXPECT_EQ(decoded_units, units);
    EXPECT_EQ(decoded_scales, scales);
    return block.size();
}

template <class Make>
auto generated(size_t count, Make make) {
    std::vector<decltype(make(count))> values(count);
    for (size_t i = 0; i < count; ++i)
        values[i] = make(i);
    return values;
}

TEST(SegmentCodec, IntegersOfEveryWidth) {
    std::mt19937_64 random(1);
    for (const size_t size : block_sizes) {
        for (int shift = 0; shift < 64; ++shift) {
            for (const int64_t base : {int64_t{0}, INT64_MIN, INT64_MAX}) {
                const auto any = [&](size_t /*index*/) { return static_cast<int64_t>(base + (random() >> shift)); };
                int64_t last = base;
                expect_round_trip(generated(size, any));
                expect_round_trip(generated(size, [&](size_t i) { return last = i % 37 == 0 ? any(i) : last; }));
                expect_round_trip(generated(size, [&](size_t i) { return last += any(i); }));
            }
        }
    }
}

TEST(SegmentCodec, RegularIntegersTakeLittleRoom) {
    EXPECT_LT(expect_round_trip(Integers(max_block_values, INT64_MIN)), 16);
    EXPECT_LT(expect_round_trip(generated(max_block_values, [](int64_t i) { return i * 1000; })), 16);
    EXPECT_LT(expect_round_trip(generated(max_block_values, [](int64_t i) { return i / 512 % 2 << 40; })), 48);
}

TEST(SegmentCodec, DecimalsAtTheEdges) {
    std::mt19937_64 random(2);
    const Integers edges{0, 1, -1, 5000, -5000, INT64_MAX, INT64_MIN, INT64_MAX - 807, 999'999'999'999'999'999};
    for (uint8_t low = 0; low <= json::Decimal::max_scale; ++low)
        for (uint8_t high = low; high <= json::Decimal::max_scale; ++high)
            for (const int64_t units : edges)
                expect_round_trip({edges[random() % edges.size()], units}, {low, high});
}

TEST(SegmentCodec, RoundingNoiseDoesNotWidenAmounts) {
    std::mt19937_64 random(3);
    const auto scales = generated(max_block_values, [](size_t i) -> uint8_t { return i % 9 == 0 ? 13 : 2; });
    const auto units = generated(max_block_values, [&](size_t i) {
        const int64_t cents = static_cast<int32_t>(random()) % 500'000;
        return scales[i] == 2 ? cents : cents * json::powers_of_ten[11] + cents % 3;
    });
    EXPECT_LT(expect_round_trip(units, scales), 4 * max_block_values);
}

TEST(SegmentCodec, Strings) {
    std::mt19937_64 random(4);
    for (const size_t size : block_sizes) {
        for (const size_t max_length : {0, 3, 300}) {
            for (const size_t alphabet : {2, 256}) {
                const Texts texts = generated(size, [&](size_t /*index*/) {
                    std::string text(random() % (max_length + 1), ' ');
                    std::ranges::generate(text, [&] { return static_cast<char>(random() % alphabet); });
                    return text;
                });
                Bytes block;
                encode_strings(generated(size, [&](size_t i) -> int64_t { return std::ssize(texts[i]); }),
                               std::accumulate(texts.begin(), texts.end(), std::string()), block);
                Input in = padded(block);
                const StringBlock decoded(in, size);
                EXPECT_EQ(generated(size, [&](size_t i) { return std::string(decoded[i]); }), texts);
            }
        }
    }
}

class MemorySource final : public Source {
public:
    explicit MemorySource(std::string bytes) : bytes_(std::move(bytes)) {}

    void read(uint64_t offset, std::span<char> into) override {
        require_intact(offset + into.size() <= bytes_.size(), "it ends too early");
        bytes_.copy(into.data(), into.size(), offset);
    }

private:
    std::string bytes_;
};

std::string joined(const Encoded &encoded) {
    std::string bytes;
    for (const std::string &part : encoded.parts)
        bytes += part;
    return bytes;
}

std::string shredded(const Texts &documents, bool compacted = false) {
    Builder builder(compacted);
    for (const std::string &text : documents)
        builder.add(json::Parsed(text).root(), text.size());
    return joined(builder.finish());
}

Segment open_segment(std::string bytes) {
    return Segment(std::make_unique<MemorySource>(std::move(bytes)));
}

std::string jsonb_of(Segment &segment, uint32_t row) {
    Bytes jsonb;
    assemble(Value(segment.root(), row), jsonb);
    return std::string(jsonb.view());
}

std::string random_value(std::mt19937_64 &random, int levels) {
    constexpr std::array scalars{"null", "true", "false", "1.50", "-7", "1e400", R"("")", R"("\n")"};
    const uint64_t choice = random() % (levels > 0 ? 4 : 2);
    if (choice < 2)
        return scalars[random() % scalars.size()];
    std::string children;
    for (uint64_t left = random() % 4; left > 0; --left) {
        children += choice == 2 ? "" : fmt::format(R"("k{}":)", random() % 3);
        children += random_value(random, levels - 1) + (left > 1 ? "," : "");
    }
    return choice == 2 ? fmt::format("[{}]", children) : fmt::format("{{{}}}", children);
}

Texts random_documents(uint64_t seed, size_t count) {
    std::mt19937_64 random(seed);
    return generated(count, [&](size_t i) {
        return fmt::format(R"({{"n":{0},"code":"c{1}","id":"{2:x}","map":{{"m{0}":1,"m{1}":2}},"any":{3}}})", i, i % 5,
                           i * 0x9E3779B97F4A7C15, random_value(random, 3));
    });
}

TEST(Segment, DocumentsReadBack) {
    Texts documents = random_documents(5, 2 * max_block_values + 100);
    std::string deep = "1";
    for (int level = 0; level < 2 * max_node_depth; ++level)
        deep = fmt::format(R"({{"a":[{}]}})", deep);
    documents.front() = documents.back() = deep;

    Segment segment = open_segment(shredded(documents));
    EXPECT_NE(segment.root().member("map")->remainder(), nullptr);
    ASSERT_EQ(segment.documents(), documents.size());
    // In order, as a scan reads, and then in leaps, as an index does.
    for (size_t i = 0; i < documents.size() + 200; ++i) {
        const size_t row = i < documents.size() ? i : i * 7919 % documents.size();
        segment.trim(0);
        ASSERT_EQ(jsonb_of(segment, row), json::Parsed(documents[row]).jsonb()) << documents[row];
    }
}

TEST(Segment, ObjectsOfManyMembersReadBackInAnyOrder) {
    std::mt19937_64 random(6);
    for (const auto &[keys, members] : {std::pair(70, 300), std::pair(200, 100), std::pair(500, 12)}) {
        const Texts documents = generated(max_block_values + 500, [&, keys = keys, members = members](size_t row) {
            std::string text = fmt::format(R"({{"long":"{:40}","short":"{:x}")", row, random());
            for (int left = members; left > 0; --left)
                text += fmt::format(R"(,"k{}":{})", random() % keys, random_value(random, 1));
            // Too large to be queued, unless a small one is ahead of it.
            const std::string large = fmt::format("{0:[>20}{1}{0:]>20}", "", row);
            return fmt::format(R"({},"sizes":{}}})", text, row % 50 == 49 ? "1" : large);
        });
        const std::string stored = shredded(documents);
        for (const size_t step : {size_t{1}, size_t{3}, size_t{7919}, documents.size() - 1}) {
            Segment segment = open_segment(stored);
            for (size_t i = 0; i < (step == 1 ? documents.size() : 300); ++i) {
                const size_t row = i * step % documents.size();
                segment.trim(0);
                ASSERT_EQ(jsonb_of(segment, row), json::Parsed(documents[row]).jsonb()) << documents[row];
            }
        }
    }
}

Texts sparse_documents(size_t count) {
    return generated(count, [](size_t row) {
        return fmt::format(R"({{"all":[{{"k{0}":1}},{{"k{0}":2}}],"k{0}":{1},"k{2}":null}})", row % 400, row,
                           400 + row % 7);
    });
}

TEST(Segment, OneSparseDocumentCostsFewBlocks) {
    const Texts documents = sparse_documents(50'000);
    const std::string stored = shredded(documents);
    Segment segment = open_segment(stored);
    const uint64_t directory_bytes = segment.bytes_read();
    EXPECT_EQ(jsonb_of(segment, 777), json::Parsed(documents[777]).jsonb());
    EXPECT_LT(segment.bytes_read() - directory_bytes, (stored.size() - directory_bytes) / 20);
}

TEST(Segment, QueuedValuesCountInTheirOwnDocuments) {
    Segment segment = open_segment(shredded(sparse_documents(20'000)));
    for (const auto &member : segment.root().member("all")->elements()->members()) {
        ASSERT_EQ(member->count(), 100);
        ASSERT_EQ(member->documents_with(Tag::Decimal), 50);
    }
}

TEST(Segment, ACompactedCopyIsWhatCompactionWouldBuild) {
    for (const Texts &documents : {random_documents(1, 3000), sparse_documents(3000)})
        EXPECT_EQ(joined(open_segment(shredded(documents)).compacted_copy()), shredded(documents, true));
}

TEST(Segment, DecimalBoundsCoverAllScalesAndBlocks) {
    Texts numbers(3 * max_block_values, "5.5");
    numbers[1] = "5.49999";
    numbers[max_block_values] = "6";
    numbers.back() = "5.99999999";
    Segment segment = open_segment(shredded(numbers));
    EXPECT_EQ(segment.root().decimals()->min(), (json::Decimal{549999, 5}));
    EXPECT_EQ(segment.root().decimals()->max(), (json::Decimal{6, 0}));
}

Segment segment_of_strings(const Texts &values) {
    return open_segment(shredded(generated(values.size(), [&](size_t i) { return fmt::format("\"{}\"", values[i]); })));
}

TEST(Segment, NoStringIsRuledOutWrongly) {
    std::mt19937_64 random(6);
    for (const size_t prefix_bytes : {size_t{0}, max_bound_bytes - 1, size_t{70}}) {
        for (const uint64_t distinct : {1, 100, 2000, 1 << 30}) {
            const Texts values = generated(3000, [&](size_t i) {
                return fmt::format("{}{}{}", std::string(prefix_bytes, 'p'), i % 2 == 0 ? "é" : "",
                                   random() % distinct);
            });
            Segment segment = segment_of_strings(values);
            for (const std::string &value : values)
                ASSERT_TRUE(segment.root().strings()->may_contain(value)) << value;
        }
    }
}

TEST(Segment, StringsThatWaitForALargeDictionaryKeepTheirOrder) {
    std::mt19937_64 random(8);
    // With the last, the dictionary stops paying.
    for (const uint64_t distinct : {300, 3000, 300'000}) {
        const Texts values = generated(60'000, [&](size_t i) {
            const uint64_t number = random() % (i < 600 ? 300 : distinct);
            return fmt::format("{:{}}", number, number % 500 == 0 ? 1500 : 1 + number % 40);
        });
        // Alone, and in records that are taken a column at a time.
        Texts documents;
        for (size_t i = 0; i < values.size(); i += 3)
            documents.push_back(fmt::format(R"([{{"s":"{}"}},{{"s":"{}","t":[]}},{{"s":"{}"}}])", values[i],
                                            values[i + 1], values[i + 2]));
        Segment segment = open_segment(shredded(documents));
        StringColumn &strings = *segment.root().elements()->member("s")->strings();
        ASSERT_EQ(generated(strings.size(), [&](size_t i) { return std::string(strings[i]); }), values);
    }
}

TEST(Segment, TheBloomFilterRulesOutMostOtherIdentifiers) {
    std::mt19937_64 random(7);
    const auto identifier = [&](size_t /*index*/) { return fmt::format("{:016x}", random()); };
    Segment segment = segment_of_strings(generated(3000, identifier));
    const auto passes = [&](const std::string &value) { return segment.root().strings()->may_contain(value); };
    EXPECT_LT(std::ranges::count_if(generated(1000, identifier), passes), 40);
}

void expect_corrupted(const std::string &bytes) {
    const auto read_all = [&] {
        Segment segment = open_segment(bytes);
        segment.check_blocks();
    };
    EXPECT_EQ(error_of(read_all).sqlstate, sqlstate::data_corrupted);
    EXPECT_EQ(error_of([&] { open_segment(bytes).compacted_copy(); }).sqlstate, sqlstate::data_corrupted);
}

TEST(Segment, AnyDamagedOrMissingByteIsNoticed) {
    const std::string intact = shredded(random_documents(8, 12));
    for (size_t at = 0; at < intact.size(); ++at) {
        SCOPED_TRACE(at);
        std::string damaged = intact;
        damaged[at] = static_cast<char>(damaged[at] ^ 1 << at % 8);
        expect_corrupted(damaged);
        expect_corrupted(intact.substr(0, at));
    }
}

// A checksum does not help against what was wrong when it was taken.
TEST(Segment, DecodersCheckTheirInput) {
    std::mt19937_64 random(9);
    constexpr uint32_t count = 200;
    const Integers values = generated(count, [](int64_t i) { return i / 50; });
    Bytes intact;
    encode_decimals(values, std::vector<uint8_t>(values.begin(), values.end()), intact);
    encode_strings(values, std::string(300, 'x'), intact);

    int refused = 0;
    for (int attempt = 0; attempt < 3000; ++attempt) {
        Bytes block;
        block.append(intact.view());
        block[random() % block.size()] = static_cast<char>(attempt);
        Input in = padded(block);
        try {
            Integers units(count);
            std::vector<uint8_t> scales(count);
            decode_decimals(in, units, scales);
            const StringBlock strings(in, count);
        } catch (const Error &error) {
            ASSERT_EQ(error.sqlstate, sqlstate::data_corrupted);
            ++refused;
        }
    }
    EXPECT_GT(refused, 1000);
}

TEST(Segment, ThreadsShredSideBySide) {
    constexpr size_t batch_count = 12;
    const auto batches = generated(batch_count, [](size_t seed) { return random_documents(seed, 200); });
    load::Queue<size_t> work(2);
    load::Queue<std::pair<size_t, std::string>> results(1);
    const auto shred = [&] {
        while (const std::optional<size_t> batch = work.pop())
            results.push({*batch, shredded(batches[*batch])}, 1);
    };
    const std::jthread coordinator([&] {
        {
            const auto shredders = generated(4, [&](size_t /*index*/) { return std::jthread(shred); });
            for (size_t batch = 0; batch < batch_count; ++batch)
                work.push(batch, 1);
            work.close();
        }
        results.close();
    });

    Texts segments(batch_count);
    while (const auto result = results.pop())
        segments[result->first] += result->second;
    EXPECT_EQ(segments, generated(batch_count, [&](size_t batch) { return shredded(batches[batch]); }));
}

} // namespace
} // namespace jsonlake::segment
