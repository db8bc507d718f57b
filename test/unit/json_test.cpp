#include "parsed.hpp"
#include "support.hpp"
#include "json/day.hpp"
#include "json/jsonb_writer.hpp"
#include "json/path.hpp"
#include "json/splitter.hpp"

#include <random>

namespace jsonlake::json {
namespace {

std::string text_of(Decimal number) {
    std::array<char, max_decimal_text_bytes> text{};
    return {text.data(), write_text(number, text.data())};
}

std::string numeric_of(std::string_view text) {
    Bytes numeric;
    return parse_numeric(text, numeric) ? std::string(numeric.view()) : "invalid";
}

TEST(JsonNumber, TextDecimalAndNumericAgree) {
    std::mt19937_64 random(1);
    std::vector<int64_t> all_units{0, 1, -1, 9999, 10000, INT64_MAX, -INT64_MAX};
    for (int i = 0; i < 300; ++i)
        all_units.push_back(static_cast<int64_t>(random()) >> i % 64);

    for (const int64_t units : all_units) {
        for (int scale = 0; scale <= Decimal::max_scale; ++scale) {
            const Decimal number{units, scale};
            const std::string text = text_of(number);
            std::array<char, max_decimal_numeric_bytes> numeric{};
            ASSERT_EQ(std::string(numeric.data(), write_numeric(number, numeric.data())), numeric_of(text)) << text;
            ASSERT_EQ(to_decimal(numeric.data()), number) << text;
            Decimal parsed = number;
            const bool is_short = std::ranges::count_if(text, isdigit) <= max_power_of_ten;
            ASSERT_EQ(parse_plain_number(text.c_str(), parsed) != nullptr, is_short) << text;
            ASSERT_TRUE(!is_short || parsed == number) << text;
        }
    }
}

TEST(JsonNumber, ExponentsKeepTheScaleAsNumericDoes) {
    for (const auto &[text, plain] : {std::pair{"2E3", "2000"},
                                      {"1.50e1", "15.0"},
                                      {"-0.0", "0.0"},
                                      {"0e9", "0"},
                                      {"12e-5", "0.00012"},
                                      {"1e+0", "1"}})
        EXPECT_EQ(numeric_of(text), numeric_of(plain)) << text;
}

TEST(JsonNumber, WideNumbersAreNoDecimals) {
    for (const char *text : {"9223372036854775808", "1e19", "1e-64", "1e131071", "1.00000000000000000001"})
        EXPECT_EQ(to_decimal(numeric_of(text).data()), std::nullopt) << text;
}

TEST(JsonNumber, RefusesOtherSpellingsAndOverflow) {
    for (const char *text : {"", "-", "+1", "01", "-01", "1.", ".5", "1e", "1e+-1", "0x1", "1_000", "NaN", "1.2.3"})
        EXPECT_EQ(numeric_of(text), "invalid") << text;
    for (const char *text : {"1e131072", "1e-16384", "0e-16384", "1e99999999999999999999"})
        EXPECT_EQ(error_of([&] { numeric_of(text); }).sqlstate, sqlstate::numeric_value_out_of_range) << text;
}

TEST(JsonNumber, ComparesAcrossScales) {
    const std::vector<Decimal> rising{{INT64_MIN, 0}, {-1, 0},         {INT64_MIN, 19}, {-1, 63}, {0, 40},
                                      {1, 63},        {INT64_MAX, 19}, {1, 0},          {101, 2}, {INT64_MAX, 0}};
    for (size_t a = 0; a < rising.size(); ++a)
        for (size_t b = 0; b < rising.size(); ++b)
            EXPECT_EQ(compare(rising[a], rising[b]), (a > b) - (a < b)) << a << ' ' << b;
    EXPECT_EQ(compare({150, 2}, {15, 1}), 0);
}

// Each piece as "line:text", or with a word for why the splitter gave up.
using Pieces = std::vector<std::string>;

Pieces split_in_steps(std::string_view text, size_t first_step, size_t step, const Splitter::Options &options) {
    Splitter splitter(options);
    std::vector<Piece> pieces;
    size_t used = 0;
    for (size_t end = first_step; end <= text.size(); end += step)
        used += splitter.split(text.substr(used, end - used), false, pieces);
    used += splitter.split(text.substr(used), true, pieces);
    EXPECT_EQ(used, text.size());

    Pieces described;
    const auto describe = [&](const Piece &piece) {
        const std::string_view text_or_word = piece.kind == Piece::Kind::Broken      ? "broken"
                                              : piece.kind == Piece::Kind::Unmatched ? "unmatched"
                                              : piece.kind == Piece::Kind::TooLarge  ? "too large"
                                                                                     : piece.text;
        described.push_back(
            std::to_string(piece.line).append(piece.kind == Piece::Kind::Beside ? "~" : ":").append(text_or_word));
    };
    for (const Piece &piece : pieces)
        if (piece.kind == Piece::Kind::Lines)
            Splitter::split_exactly(piece, options.unpack_arrays, describe);
        else
            describe(piece);
    return described;
}

void expect_pieces(std::string_view text, const Pieces &expected, const Splitter::Options &options = {}) {
    for (size_t cut = 0; cut <= text.size() + 1; ++cut)
        for (const size_t step : {size_t{1}, text.size() + 1})
            ASSERT_EQ(split_in_steps(text, cut, step, options), expected) << text << " cut at " << cut;
}

TEST(JsonSplitter, FindsDocumentsWhereverAChunkEnds) {
    expect_pieces("", {});
    expect_pieces("\xEF\xBB\xBF{}\r\n\r\n{\"a\":\"}\\\"{\\\\\"} \n{}", {"1:{}", R"(3:{"a":"}\"{\\"})", "4:{}"});
    expect_pieces("{\n\"a\": [{}\n,{}]\n}\n{}\n", {"1:{\n\"a\": [{}\n,{}]\n}", "5:{}"});
    expect_pieces("[{},\n[1], 22,\"]\"\n]\n[]true", {"1:{}", "2:[1]", "2:22", "2:\"]\"", "4:true"});
    expect_pieces("[1,\n2]\n[3]", {"1:[1,\n2]", "3:[3]"}, {.unpack_arrays = false});
    expect_pieces("{}{} 12\"a\"\n{}", {"1:{}", "1:{}", "1:12", "1:\"a\"", "2:{}"});
    expect_pieces("\x1E{}\n\x1E[1]\n", {"1:{}", "2:1"});
}

TEST(JsonSplitter, DamageTakesItsLinesAndNoMore) {
    expect_pieces("{}\n{\"a\":", {"1:{}", "2:{\"a\":"});
    expect_pieces("{\"a\":\n{\"b\":[\n{}\n", {"1:{\"a\":", "2:{\"b\":[", "3:{}"});
    expect_pieces("  {\"a\":\n  {}\n", {"1:{\"a\":", "2:{}"});
    expect_pieces("{}},\"b\":{}}\n{},\n{}", {"1:{}},\"b\":{}}", "2:{},", "3:{}"});
    expect_pieces("\"open\\\n1\ntotal: 3\n2024-09-01 4 jobs\n5",
                  {"1:\"open\\", "2:1", "3:total: 3", "4:2024-09-01 4 jobs", "5:5"});
    expect_pieces("{\n \"a\": [\n  {}\n  {}\n{\n}", {"1:{\n \"a\": [\n  {}\n  {}", "5:{\n}"});
    expect_pieces("{\"a\":[\n{},\n{}", {"1:{\"a\":[\n{},\n{}"});
}

TEST(JsonSplitter, GivesUpOnABrokenArray) {
    expect_pieces("[1", {"1:1", "1:broken"});
    expect_pieces("[1\n2]\n{}", {"1:1", "2:broken"});
}

TEST(JsonSplitter, TakesApartAWrapperThatIsTooLarge) {
    const Splitter::Options options{.unpack_arrays = false, .wrapper_keys = {{"a", "b"}}, .max_bytes = 14};
    expect_pieces(R"({"a":{"b":[]}} {"x":[0], "\u0061" : {"b":[1,{}],"y":2}} 3)",
                  {R"(1:{"a":{"b":[]}})", R"(1~"x")", "1~[0]", R"(1~"\u0061")", R"(1~"b")", "1:1", "1:{}", R"(1~"y")",
                   "1~2", "1:3"},
                  options);
    expect_pieces(R"({"b":[1,2,3,4,5]})", {R"(1~"b")", "1~[1,2,3,4,5]", "1:unmatched"}, options);
    expect_pieces(R"({"a":{"b":[],"b":[]}})", {R"(1~"a")", R"(1~"b")", R"(1~"b")", "1:unmatched"}, options);
    expect_pieces(R"([1,2,3,4,5,6,7,8])", {"1:too large"}, options);
}

TEST(JsonParser, SpellingsOfOneValueGiveTheSameJsonb) {
    for (const auto &[text, plain] : {std::pair{R"({"b":1,"a":2,"\u0062":3})", R"({"a":2,"b":3})"},
                                      {"[ 1 ,\ttrue\r\n, \"a\" , { \"\" : null } ]", R"([1,true,"a",{"":null}])"},
                                      {R"("\ud83d\ude00\/\u00e9")", R"("😀/é")"},
                                      {"15e-1", "1.5"}})
        EXPECT_EQ(Parsed(text).jsonb(), Parsed(plain).jsonb()) << text;
    EXPECT_EQ(Parsed(R"("a\\u0000\n")").root().item().bytes(), "a\\u0000\n");
}

TEST(JsonParser, RefusesWhatIsNotOneValue) {
    for (const char *text : {"",         "{",         "[",           "]",           ",",           "[1,]",
                             "[,1]",     "[1 2]",     "[1}",         "{}{}",        "[]]",         "1,2",
                             "1],[2",    "nul",       "[truex]",     "[-]",         "{a:1}",       "{1:1}",
                             R"({"a"})", R"({"a":})", R"({"a":1,})", R"({"a":1])",  R"("a)",       R"("a"b)",
                             "\"\t\"",   R"("\x")",   R"("\u12")",   R"("\ud83d")", R"("\ude00")", R"("\ud83d\u0041")"})
        EXPECT_EQ(error_of([&] { Parsed{text}; }).sqlstate, sqlstate::invalid_text_representation) << text;
    EXPECT_EQ(error_of([] { Parsed{R"({"\u0000":1})"}; }).sqlstate, sqlstate::untranslatable_character);
    EXPECT_EQ(error_of([] { Parsed{"\"\xE9\""}; }).sqlstate, sqlstate::character_not_in_repertoire);
}

TEST(JsonParser, LimitsDepth) {
    const auto nested = [](size_t levels) { return std::string(levels, '[') + std::string(levels, ']'); };
    EXPECT_TRUE(JsonbView::is_sound(Parsed(nested(max_depth)).jsonb(), max_depth));
    EXPECT_EQ(error_of([&] { Parsed{nested(max_depth + 1)}; }).sqlstate, sqlstate::program_limit_exceeded);
}

using Selector = Step::Selector;
using Mode = Step::Mode;

// The jsonb of each selected value, and a last "!" if the path fails.
template <class Value>
std::vector<std::string> selected_from(const Value &root, const Path &path) {
    std::vector<std::string> values;
    const auto keep = [&](const Value &value) {
        Bytes jsonb;
        write_jsonb(value, jsonb);
        values.emplace_back(jsonb.view());
    };
    if (!follow(root, path, keep))
        values.emplace_back("!");
    return values;
}

void expect_selects(std::string_view text, const Path &path, std::vector<std::string> expected) {
    for (std::string &value : expected)
        value = value == "!" ? value : Parsed(value).jsonb();
    const Parsed document(text);
    EXPECT_EQ(selected_from(document.root(), path), expected) << text;
    EXPECT_EQ(selected_from(JsonbView(document.jsonb()), path), expected) << text;
}

TEST(JsonPath, ModesDifferOnUnexpectedShapes) {
    const std::string_view list = R"([{"a":1},2,{"a":0,"a":3},[{"a":4}]])";
    expect_selects(list, {{Selector::Member, Mode::Lax, "a"}}, {"1", "3"});
    expect_selects(list, {{Selector::Member, Mode::Operator, "a"}}, {});
    expect_selects(list, {{Selector::AllElements, Mode::Strict}, {Selector::Member, Mode::Strict, "a"}}, {"1", "!"});
    expect_selects("{}", {{Selector::AllElements, Mode::Lax}}, {"{}"});
    expect_selects("{}", {{Selector::Element, Mode::Operator}}, {});
    expect_selects("7", {{Selector::Element, Mode::Operator}}, {"7"});
}

TEST(JsonPath, IndexesCountFromEitherEnd) {
    expect_selects("[[1],2]", {{Selector::Element, Mode::Lax, "", -1}}, {"2"});
    expect_selects("[[1],2]", {{Selector::Element, Mode::Lax, "", -3}}, {});
    expect_selects("[[1],2]", {{Selector::Element, Mode::Strict, "", 2}}, {"!"});
    expect_selects("[[1],2]", {{Selector::MemberOrElement, Mode::Operator, "1", 1}}, {"2"});
    expect_selects(R"({"1":5})", {{Selector::MemberOrElement, Mode::Operator, "1", 1}}, {"5"});
}

// In quadratic time this would not end for an hour.
TEST(JsonPath, CrossesALongArrayOnATape) {
    std::string text = "[";
    for (int i = 0; i < 2'000'000; ++i)
        text += "0,";
    expect_selects(text + R"({"a":1}])", {{Selector::Member, Mode::Lax, "a"}}, {"1"});
}

// One hour ahead of UTC, and two from 2024-03-31 01:00 UTC.
constexpr std::array<ZoneOffset, 2> zone{{{0, 3600}, {1711846800, 7200}}};

std::string day_of(std::string_view pattern, std::string_view json) {
    const std::optional<Day> day = DayFormat(pattern, zone).read(Parsed(json).root().item());
    return day ? format_day(*day) : "none";
}

TEST(JsonDay, ReadsDates) {
    for (const auto &[pattern, json, day] : std::vector<std::array<std::string_view, 3>>{
             {"", R"("0001-01-01")", "0001-01-01"},
             {"", R"("9999-12-31 23:59")", "9999-12-31"},
             {"", R"("2024-02-29T23:30:00.123456789")", "2024-02-29"},
             {"", R"("2024-03-30T22:30:00Z")", "2024-03-30"},
             {"", R"("2024-03-31T22:30:00Z")", "2024-04-01"},
             {"", R"("2024-01-01T04:29:00+05:30")", "2023-12-31"},
             {"", R"("2024-01-01T15:00:00 -0800")", "2024-01-02"},
             {"", R"("2016-12-31T23:59:60+01")", "2016-12-31"},
             {"epoch", "-3601", "1969-12-31"},
             {"epoch", "-3600.5", "1969-12-31"},
             {"epoch", R"("1725148800")", "2024-09-01"},
             {"epoch_ms", "1.7251488e12", "2024-09-01"},
             {"epoch_ns", "1725148800000000000", "2024-09-01"},
             {"YYYYMMDD", "20240901", "2024-09-01"},
             {"DD.MM.YY", R"("1.9.69")", "2069-09-01"},
             {"Dy, DD Mon YYYY HH24:MI:SS TZ", R"("Sun, 01 SEP 2024 22:00:00 GMT")", "2024-09-02"},
             {R"(Month DD, YYYY "at" HH12 AM OF)", R"("March 1, 2024 at 12 AM +02")", "2024-02-29"},
         })
        EXPECT_EQ(day_of(pattern, json), day) << json;
}

TEST(JsonDay, RefusesWhatIsNoDate) {
    for (const char *json :
         {R"("2023-02-29")", R"("0000-12-31")", R"("2024-9-1")", R"("2024-09-01T25:00")", R"("2024-09-01x")",
          R"("2024-09-01T10:00+053")", R"("9999-12-31T23:59Z")", R"("")", "20240901", "null", "{}"})
        EXPECT_EQ(day_of("", json), "none") << json;
    for (const char *json : {"1725148800000", "1e400", R"("soon")", "true"})
        EXPECT_EQ(day_of("epoch", json), "none") << json;
    EXPECT_EQ(day_of("DD/MM/YYYY", R"("09/13/2024")"), "none");
}

TEST(JsonDay, RefusesFormatsThatGiveNoOneDay) {
    for (const char *pattern : {"YYYY-MM", "YYYY-DDD", "YYYY-MM-DD Q", "yyyy-MM-dd HH:mm:ss", "YYYY-MM-DD YY"})
        EXPECT_EQ(error_of([&] { day_of(pattern, "1"); }).sqlstate, sqlstate::invalid_parameter_value) << pattern;
}

} // namespace
} // namespace jsonlake::json
