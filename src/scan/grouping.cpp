#include "scan/grouping.hpp"

extern "C" {
#include "utils/datum.h"
#include "utils/fmgrprotos.h"
}

namespace jsonlake::scan {
namespace {

template <class Map>
size_t map_bytes(const Map &map) {
    return map.bucket_count() * (sizeof(typename Map::value_type) + sizeof(uint64));
}

// Two words that overlap cover any length between theirs and twice that.
ShortText to_short_text(std::string_view text) {
    const char *const bytes = text.data();
    const uint64 size = text.size();
    if (size >= 8)
        return {json::load<uint64>(bytes), json::load<uint64>(bytes + size - 8) >> 8 | size << 56};
    if (size >= 4)
        return {json::load<uint32>(bytes) | uint64{json::load<uint32>(bytes + size - 4)} << 32, size << 56};
    const auto byte = [&](uint64 index) { return uint64{static_cast<uint8>(bytes[index])}; };
    return {size > 0 ? byte(0) | byte(size / 2) << 8 | byte(size - 1) << 16 : 0, size << 56};
}

} // namespace

void ValueNumbers::reset(MemoryContext context) {
    context_ = context;
    get_typlenbyval(operand_.type(), &length_, &is_by_value_);
    values_ = {};
    values_.push_back(0);
    integers_ = {};
    short_texts_ = {};
    texts_ = {};
    codes_ = {};
    recent_.fill({});
}

size_t ValueNumbers::memory_bytes() const {
    return values_.capacity() * sizeof(Datum) + map_bytes(integers_) + map_bytes(short_texts_) + map_bytes(texts_);
}

uint32 ValueNumbers::add(Datum value) {
    values_.push_back(value);
    return size() - 1;
}

inline uint32 ValueNumbers::number_of_integer(int64 value) {
    // A prime number of slots, since keys such as hours and amounts are multiples of much.
    RecentInteger &recent = recent_[static_cast<uint64>(value) % recent_slots];
    if (recent.value != value || recent.number == null_number) [[unlikely]] {
        const auto [entry, is_new] = integers_.try_emplace(value, size());
        recent = {value, is_new ? add(Int64GetDatum(value)) : entry->second};
    }
    return recent.number;
}

// Returns the copy.
std::string_view ValueNumbers::add_bytes(std::string_view bytes) {
    const size_t header = length_ == -1 ? VARHDRSZ : 0;
    auto *copy = static_cast<char *>(MemoryContextAlloc(context_, header + bytes.size()));
    if (length_ == -1)
        SET_VARSIZE(copy, header + bytes.size());
    add(PointerGetDatum(copy));
    return {copy + header, bytes.copy(copy + header, bytes.size())};
}

uint32 ValueNumbers::number_of_bytes(std::string_view bytes) {
    const uint32 next = size();
    if (bytes.size() < sizeof(ShortText)) {
        const auto [entry, is_new] = short_texts_.try_emplace(to_short_text(bytes), next);
        if (is_new)
            add_bytes(bytes);
        return entry->second;
    }
    if (const auto known = texts_.find(bytes); known != texts_.end())
        return known->second;
    texts_.emplace(add_bytes(bytes), next);
    return next;
}

uint32 ValueNumbers::number_of_decimal(json::Decimal value) {
    for (; ignores_scale_ && value.scale > 0 && value.units % 10 == 0; value.units /= 10)
        --value.scale;
    alignas(uint32) std::array<char, json::max_decimal_numeric_bytes>
        numeric; // NOLINT(cppcoreguidelines-pro-type-member-init)
    const auto number_of_numeric = [&] {
        return number_of_bytes({numeric.data() + VARHDRSZ, json::write_numeric(value, numeric.data()) - VARHDRSZ});
    };
    constexpr int scale_bits = 6;
    if (value.units != value.units << scale_bits >> scale_bits)
        return number_of_numeric();
    const uint64 key = static_cast<uint64>(value.units) << scale_bits | value.scale;
    if (const auto known = integers_.find(key); known != integers_.end())
        return known->second;
    const uint32 number = number_of_numeric();
    integers_.emplace(key, number);
    return number;
}

uint32 ValueNumbers::number_of_datum(NullableDatum datum) {
    if (datum.isnull)
        return null_number;
    if (is_by_value_)
        return number_of_integer(form_of(operand_.type()) == Form::Integer ? to_integer(operand_.type(), datum.value)
                                                                           : static_cast<int64>(datum.value));
    if (length_ != -1)
        return number_of_bytes({DatumGetPointer(datum.value), datumGetSize(datum.value, false, length_)});
    return number_of_bytes(
        pg::varlena_bytes(ignores_scale_ ? DirectFunctionCall1(numeric_trim_scale, datum.value) : datum.value));
}

uint32 ValueNumbers::number_of(const Vector &vector, uint32 position) {
    if (vector.statuses[position] != status::present) [[unlikely]]
        return vector.is_unusual(position) ? number_of_datum(own_.value(position)) : null_number;
    if (vector.form == Form::Decimal)
        return number_of_decimal(vector.decimal(position));
    if (vector.form != Form::Text)
        return number_of_integer(vector.integers[position]);
    if (!vector.is_coded())
        return number_of_bytes(vector.texts[position]);
    uint32 &known = codes_[vector.integers[position]];
    return known != null_number ? known : known = number_of_bytes(vector.text(position));
}

void ValueNumbers::number(Rows rows, Array<uint32> &numbers) {
    const Vector &vector = own_.vector();
    const Stage &stage = operand_.stage();
    if (vector.is_coded())
        codes_.use(vector.dictionary, null_number);

    if (&own_.stage() == &stage && vector.is_coded() && vector.all_present && rows.wanted == nullptr) {
        for (uint32 position = 0; position < rows.count; ++position) {
            const uint32 known = codes_[vector.integers[position]];
            numbers[position] = known != null_number ? known : number_of(vector, position);
        }
        return;
    }

    if (&own_.stage() == &stage && vector.form == Form::Integer && vector.all_present && rows.wanted == nullptr) {
        for (uint32 position = 0; position < rows.count; ++position)
            numbers[position] = number_of_integer(vector.integers[position]);
        return;
    }

    // Rows that come from one document follow each other.
    const Stage &own_stage = own_.stage();
    uint32 last_source = UINT32_MAX;
    uint32 last_number = null_number;
    if (&own_stage == stage.parent() && rows.wanted == nullptr) {
        for (uint32 position = 0; position < rows.count; ++position) {
            if (const uint32 source = stage.parent_position(position); source != last_source) [[unlikely]]
                last_number = number_of(vector, last_source = source);
            numbers[position] = last_number;
        }
        return;
    }
    for (uint32 position = 0; position < rows.count; ++position) {
        const uint32 source = stage.position_in(own_stage, position);
        if (source != last_source && rows.has(position))
            last_number = number_of(vector, last_source = source);
        numbers[position] = rows.has(position) ? last_number : null_number;
    }
}

void PairNumbers::clear() {
    small_.fill(UINT32_MAX);
    large_ = {};
    pairs_ = {};
}

uint32 PairNumbers::add(uint32 first, uint32 second) {
    pairs_.push_back({first, second});
    return size() - 1;
}

uint32 PairNumbers::number_large(uint32 first, uint32 second) {
    const auto [entry, is_new] = large_.try_emplace(uint64{first} << 32 | second, size());
    return is_new ? add(first, second) : entry->second;
}

size_t PairNumbers::memory_bytes() const {
    return map_bytes(large_) + pairs_.capacity() * sizeof(uint64);
}

void Groups::reset(MemoryContext context) {
    for (ValueNumbers *key : keys_)
        key->reset(context);
    pairs_.clear();
    pairs_.resize(std::max<size_t>(keys_.size(), 1) - 1);
    first_has_rows_ = false;
}

const Array<uint32> &Groups::assign(uint32 count) {
    if (!keys_.empty())
        keys_.front()->number({count}, groups_);
    Array<uint32> numbers;
    for (size_t i = 0; i < pairs_.size(); ++i) {
        keys_[i + 1]->number({count}, numbers);
        PairNumbers &pairs = pairs_[i];
        for (uint32 position = 0; position < count; ++position)
            groups_[position] = pairs.number(groups_[position], numbers[position]);
    }
    first_has_rows_ = first_has_rows_ || std::count(groups_.begin(), groups_.begin() + count, 0) > 0;
    return groups_;
}

uint32 Groups::size() const {
    return !pairs_.empty() ? pairs_.back().size() : !keys_.empty() ? keys_.front()->size() : 1;
}

void Groups::get_keys(uint32 group, std::span<NullableDatum> keys) const {
    for (size_t i = pairs_.size(); i > 0; --i) {
        const auto [before, number] = pairs_[i - 1][group];
        keys[i] = keys_[i]->value(number);
        group = before;
    }
    if (!keys_.empty())
        keys[0] = keys_.front()->value(group);
}

size_t Groups::memory_bytes() const {
    size_t bytes = 0;
    for (const ValueNumbers *key : keys_)
        bytes += key->memory_bytes();
    for (const PairNumbers &pairs : pairs_)
        bytes += pairs.memory_bytes();
    return bytes;
}

bool equals_bytewise(Oid type, Oid collation) {
    const Form form = form_of(type);
    return form == Form::Integer || type == UUIDOID || (form == Form::Text && get_collation_isdeterministic(collation));
}

} // namespace jsonlake::scan
