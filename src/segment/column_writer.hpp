// Columns under construction. Each encodes a block as soon as it is full, while its values are still in the cache.
#pragma once

#include "segment/dictionary.hpp"
#include "segment/format.hpp"

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace jsonlake::segment {

// Where finish() puts a column.
struct Output {
    Bytes directory;
    std::vector<std::string> blocks;
};

// Items that lie at equal distances on a tape.
struct ItemRun {
    static constexpr uint32_t max_count = 64;

    const json::Item *first;
    size_t stride;
    uint32_t count;

    const json::Item &operator[](uint32_t index) const { return first[index * stride]; }
};

class StreamWriter {
public:
    template <class Encode>
    void add_block(size_t values, Encode &&encode) {
        Bytes &scratch = cleared_scratch();
        encode(scratch);
        keep(values, scratch.view());
    }
    void finish(Output &out);
    size_t memory_bytes() const { return block_bytes_; }
    const std::vector<std::string> &blocks() const { return parts_.blocks; }

private:
    static Bytes &cleared_scratch();
    void keep(size_t values, std::string_view block);

    Output parts_;
    size_t block_bytes_ = 0;
};

class IntegerWriter {
public:
    void add(int64_t value) {
        values_.push_back(value);
        if (values_.size() == max_block_values) [[unlikely]]
            flush();
    }
    void finish(Output &out);
    size_t memory_bytes() const { return stream_.memory_bytes() + values_.capacity() * sizeof(int64_t); }

    // All that were added, which must fit. Before finish().
    std::vector<uint32_t> values() const;

private:
    void flush();

    Buffer<int64_t> values_;
    StreamWriter stream_;
};

template <class Integers>
void write_integers(const Integers &values, Output &out) {
    IntegerWriter writer;
    for (const int64_t value : values)
        writer.add(value);
    writer.finish(out);
}

class DecimalWriter {
public:
    void add(int64_t units, uint8_t scale) {
        units_.push_back(units);
        scales_.push_back(scale);
        if (units_.size() == max_block_values) [[unlikely]]
            flush();
    }
    void add(const ItemRun &numbers);
    void finish(Output &out);
    size_t memory_bytes() const { return stream_.memory_bytes() + units_.capacity() * (sizeof(int64_t) + 1); }

private:
    void flush();
    void widen_range(json::Decimal number);

    Buffer<int64_t> units_;
    Buffer<uint8_t> scales_;
    StreamWriter stream_;
    std::optional<json::Decimal> min_;
    std::optional<json::Decimal> max_;
    int max_scale_ = 0;
    double sum_ = 0;
};

class BytesWriter {
public:
    void add(std::string_view value) {
        lengths_.push_back(static_cast<int64_t>(value.size()));
        bytes_.append(value);
        if (lengths_.size() == max_block_values || bytes_.size() >= block_bytes) [[unlikely]]
            flush();
    }
    void finish(Output &out);
    size_t memory_bytes() const {
        return stream_.memory_bytes() + lengths_.capacity() * sizeof(int64_t) + bytes_.capacity();
    }

private:
    // Small enough to decompress for the sake of one document, large enough for zstd to pay.
    static constexpr size_t block_bytes = size_t{60} * 1024;

    void flush();

    Buffer<int64_t> lengths_;
    Bytes bytes_;
    StreamWriter stream_;
};

// Values are codes into a dictionary until that stops paying; each later value is an entry of its own.
class StringWriter {
public:
    void add(std::string_view value) { held_ ? hold(value) : add_now(value); }
    void add(const ItemRun &strings);
    void finish(Output &out);
    size_t memory_bytes() const;

private:
    // A large dictionary is mostly out of the cache, so values wait until several can be looked up at once.
    struct Held {
        static constexpr uint32_t min_entries = 256;

        uint32_t count = 0;
        uint32_t bytes = 0;
        std::array<json::Item, 32> values;
        std::array<char, 1024> text;
    };

    void add_now(std::string_view value) { dictionary_ ? add_coded(value, StringHash()(value)) : add_entry(value); }
    void add_run(const ItemRun &strings);
    void hold(std::string_view value);
    void release_held();
    void add_coded(std::string_view value, uint64_t hash) {
        const std::optional<uint32_t> code = dictionary_->find(value, hash);
        if (!code) [[unlikely]]
            return add_new(value, hash);
        codes_.add(*code);
        ++coded_values_;
    }
    void add_new(std::string_view value, uint64_t hash);
    bool dictionary_pays(std::string_view value) const;
    void add_entry(std::string_view value);
    void finish_bloom_filter(Output &out);

    std::unique_ptr<Dictionary> dictionary_ = std::make_unique<Dictionary>();
    std::unique_ptr<Held> held_;
    uint32_t dictionary_entries_ = 0;
    uint32_t coded_values_ = 0;
    IntegerWriter codes_;
    BytesWriter entries_;

    uint32_t entry_count_ = 0;
    uint32_t new_maxima_ = 0;
    LengthRange lengths_;
    json::StringForm form_ = json::StringForm::Text;
    std::string min_;
    std::string max_;
    Buffer<uint64_t> hashes_;
};

} // namespace jsonlake::segment
