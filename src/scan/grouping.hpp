// Numbers the distinct values of an operand, and the distinct combinations of several.
#pragma once

#include "scan/expression.hpp"
#include "segment/hash.hpp"

namespace jsonlake::scan {

struct IntegerHash {
    uint64 operator()(uint64 value) const {
        const auto product = static_cast<unsigned __int128>(value ^ 0x243F6A8885A308D3) * 0x9E3779B97F4A7C15;
        return static_cast<uint64>(product) ^ static_cast<uint64>(product >> 64);
    }
};

using IntegerMap = tsl::robin_map<uint64, uint32, IntegerHash>;

// A text of up to 15 bytes and its length, which a table can compare without following a pointer.
using ShortText = std::array<uint64, 2>;

struct ShortTextHash {
    uint64 operator()(const ShortText &text) const { return IntegerHash()(text[0] ^ IntegerHash()(text[1])); }
};

struct ShortTextEqual {
    bool operator()(const ShortText &a, const ShortText &b) const { return ((a[0] ^ b[0]) | (a[1] ^ b[1])) == 0; }
};

// The rows of a batch that something applies to: all of them, or those that pass a FILTER.
struct Rows {
    uint32 count;
    const bool *wanted = nullptr;

    bool has(uint32 position) const { return wanted == nullptr || wanted[position]; }
};

// Whether equal values of a type always have the same bytes.
bool equals_bytewise(Oid type, Oid collation);

// Values have the same number if they have the same bytes, so equal values may have several: 1.0 and 1.00, or texts
// under a collation that ignores case. The final aggregate merges their groups.
class ValueNumbers {
public:
    static constexpr uint32 null_number = 0;

    // `own` is the same expression in its own stage. With `ignores_scale`, equal numerics have the same number.
    ValueNumbers(Operand &operand, Operand &own, bool ignores_scale)
        : operand_(operand), own_(own), ignores_scale_(ignores_scale) {}

    // Forgets all values. From now on they are kept in `context`.
    void reset(MemoryContext context);

    void number(Rows rows, Array<uint32> &numbers);
    NullableDatum value(uint32 number) const { return {values_[number], number == null_number}; }
    uint32 size() const { return static_cast<uint32>(values_.size()); }
    size_t memory_bytes() const;

private:
    struct RecentInteger {
        int64 value;
        uint32 number;
    };
    static constexpr size_t recent_slots = 1021;

    uint32 number_of(const Vector &vector, uint32 position);
    uint32 number_of_datum(NullableDatum datum);
    uint32 number_of_integer(int64 value);
    uint32 number_of_decimal(json::Decimal value);
    uint32 number_of_bytes(std::string_view bytes);
    uint32 add(Datum value);
    std::string_view add_bytes(std::string_view bytes);

    Operand &operand_;
    Operand &own_;
    bool ignores_scale_;
    MemoryContext context_ = nullptr;
    int16 length_ = 0;
    bool is_by_value_ = false;
    json::Buffer<Datum> values_;
    std::array<RecentInteger, recent_slots> recent_{};
    IntegerMap integers_;
    tsl::robin_map<ShortText, uint32, ShortTextHash, ShortTextEqual> short_texts_;
    // With stored hashes, so that it grows without following its pointers.
    tsl::robin_map<std::string_view, uint32, segment::StringHash, segment::StringEqual,
                   std::allocator<std::pair<std::string_view, uint32>>, true>
        texts_;
    DictionaryMemo<uint32> codes_;
};

// Numbers pairs of numbers in the order in which they first come.
class PairNumbers {
public:
    PairNumbers() { clear(); }

    void clear();

    uint32 number(uint32 first, uint32 second) {
        if ((first | second) >= small_limit)
            return number_large(first, second);
        uint32 &known = small_[first * small_limit + second];
        return known != UINT32_MAX ? known : known = add(first, second);
    }

    uint32 size() const { return static_cast<uint32>(pairs_.size()); }
    std::array<uint32, 2> operator[](uint32 number) const { return pairs_[number]; }
    size_t memory_bytes() const;

private:
    static constexpr uint32 small_limit = 64;

    uint32 number_large(uint32 first, uint32 second);
    uint32 add(uint32 first, uint32 second);

    std::array<uint32, size_t{small_limit} * small_limit> small_;
    IntegerMap large_;
    json::Buffer<std::array<uint32, 2>> pairs_;
};

// Numbers the groups of a GROUP BY.
class Groups {
public:
    void add_key(ValueNumbers &key) { keys_.push_back(&key); }

    void reset(MemoryContext context);
    const Array<uint32> &assign(uint32 count);

    // All groups are numbered below this. With one key, group 0 is that of NULL, and may have no rows.
    uint32 size() const;
    bool has_rows(uint32 group) const { return group != 0 || first_has_rows_; }
    void get_keys(uint32 group, std::span<NullableDatum> keys) const;
    size_t memory_bytes() const;

private:
    std::vector<ValueNumbers *> keys_;
    std::vector<PairNumbers> pairs_; // each joins the number so far with the next key's
    Array<uint32> groups_{};
    bool first_has_rows_ = false;
};

} // namespace jsonlake::scan
