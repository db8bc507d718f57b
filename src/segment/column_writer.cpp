#include "segment/column_writer.hpp"

#include "segment/decimal_codec.hpp"
#include "segment/integer_codec.hpp"
#include "segment/string_codec.hpp"

#include <array>
#include <numeric>

#include "no_postgres.hpp"

namespace jsonlake::segment {
namespace {

using json::Decimal;

// Longer strings are prose, which nobody looks up by equality.
constexpr size_t max_identifier_bytes = 64;

// Orders as the texts do, as far as their first eight bytes tell.
uint64_t leading_bytes(std::string_view text) {
    uint64_t word = 0;
    if (text.size() >= sizeof word)
        word = json::load<uint64_t>(text.data());
    else
        text.copy(reinterpret_cast<char *>(&word), sizeof word);
    return __builtin_bswap64(word);
}

void put_decimal(Bytes &out, Decimal number) {
    put_signed_varint(out, number.units);
    put_varint(out, number.scale);
}

} // namespace

Bytes &StreamWriter::cleared_scratch() {
    thread_local Bytes scratch;
    constexpr size_t max_kept_bytes = 1 << 20;
    if (scratch.capacity() > max_kept_bytes)
        scratch = Bytes();
    scratch.clear();
    return scratch;
}

void StreamWriter::keep(size_t values, std::string_view block) {
    put_varint(parts_.directory, values);
    put_varint(parts_.directory, block.size());
    json::store(parts_.directory.extend(sizeof(uint32_t)), checksum(block));
    parts_.blocks.emplace_back(block);
    block_bytes_ += block.size();
}

void StreamWriter::finish(Output &out) {
    put_varint(out.directory, parts_.blocks.size());
    out.directory.append(parts_.directory.view());
    std::ranges::move(parts_.blocks, std::back_inserter(out.blocks));
}

void IntegerWriter::flush() {
    stream_.add_block(values_.size(), [this](Bytes &out) { encode_integers(values_, out); });
    values_.clear();
}

void IntegerWriter::finish(Output &out) {
    if (!values_.empty())
        flush();
    stream_.finish(out);
}

std::vector<uint32_t> IntegerWriter::values() const {
    std::vector<uint32_t> all;
    std::array<int64_t, max_block_values> decoded;
    for (std::string block : stream_.blocks()) {
        Input in(block.append(block_padding, 0));
        decode_integers(in, decoded);
        all.insert(all.end(), decoded.begin(), decoded.end());
    }
    all.insert(all.end(), values_.begin(), values_.end());
    return all;
}

void DecimalWriter::widen_range(Decimal number) {
    if (!min_ || json::compare(number, *min_) < 0)
        min_ = number;
    if (!max_ || json::compare(number, *max_) > 0)
        max_ = number;
}

void DecimalWriter::add(const ItemRun &numbers) {
    for (uint32_t done = 0; done < numbers.count;) {
        const size_t count = std::min<size_t>(numbers.count - done, max_block_values - units_.size());
        int64_t *const units = units_.extend(count);
        uint8_t *const scales = scales_.extend(count);
        const json::Item *number = &numbers[done];
        for (size_t i = 0, stride = numbers.stride; i < count; ++i) {
            units[i] = number[i * stride].units;
            scales[i] = number[i * stride].scale;
        }
        done += count;
        if (units_.size() == max_block_values)
            flush();
    }
}

void DecimalWriter::flush() {
    std::array<int64_t, Decimal::max_scale + 1> lowest{};
    std::array<int64_t, Decimal::max_scale + 1> highest{};
    lowest.fill(INT64_MAX);
    highest.fill(INT64_MIN);
    for (size_t i = 0; i < units_.size(); ++i) {
        const int64_t units = units_[i];
        const uint8_t scale = scales_[i];
        if (units < lowest[scale]) [[unlikely]]
            lowest[scale] = units;
        if (units > highest[scale]) [[unlikely]]
            highest[scale] = units;
    }
    for (int scale = 0; scale <= Decimal::max_scale; ++scale) {
        if (lowest[scale] <= highest[scale]) {
            max_scale_ = std::max(max_scale_, scale);
            widen_range({lowest[scale], scale});
            widen_range({highest[scale], scale});
        }
    }
    sum_ = std::transform_reduce(units_.begin(), units_.end(), scales_.begin(), sum_, std::plus(),
                                 [](int64_t units, uint8_t scale) {
                                     return json::approximate({units, scale});
                                 });

    stream_.add_block(units_.size(), [this](Bytes &out) { encode_decimals(units_, scales_, out); });
    units_.clear();
    scales_.clear();
}

void DecimalWriter::finish(Output &out) {
    if (!units_.empty())
        flush();
    put_decimal(out.directory, min_.value_or(Decimal{}));
    put_decimal(out.directory, max_.value_or(Decimal{}));
    put_varint(out.directory, max_scale_);
    json::store(out.directory.extend(sizeof sum_), sum_);
    stream_.finish(out);
}

void BytesWriter::flush() {
    stream_.add_block(lengths_.size(), [this](Bytes &out) { encode_strings(lengths_, bytes_.view(), out); });
    lengths_.clear();
    if (bytes_.capacity() > 4 * block_bytes)
        bytes_ = Bytes();
    bytes_.clear();
}

void BytesWriter::finish(Output &out) {
    if (!lengths_.empty())
        flush();
    stream_.finish(out);
}

bool StringWriter::dictionary_pays(std::string_view value) const {
    constexpr size_t max_text_bytes = 1 << 20;
    // Even a dictionary that will be worth having starts with few repeats, but not with next to none.
    constexpr uint32_t trial_values = 512;
    const uint32_t repeats = coded_values_ - dictionary_entries_;
    return dictionary_->text_bytes() + value.size() < max_text_bytes && dictionary_entries_ < Dictionary::max_entries &&
           (coded_values_ < trial_values || repeats >= coded_values_ / 128);
}

void StringWriter::hold(std::string_view value) {
    if (held_->count == held_->values.size() || value.size() > held_->text.size() - held_->bytes) {
        release_held();
        if (!held_ || value.size() > held_->text.size())
            return add_now(value);
    }
    char *const copy = held_->text.data() + held_->bytes;
    held_->bytes += value.copy(copy, value.size());
    held_->values[held_->count++] = json::Item::of(json::Kind::String, {copy, value.size()});
}

void StringWriter::release_held() {
    if (!held_)
        return;
    add_run({held_->values.data(), 1, std::exchange(held_->count, 0)});
    held_->bytes = 0;
    if (!dictionary_)
        held_.reset();
}

void StringWriter::add(const ItemRun &strings) {
    release_held();
    add_run(strings);
}

void StringWriter::add_run(const ItemRun &strings) {
    std::array<uint64_t, ItemRun::max_count> hashes;
    if (dictionary_) {
        for (uint32_t i = 0; i < strings.count; ++i)
            dictionary_->prefetch_slot(hashes[i] = StringHash()(strings[i].bytes()));
        for (uint32_t i = 0; i < strings.count; ++i)
            dictionary_->prefetch_text(hashes[i]);
    }
    for (uint32_t i = 0; i < strings.count; ++i)
        dictionary_ ? add_coded(strings[i].bytes(), hashes[i]) : add_entry(strings[i].bytes());
}

void StringWriter::add_new(std::string_view value, uint64_t hash) {
    add_entry(value);
    if (!dictionary_pays(value))
        return dictionary_.reset();
    dictionary_->add(value, hash);
    codes_.add(dictionary_entries_++);
    ++coded_values_;
    if (dictionary_entries_ == Held::min_entries)
        held_ = std::make_unique_for_overwrite<Held>();
}

void StringWriter::add_entry(std::string_view value) {
    entries_.add(value);
    lengths_.add(static_cast<uint32_t>(value.size()));
    if (entry_count_ == 0)
        form_ = json::form_of(value);
    else if (form_ != json::StringForm::Text)
        form_ = json::common_form(form_, json::form_of(value));
    if (lengths_.max <= max_identifier_bytes)
        hashes_.push_back(StringHash()(value));

    const std::string_view bound = value.substr(0, max_bound_bytes);
    const uint64_t start = leading_bytes(value);
    if (entry_count_++ > 0 && start > leading_bytes(min_) && start < leading_bytes(max_))
        return;
    if (entry_count_ == 1) {
        min_ = max_ = bound;
    } else if (bound > max_) {
        max_ = bound;
        ++new_maxima_;
    } else if (bound < min_) {
        min_ = bound;
    }
}

// A filter pays for identifiers, unless they rise, which the range tells, or repeat, which makes the dictionary small.
void StringWriter::finish_bloom_filter(Output &out) {
    constexpr uint32_t min_entries = 64;
    const uint32_t values = coded_values_ + entry_count_ - dictionary_entries_;
    std::vector<int64_t> words;
    if (lengths_.max <= max_identifier_bytes && entry_count_ >= min_entries && entry_count_ > values / 4 &&
        new_maxima_ < entry_count_ / 4) {
        words.resize(entry_count_ / bloom::values_per_word);
        for (const uint64_t hash : hashes_)
            words[bloom::word_of(hash, words.size())] |= bloom::bits_of(hash);
    }
    write_integers(words, out);
}

void StringWriter::finish(Output &out) {
    release_held();
    if (dictionary_entries_ == coded_values_) {
        dictionary_entries_ = coded_values_ = 0;
        codes_ = IntegerWriter();
    }
    put_lengths(out.directory, lengths_);
    put_varint(out.directory, static_cast<uint8_t>(form_));
    put_text(out.directory, min_);
    put_text(out.directory, max_);
    put_varint(out.directory, dictionary_entries_);
    codes_.finish(out);
    entries_.finish(out);
    finish_bloom_filter(out);
}

size_t StringWriter::memory_bytes() const {
    const size_t dictionary_bytes = (dictionary_ ? dictionary_->memory_bytes() : 0) + (held_ ? sizeof(Held) : 0);
    return dictionary_bytes + codes_.memory_bytes() + entries_.memory_bytes() + hashes_.capacity() * sizeof(uint64_t);
}

} // namespace jsonlake::segment
