#include "scan/value_kernel.hpp"

#include "json_table/direct_conversion.hpp"
#include "json_table/rounding.hpp"

namespace jsonlake::scan {
namespace {

using json::Decimal;
using json::Item;
using json::Kind;
using segment::Tag;
using Rule = Reading::Rule;

std::optional<Decimal> parse_number(std::string_view text) {
    std::array<char, 32> terminated{};
    Decimal number{};
    if (text.size() >= terminated.size() || text.empty())
        return std::nullopt;
    text.copy(terminated.data(), text.size());
    // A float would keep the sign of a zero.
    const bool is_whole = json::parse_plain_number(terminated.data(), number) == &terminated[text.size()];
    return is_whole && (number.units != 0 || text.front() != '-') ? std::optional(number) : std::nullopt;
}

class Converter {
public:
    explicit Converter(const Reading &reading)
        : reading_(reading), direct_(json_table::direct_conversion(reading.type, reading.is_exact)),
          takes_numbers_(reading.type == NUMERICOID || reading.type == FLOAT8OID || max_integer(reading.type) != 0),
          max_length_(reading.type == VARCHAROID && reading.typmod >= VARHDRSZ ? reading.typmod - VARHDRSZ
                                                                               : UINT32_MAX) {}

    uint32 max_length() const { return max_length_; }

    // Returns false for an unusual value.
    bool convert(Item scalar, Vector &out, uint32 row) {
        if (scalar.kind == Kind::Null) {
            out.set(row, status::null);
            return reading_.rule != Rule::Cast;
        }
        std::optional<Decimal> number;
        if (scalar.kind == Kind::Numeric)
            number = json::to_decimal(scalar.data);
        else if (scalar.kind == Kind::String && takes_numbers_ && reading_.rule != Rule::Cast)
            number = parse_number(scalar.bytes());
        if (number)
            scalar = Item::of(*number);

        if (out.form == Form::Text)
            return to_text(scalar, out.texts[row], row) && out.texts[row].size() <= max_length_;
        if (out.form == Form::Decimal)
            return scalar.kind == Kind::Decimal && to_numeric(scalar.decimal(), out, row);
        Datum value = 0;
        if (!direct_(scalar, reading_.typmod, value))
            return false;
        out.integers[row] = to_integer(reading_.type, value);
        return true;
    }

private:
    bool to_text(const Item &scalar, std::string_view &text, uint32 row) {
        if (scalar.kind == Kind::String) {
            text = scalar.bytes();
        } else if (scalar.kind == Kind::Decimal) {
            digits_.reserve(max_rows * json::max_decimal_text_bytes);
            char *const to = &digits_[row * json::max_decimal_text_bytes];
            text = {to, json::write_text(scalar.decimal(), to)};
        } else if ((scalar.kind == Kind::True || scalar.kind == Kind::False) && reading_.rule == Rule::Text) {
            text = scalar.kind == Kind::True ? "true" : "false";
        } else {
            return false;
        }
        return true;
    }

    bool to_numeric(Decimal number, Vector &out, uint32 row) const {
        if (!json_table::apply_typmod(number, reading_.typmod))
            return false;
        out.set(row, number);
        return true;
    }

    Reading reading_;
    json_table::DirectConversion direct_;
    bool takes_numbers_;
    uint32 max_length_;
    json::Bytes digits_;
};

class ValueKernel final : public Kernel {
public:
    ValueKernel(Locator &locator, const Reading &reading)
        : Kernel(locator.stage(), form_of(reading.type)), locator_(locator), reading_(reading), converter_(reading) {}

    bool is_free_of_errors() override { return !reading_.may_raise || stored_values().has_value() || converts_all(); }

    std::optional<StoredValues> stored_values() override {
        const auto [node, is_exact] = locator_.binding();
        if (!is_exact || !reading_.missing_is_null)
            return std::nullopt;
        if (node == nullptr)
            return StoredValues{};
        if (reading_.rule == Rule::Cast && node->count_of(Tag::Null) > 0)
            return std::nullopt;
        if (node->has_only({Tag::Null, Tag::Decimal}) &&
            (node->decimals() == nullptr || takes_as_they_are(*node->decimals())))
            return StoredValues{.numbers = node->decimals()};
        if (node->has_only({Tag::Null, Tag::String}) && takes_as_they_are(*node->strings()))
            return StoredValues{.strings = node->strings()};
        return std::nullopt;
    }

private:
    // For booleans and times, which the segment's bounds do not describe.
    bool converts_all() {
        const auto [node, is_exact] = locator_.binding();
        if (!is_exact || node == nullptr || !reading_.missing_is_null || reading_.rule == Rule::Cast)
            return false;
        if (reading_.type == BOOLOID)
            return node->has_only({Tag::Null, Tag::False, Tag::True});
        return node->strings() != nullptr && node->has_only({Tag::Null, Tag::String}) &&
               json_table::is_time_type_for(node->strings()->form(), reading_.type);
    }

    bool takes_as_they_are(const segment::DecimalColumn &numbers) const {
        if (reading_.type == NUMERICOID)
            return reading_.typmod < 0;
        const int64 limit = max_integer(reading_.type);
        return limit != 0 && numbers.max_scale() == 0 && numbers.min().units >= -limit && numbers.max().units <= limit;
    }

    bool takes_as_they_are(const segment::StringColumn &strings) const {
        return form() == Form::Text && strings.lengths().max <= converter_.max_length();
    }

    void read_row(uint32 row) {
        const uint32 index = indexes_[row];
        if (index == segment::absent)
            return result_.set(row, reading_.missing_is_null ? status::null : status::unusual);
        if (index == elsewhere || node_ == nullptr)
            return follow_row(row);
        if (!converter_.convert(segment::Value(*node_, index).item(), result_, row))
            result_.set(row, status::unusual);
    }

    void follow_row(uint32 row) {
        const Locator::Matches matches = locator_.follow(row);
        if (matches.count == 0 && !matches.failed)
            return result_.set(row, reading_.missing_is_null ? status::null : status::unusual);
        // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
        if (matches.count > 1 || matches.failed || !converter_.convert(matches.first->item(), result_, row))
            result_.set(row, status::unusual);
    }

    // The rank of each row's value if it has this tag, and otherwise no rank at all.
    const uint32 *ranks_of(Tag tag, segment::Node &node, const uint32 *indexes) {
        if (node.is_uniform())
            return indexes;
        for (uint32 row = 0; row < result_.count; ++row) {
            const uint32 index = indexes[row];
            ranks_[row] = index < elsewhere && node.tag(index) == tag ? node.rank(index) : segment::absent;
        }
        return ranks_.data();
    }

    // `from` gives the values from a rank to the end of its block, and `copy` takes some of those for as many rows.
    template <class From, class Copy>
    void gather(const uint32 *ranks, const From &from, const Copy &copy) {
        const uint32 count = result_.count;
        uint32 gaps = 0;
        for (uint32 row = 0; row < count; ++row)
            gaps |= (ranks[row] - row) ^ ranks[0];

        for (uint32 row = 0; row < count;) {
            const uint32 first = ranks[row];
            if (first >= elsewhere) {
                read_row(row++);
                continue;
            }
            const auto [run, size] = from(first);
            if (gaps == 0) {
                const uint32 taken = std::min(static_cast<uint32>(size), count - row);
                copy(run, 0, row, taken);
                row += taken;
                continue;
            }
            for (uint32 offset = 0; row < count && (offset = ranks[row] - first) < size; ++row)
                copy(run, offset, row, 1);
        }
    }

    void read_numbers(segment::DecimalColumn &numbers, const uint32 *ranks) {
        const auto from = [&](uint32 rank) {
            const segment::DecimalColumn::Run run = numbers.from(rank);
            return std::pair(run, run.units.size());
        };
        int64 *const units = result_.integers.data();
        uint8 *const scales = result_.scales.data();
        gather(ranks, from, [=](const segment::DecimalColumn::Run run, uint32 offset, uint32 row, uint32 count) {
            std::memcpy(units + row, run.units.data() + offset, count * sizeof *units);
            std::memcpy(scales + row, run.scales + offset, count);
        });
    }

    void read_codes(segment::StringColumn &strings, const uint32 *ranks) {
        result_.dictionary = {strings.dictionary(), stage_.current().serial};
        const auto from = [&](uint32 rank) {
            const std::span<const int64_t> run = strings.codes_from(rank);
            return std::pair(run.data(), run.size());
        };
        int64 *const codes = result_.integers.data();
        gather(ranks, from, [=](const int64_t *run, uint32 offset, uint32 row, uint32 count) {
            std::memcpy(codes + row, run + offset, count * sizeof *codes);
        });
    }

    void read_strings(segment::StringColumn &strings, const uint32 *ranks) {
        const bool unchanged = takes_as_they_are(strings);
        for (uint32 row = 0; row < result_.count; ++row) {
            if (ranks[row] >= elsewhere)
                read_row(row);
            else if (unchanged)
                result_.texts[row] = strings[ranks[row]];
            else if (!converter_.convert(Item::of(Kind::String, strings[ranks[row]]), result_, row))
                result_.set(row, status::unusual);
        }
    }

    void compute() override {
        result_.begin(stage_.count());
        const Locator::Located &located = locator_.locate();
        segment::Node *const node = node_ = locator_.binding().node;
        indexes_ = located.indexes;

        if (node != nullptr && node->decimals() != nullptr && takes_as_they_are(*node->decimals()))
            return read_numbers(*node->decimals(), ranks_of(Tag::Decimal, *node, located.indexes));
        if (node != nullptr && node->strings() != nullptr) {
            segment::StringColumn &strings = *node->strings();
            const uint32 *ranks = ranks_of(Tag::String, *node, located.indexes);
            // A row that is not in the dictionary can only be a null.
            const bool has_codes = strings.is_coded() && takes_as_they_are(strings) && !located.has_elsewhere &&
                                   node->has_only({Tag::String, Tag::Null});
            return has_codes ? read_codes(strings, ranks) : read_strings(strings, ranks);
        }
        for (uint32 row = 0; row < result_.count; ++row)
            read_row(row);
    }

    Locator &locator_;
    Reading reading_;
    Converter converter_;
    segment::Node *node_ = nullptr;
    const uint32 *indexes_ = nullptr;
    Array<uint32> ranks_;
};

} // namespace

Kernel *value_kernel(Locator &locator, const Reading &reading) {
    return form_of(reading.type) != Form::None ? make<ValueKernel>(locator, reading) : nullptr;
}

Kernel *parse_kernel(Kernel *text, Oid type) {
    Converter *converter = make<Converter>(Reading{Rule::Text, type});
    return unary_kernel(form_of(type), Fallible::Yes, text, [converter](const Vector &in, uint32 row, Vector &out) {
        return converter->convert(Item::of(Kind::String, in.text(row)), out, row);
    });
}

} // namespace jsonlake::scan
