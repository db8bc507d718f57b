// The segment decoder, on damage that its checksums would have caught. It must give sound jsonb or throw.
#include "error.hpp"
#include "require.hpp"
#include "segment/builder.hpp"
#include "segment/value.hpp"
#include "json/parser.hpp"

#include <random>

#include <fmt/core.h>

namespace jsonlake::segment {

uint32_t checksum(std::string_view /*bytes*/) {
    return 0;
}

namespace {

class MemorySource final : public Source {
public:
    explicit MemorySource(std::string_view bytes) : bytes_(bytes) {}

    void read(uint64_t offset, std::span<char> into) override {
        require_intact(offset <= bytes_.size() && into.size() <= bytes_.size() - offset, "it is cut short");
        bytes_.copy(into.data(), into.size(), offset);
    }

private:
    std::string_view bytes_;
};

// Values of one kind and shape are alike, so that every encoding gets its turn.
std::string random_value(std::minstd_rand &random, uint64_t shape, int row, int depth) {
    constexpr unsigned kinds = 14;
    const auto children = [&](bool has_keys) {
        std::string text;
        for (uint64_t child = 0, count = random() % 4; child < count; ++child)
            text += fmt::format("{}{}{}", child > 0 ? "," : "", has_keys ? fmt::format("\"{}\":", child) : "",
                                random_value(random, shape / kinds + (has_keys ? child : 0), row, depth + 1));
        return text;
    };
    switch (depth == 0 ? 0 : depth > 3 ? 2 + shape % (kinds - 2) : shape % kinds) {
    case 0:
        return "{" + children(true) + "}";
    case 1:
        return "[" + children(false) + "]";
    case 2:
        return random() % 2 == 0 ? "true" : "null";
    case 3:
        return std::to_string(row * 1000 + 7);
    case 4:
        return std::to_string(row / 16);
    case 5:
        return std::to_string(random());
    case 6:
        return fmt::format("{}.{}", random() % 1000, random() % 8 == 0 ? "5600000000002" : "25");
    case 7:
        return fmt::format("{}e30", random());
    case 8:
        return fmt::format("\"{:08x}-{:04}\"", random(), row);
    case 9:
        return fmt::format("\"{}\"", std::string(random() % 3, 'a'));
    case 10:
        return fmt::format("\"the same words, and then {}\"", random() % 1000);
    case 11:
        return fmt::format("{{\"{}\":1}}", random() % 256);
    default:
        return random_value(random, random(), row, depth + 1);
    }
}

std::string random_segment(unsigned seed) {
    std::minstd_rand random(seed);
    const uint64_t shape = random();
    Builder builder;
    json::Parser parser;
    for (int row = 0, rows = 1 << random() % 9; row < rows; ++row) {
        const std::string text = random_value(random, shape, row, 0);
        const std::string padded = text + std::string(json::parser_padding, ' ');
        json::Tape tape;
        parser.parse({padded.data(), text.size()}, tape);
        builder.add(tape.root(), text.size());
    }
    std::string bytes;
    for (const std::string &part : builder.finish().parts)
        bytes += part;
    return bytes;
}

// A few bytes can rightly stand for millions of nulls, which would only take time.
constexpr uint32_t max_values = 20'000;

bool is_small(Node &node) {
    return node.count() <= max_values && (node.elements() == nullptr || is_small(*node.elements())) &&
           std::ranges::all_of(node.members(), [](const auto &member) { return is_small(*member); });
}

// Reads a value as a scan would. Returns false once the budget is spent.
bool visit(const Value &value, uint32_t &budget) {
    const Value::Stored *place = value.stored();
    if (budget == 0)
        return false;
    --budget;
    if (value.kind() == json::Kind::Array) {
        for (uint32_t index = 0; index < value.size(); ++index)
            if (!visit(value.element(index), budget))
                return false;
    } else if (place != nullptr && place->tag == Tag::Object) {
        (void)value.member("1");
        Buffer<MemberValue> members;
        place->node->list_members(place->rank, members);
        for (const MemberValue &member : members)
            if (!visit(Value(place->node->member_at(member.position), member.index), budget))
                return false;
    } else if (place != nullptr && place->tag == Tag::String) {
        place->node->strings()->may_contain(value.item().bytes());
    }
    return true;
}

void decode(std::string_view bytes) {
    Segment segment(std::make_unique<MemorySource>(bytes));
    uint32_t budget = is_small(segment.root()) ? max_values : 0;
    for (uint32_t row = 0; row < segment.documents() && visit(Value(segment.root(), row), budget); ++row) {
        Bytes jsonb;
        assemble(Value(segment.root(), row), jsonb);
        require(json::JsonbView::is_sound(jsonb.view(), 2 * json::max_depth), "the jsonb is sound");
        segment.trim(0);
    }
    segment.check_blocks();
}

} // namespace
} // namespace jsonlake::segment

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

size_t LLVMFuzzerMutate(char *data, size_t size, size_t max_size);

// Chance would hardly find a whole segment, so some inputs are new, sound ones.
size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t max_size, unsigned seed) {
    constexpr unsigned one_in = 200;
    return seed % one_in == 0 ? jsonlake::segment::random_segment(seed).copy(data, max_size)
                              : LLVMFuzzerMutate(data, size, max_size);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    using namespace jsonlake;
    try {
        segment::decode({data, size});
    } catch (const Error &error) {
        require(error.sqlstate == sqlstate::data_corrupted || error.sqlstate == sqlstate::program_limit_exceeded,
                "damage is called corruption");
    }
    return 0;
}
}
// NOLINTEND(readability-identifier-naming)
