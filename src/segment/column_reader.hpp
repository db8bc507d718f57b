// Stored columns. Each fetches, checks and decodes a block when a value in it is first asked for.
#pragma once

#include "segment/format.hpp"
#include "segment/string_codec.hpp"

#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

namespace jsonlake::segment {

// Where a segment's bytes are.
class Source {
public:
    virtual ~Source() = default;

    // Fills `into`, or throws.
    virtual void read(uint64_t offset, std::span<char> into) = 0;
};

struct Block {
    uint32_t first; // the index of its first value in its stream
    uint32_t count;
    uint64_t offset;
    uint32_t size;
    uint32_t checksum;

    bool holds(uint32_t index) const { return index - first < count; }
};

class BytesColumn;

// What the columns of one segment share.
struct Storage {
    // Lasts until the next block is read. The bytes are taken from `fetched` if there are any.
    Input read(const Block &block, std::string_view fetched = {});

    std::unique_ptr<Source> source;
    std::vector<Block> blocks;
    uint64_t next_offset = 0; // while a part of the directory is being read
    Bytes scratch;
    uint64_t bytes_read = 0;
    size_t decoded_bytes = 0;
    std::vector<BytesColumn *> decoded_columns;

    struct Numbers {
        std::vector<int64_t> values;
        std::vector<uint8_t> scales;
    };
    bool keeps_blocks = false;
    std::unordered_map<ptrdiff_t, Numbers> kept_numbers; // by index in `blocks`
};

// The blocks that hold one sequence of values.
class Stream {
public:
    Stream(Input &directory, Storage &storage);

    uint32_t size() const { return size_; }
    std::span<const Block> blocks() const { return std::span(storage_->blocks).subspan(first_block_, block_count_); }
    const Block &block_of(uint32_t index) const;
    Storage &storage() const { return *storage_; }

    // As Storage::read, for one of its blocks. While they are read in order, it fetches several small ones at once.
    Input read(const Block &block);

    // Fills a block's numbers from those that were kept, or else by calling `decode` with the block's bytes.
    template <class Decode>
    void read_numbers(const Block &block, std::span<int64_t> values, std::span<uint8_t> scales, Decode decode);

private:
    Storage *storage_;
    Bytes ahead_;
    uint64_t ahead_offset_ = 0;
    uint64_t read_end_ = 0; // of the last block
    uint32_t blocks_in_order_ = 0;
    uint32_t first_block_;
    uint32_t block_count_;
    uint32_t size_ = 0;
};

class IntegerColumn {
public:
    // With a limit, values are checked to lie below it.
    IntegerColumn(Input &directory, Storage &storage, std::optional<uint32_t> limit = std::nullopt)
        : stream_(directory, storage), limit_(limit) {}

    uint32_t size() const { return stream_.size(); }

    int64_t operator[](uint32_t index) { return from(index).front(); }

    // The values from `index` to the end of its block. They last until another block is asked for.
    std::span<const int64_t> from(uint32_t index) {
        if (!block_.holds(index)) [[unlikely]]
            decode(index);
        return std::span(values_).subspan(index - block_.first);
    }

private:
    void decode(uint32_t index);

    Stream stream_;
    std::optional<uint32_t> limit_;
    Block block_{};
    Buffer<int64_t> values_;
};

class DecimalColumn {
public:
    struct Run {
        std::span<const int64_t> units;
        const uint8_t *scales;
    };

    DecimalColumn(Input &directory, Storage &storage);

    uint32_t size() const { return stream_.size(); }
    json::Decimal min() const { return min_; }
    json::Decimal max() const { return max_; }
    uint32_t max_scale() const { return max_scale_; }
    double approximate_sum() const { return sum_; }

    json::Decimal operator[](uint32_t index) {
        const Run run = from(index);
        return {run.units.front(), *run.scales};
    }

    // As IntegerColumn::from.
    Run from(uint32_t index) {
        if (!block_.holds(index)) [[unlikely]]
            decode(index);
        return {std::span(units_).subspan(index - block_.first), &scales_[index - block_.first]};
    }

private:
    void decode(uint32_t index);

    json::Decimal min_;
    json::Decimal max_;
    uint32_t max_scale_;
    double sum_;
    Stream stream_;
    Block block_{};
    Buffer<int64_t> units_;
    Buffer<uint8_t> scales_;
};

// Values last until Segment::trim, and are followed by block_padding readable bytes.
class BytesColumn {
public:
    BytesColumn(Input &directory, Storage &storage) : stream_(directory, storage) {}

    uint32_t size() const { return stream_.size(); }

    std::string_view operator[](uint32_t index) {
        if (!block_.holds(index)) [[unlikely]]
            seek(index);
        return (*current_)[index - block_.first];
    }

    // Values below `count` are never trimmed.
    void pin(uint32_t count) { pinned_ = count; }
    void trim();

private:
    void seek(uint32_t index);

    Stream stream_;
    Block block_{};
    const StringBlock *current_ = nullptr;
    std::vector<std::unique_ptr<StringBlock>> decoded_;
    uint32_t pinned_ = 0;
};

// The first values are codes of the first entries, which are the dictionary. Each later value has its own entry.
class StringColumn {
public:
    StringColumn(Input &directory, Storage &storage);

    uint32_t size() const { return codes_.size() + entries_.size() - dictionary_size_; }
    LengthRange lengths() const { return lengths_; }
    json::StringForm form() const { return form_; }

    // Bytewise bounds, cut to max_bound_bytes.
    std::string_view min() const { return min_; }
    std::string_view max() const { return max_; }

    std::string_view operator[](uint32_t index) {
        return index < codes_.size() ? entry_of(codes_.from(index))
                                     : entries_[index - codes_.size() + dictionary_size_];
    }

    // Whether every value has a code.
    bool is_coded() const { return dictionary_size_ == entries_.size(); }
    std::span<const int64_t> codes_from(uint32_t index) { return codes_.from(index); }
    std::span<const std::string_view> dictionary() {
        if (dictionary_.empty()) [[unlikely]]
            decode_dictionary();
        return dictionary_;
    }

    // False only if no value equals `value`.
    bool may_contain(std::string_view value);

private:
    // Of the first code.
    std::string_view entry_of(std::span<const int64_t> codes) {
        // A few documents are not worth decoding all of the dictionary.
        constexpr uint32_t entries_per_lookup = 16;
        if (dictionary_.empty() && ++lookups_ < dictionary_size_ / entries_per_lookup)
            return entries_[static_cast<uint32_t>(codes.front())];
        const std::span<const std::string_view> entries = dictionary();
        if (constexpr size_t ahead = 2; codes.size() > 2 * ahead) {
            __builtin_prefetch(&entries[codes[2 * ahead]]);
            __builtin_prefetch(entries[codes[ahead]].data());
        }
        return entries[codes.front()];
    }
    void decode_dictionary();

    LengthRange lengths_;
    json::StringForm form_;
    std::string_view min_;
    std::string_view max_;
    uint32_t dictionary_size_;
    uint32_t lookups_ = 0;
    IntegerColumn codes_;
    BytesColumn entries_;
    IntegerColumn bloom_filter_;
    std::vector<std::string_view> dictionary_;
};

} // namespace jsonlake::segment
