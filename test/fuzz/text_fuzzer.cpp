// The splitter and the parser. Besides not crashing, they must agree with simdjson's other parser, and find the same
// documents however the text arrives.
#include "load/extractor.hpp"
#include "require.hpp"

#include <simdjson.h>

namespace jsonlake {
namespace {

using Unpack = std::optional<json::Path>;

struct Outcome {
    std::vector<std::string> documents;
    std::vector<uint64_t> lines;
    std::vector<std::string_view> faults; // their SQLSTATEs
};

class Collector final : load::Extractor {
public:
    explicit Collector(const Unpack &path) : Extractor(path), options_(load::splitting_for(path)) {}

    Outcome read(std::string_view file, size_t step, size_t max_bytes = json::max_document_bytes) {
        options_.max_bytes = max_bytes;
        json::Splitter splitter(options_);
        size_t used = 0;
        for (size_t end = step; end < file.size() + step || end == step; end += step) {
            // A block of its own, so that reading beyond the padding is noticed.
            const std::string_view part = file.substr(used, end - used);
            std::vector<char> text(part.size() + json::parser_padding, ' ');
            part.copy(text.data(), part.size());
            std::vector<json::Piece> pieces;
            used += splitter.split({text.data(), part.size()}, end >= file.size(), pieces);
            for (const json::Piece &piece : pieces)
                extract(piece);
        }
        require(used == file.size(), "all text is used");
        return std::exchange(outcome_, {});
    }

private:
    void accept(const json::TapeView &document, size_t /*source_bytes*/) override {
        json::Bytes jsonb;
        json::write_jsonb(document, jsonb);
        require(json::JsonbView::is_sound(jsonb.view(), json::max_depth), "the jsonb is sound");
        outcome_.documents.emplace_back(jsonb.view());
        outcome_.lines.push_back(line());
    }
    void refuse(const load::Fault &fault) override { outcome_.faults.push_back(fault.error.sqlstate); }

    json::Splitter::Options options_;
    Outcome outcome_;
};

void compare_with_simdjson(std::string_view file, const Outcome &whole_values) {
    simdjson::dom::parser parser;
    const simdjson::error_code error = parser.parse(file.data(), file.size()).error();
    const bool is_one_value = whole_values.documents.size() == 1 && whole_values.faults.empty();
    if (error == simdjson::SUCCESS)
        require(is_one_value || (whole_values.faults.size() == 1 &&
                                 whole_values.faults.front() != sqlstate::invalid_text_representation),
                "valid JSON is one value, unless jsonb cannot hold it");
    else if (error != simdjson::NUMBER_ERROR && file.find_first_of("\x1E\xEF") == std::string_view::npos)
        require(!is_one_value, "invalid JSON is refused");
}

void check(std::string_view file) {
    using json::Step;
    static const std::array<Unpack, 3> paths{
        json::Path(), std::nullopt,
        json::Path{{Step::Selector::Member, Step::Mode::Lax, "a"}, {Step::Selector::AllElements, Step::Mode::Lax}}};
    const size_t step = 1 + file.size() / 4;
    for (const Unpack &path : paths) {
        Collector collector(path);
        const Outcome whole = collector.read(file, file.size() + 1);
        if (path && path->empty())
            compare_with_simdjson(file, whole);

        const Outcome in_steps = collector.read(file, step);
        require(whole.faults.empty() == in_steps.faults.empty(), "damage is noticed wherever chunks end");
        require(!whole.faults.empty() || (whole.documents == in_steps.documents && whole.lines == in_steps.lines),
                "documents do not depend on where chunks end");

        constexpr size_t small_limit = 12;
        const Outcome streamed = collector.read(file, step, small_limit);
        require(!streamed.faults.empty() || (whole.faults.empty() && whole.documents == streamed.documents),
                "a streamed wrapper gives the same documents");
    }
}

} // namespace
} // namespace jsonlake

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    jsonlake::check({data, size});
    return 0;
}
