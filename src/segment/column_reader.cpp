#include "segment/column_reader.hpp"

#include "segment/decimal_codec.hpp"
#include "segment/hash.hpp"
#include "segment/integer_codec.hpp"
#include "json/vectorize.hpp"

#include "no_postgres.hpp"

namespace jsonlake::segment {
namespace {

json::Decimal take_decimal(Input &directory) {
    const int64_t units = directory.signed_varint();
    return {units, static_cast<int>(directory.count(json::Decimal::max_scale))};
}

json::StringForm take_form(Input &directory) {
    return static_cast<json::StringForm>(directory.count(static_cast<uint8_t>(json::StringForm::ZonedTimestamp)));
}

JSONLAKE_VECTORIZED bool all_below(std::span<const int64_t> values, int64_t limit) {
    int64_t signs = 0;
    for (const int64_t value : values)
        signs |= value | (limit - 1 - value);
    return signs >= 0;
}

} // namespace

Input Storage::read(const Block &block, std::string_view fetched) {
    scratch.clear();
    scratch.reserve(block.size + block_padding);
    scratch.resize(block.size);
    if (fetched.empty())
        source->read(block.offset, scratch);
    else
        fetched.copy(scratch.data(), block.size);
    std::fill_n(scratch.end(), block_padding, 0);
    bytes_read += block.size;
    require_intact(checksum(scratch.view()) == block.checksum, "a block fails its checksum");
    return Input(scratch.view());
}

Input Stream::read(const Block &block) {
    constexpr uint32_t ahead_bytes = 48 * 1024;
    constexpr uint32_t min_blocks_in_order = 2;
    const uint64_t end = block.offset + block.size;
    const uint64_t stream_end = blocks().back().offset + blocks().back().size;
    blocks_in_order_ = std::exchange(read_end_, end) == block.offset ? blocks_in_order_ + 1 : 0;

    if (block.offset < ahead_offset_ || end > ahead_offset_ + ahead_.size()) {
        if (blocks_in_order_ < min_blocks_in_order || block.size > ahead_bytes / 2)
            return storage_->read(block);
        // Taken out meanwhile, in case the read fails.
        Bytes bytes = std::exchange(ahead_, {});
        bytes.resize(std::min<uint64_t>(ahead_bytes, stream_end - block.offset));
        storage_->source->read(ahead_offset_ = block.offset, bytes);
        ahead_ = std::move(bytes);
    }
    const Input in = storage_->read(block, ahead_.view().substr(block.offset - ahead_offset_));
    if (end == stream_end)
        ahead_ = Bytes();
    return in;
}

template <class Decode>
void Stream::read_numbers(const Block &block, std::span<int64_t> values, std::span<uint8_t> scales, Decode decode) {
    const ptrdiff_t number = &block - storage_->blocks.data();
    if (const auto kept = storage_->kept_numbers.find(number); kept != storage_->kept_numbers.end()) {
        std::ranges::copy(kept->second.values, values.begin());
        std::ranges::copy(kept->second.scales, scales.begin());
        return;
    }
    decode(read(block));
    if (storage_->keeps_blocks)
        storage_->kept_numbers.emplace(
            number, Storage::Numbers{{values.begin(), values.end()}, {scales.begin(), scales.end()}});
}

Stream::Stream(Input &directory, Storage &storage)
    : storage_(&storage), first_block_(static_cast<uint32_t>(storage.blocks.size())), block_count_(directory.count()) {
    constexpr uint32_t max_block_bytes = 1 << 29;
    for (uint32_t left = block_count_; left > 0; --left) {
        const uint32_t count = directory.count(max_block_values);
        const uint32_t bytes = directory.count(max_block_bytes);
        const auto sum = json::load<uint32_t>(directory.take(sizeof(uint32_t)).data());
        require_intact(count > 0 && size_ < INT32_MAX, "a block's count is out of range");
        storage.blocks.push_back({size_, count, storage.next_offset, bytes, sum});
        storage.next_offset += bytes;
        size_ += count;
    }
}

const Block &Stream::block_of(uint32_t index) const {
    require_intact(index < size(), "a column is too short");
    return *(std::ranges::upper_bound(blocks(), index, {}, &Block::first) - 1);
}

void IntegerColumn::decode(uint32_t index) {
    block_ = {};
    const Block &block = stream_.block_of(index);
    values_.resize(block.count);
    stream_.read_numbers(block, values_, {}, [&](Input in) { decode_integers(in, values_); });
    require_intact(!limit_ || all_below(values_, *limit_), "a code is out of range");
    block_ = block;
}

DecimalColumn::DecimalColumn(Input &directory, Storage &storage)
    : min_(take_decimal(directory)), max_(take_decimal(directory)), max_scale_(directory.count()),
      sum_(json::load<double>(directory.take(sizeof sum_).data())), stream_(directory, storage) {}

void DecimalColumn::decode(uint32_t index) {
    block_ = {};
    const Block &block = stream_.block_of(index);
    units_.resize(block.count);
    scales_.resize(block.count);
    stream_.read_numbers(block, units_, scales_, [&](Input in) { decode_decimals(in, units_, scales_); });
    block_ = block;
}

void BytesColumn::seek(uint32_t index) {
    const Block &block = stream_.block_of(index);
    Storage &storage = stream_.storage();
    if (decoded_.empty()) {
        decoded_.resize(stream_.blocks().size());
        storage.decoded_columns.push_back(this);
    }
    std::unique_ptr<StringBlock> &decoded = decoded_[&block - stream_.blocks().data()];
    if (!decoded) {
        Input in = stream_.read(block);
        decoded = std::make_unique<StringBlock>(in, block.count);
        storage.decoded_bytes += decoded->memory_bytes();
    }
    current_ = decoded.get();
    block_ = block;
}

void BytesColumn::trim() {
    for (size_t i = 0; i < decoded_.size(); ++i)
        if (decoded_[i].get() != current_ && stream_.blocks()[i].first >= pinned_)
            decoded_[i].reset();
}

StringColumn::StringColumn(Input &directory, Storage &storage)
    : lengths_(directory.lengths()), form_(take_form(directory)), min_(directory.text()), max_(directory.text()),
      dictionary_size_(directory.count()), codes_(directory, storage, dictionary_size_), entries_(directory, storage),
      bloom_filter_(directory, storage) {
    require_intact(dictionary_size_ <= entries_.size(), "a dictionary is too short");
    entries_.pin(dictionary_size_);
}

void StringColumn::decode_dictionary() {
    std::vector<std::string_view> entries;
    for (uint32_t code = 0; code < dictionary_size_; ++code)
        entries.push_back(entries_[code]);
    dictionary_ = std::move(entries);
}

bool StringColumn::may_contain(std::string_view value) {
    const std::string_view bound = value.substr(0, max_bound_bytes);
    if (value.size() < lengths_.min || value.size() > lengths_.max || bound < min_ || bound > max_)
        return false;
    if (bloom_filter_.size() > 0) {
        const uint64_t hash = StringHash()(value);
        const int64_t bits = bloom::bits_of(hash);
        return (bloom_filter_[bloom::word_of(hash, bloom_filter_.size())] & bits) == bits;
    }
    return !is_coded() || std::ranges::find(dictionary(), value) != dictionary().end();
}

} // namespace jsonlake::segment
