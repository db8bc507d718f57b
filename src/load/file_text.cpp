#include "load/file_text.hpp"

#include "objectstore/decompress.hpp"
#include "segment/hash.hpp"

#include <array>
#include <cerrno>

#include <fmt/core.h>
#include <iconv.h>

#include "no_postgres.hpp"

namespace jsonlake::load {
namespace {

using objectstore::Reader;

// Files up to this size may be compressed as well as they like.
constexpr uint64_t unchecked_bytes = uint64_t{100} << 20;

class CountingReader final : public Reader {
public:
    CountingReader(std::unique_ptr<Reader> source, uint64_t &count, std::atomic<uint64_t> &total)
        : source_(std::move(source)), count_(count), total_(total) {}

    size_t read(std::span<char> into) override {
        const size_t size = source_->read(into);
        count_ += size;
        total_ += size;
        return size;
    }

private:
    std::unique_ptr<Reader> source_;
    uint64_t &count_;
    std::atomic<uint64_t> &total_;
};

class BoundedDecompressor final : public Reader {
public:
    BoundedDecompressor(std::unique_ptr<Reader> stored, const std::string &name, uint64_t max_ratio, ByteCounts &counts,
                        std::function<void()> before_large_window)
        : name_(name), max_ratio_(max_ratio),
          text_(
              objectstore::decompress(std::make_unique<CountingReader>(std::move(stored), stored_bytes_, counts.stored),
                                      name, std::move(before_large_window)),
              text_bytes_, counts.decompressed) {}

    size_t read(std::span<char> into) override {
        if (max_ratio_ > 0 && text_bytes_ > unchecked_bytes && text_bytes_ / max_ratio_ > stored_bytes_)
            throw Error(sqlstate::program_limit_exceeded,
                        fmt::format("decompressed size of \"{}\" is too large", name_),
                        fmt::format("Beyond {} MB, the limit is {} times the compressed size.", unchecked_bytes >> 20,
                                    max_ratio_),
                        "If the file is sound, raise jsonlake.max_compression_ratio.");
        return text_.read(into);
    }

private:
    const std::string &name_;
    uint64_t max_ratio_;
    uint64_t stored_bytes_ = 0;
    uint64_t text_bytes_ = 0;
    CountingReader text_;
};

class HashingReader final : public Reader {
public:
    HashingReader(std::unique_ptr<Reader> source, std::string &hash) : source_(std::move(source)), hash_(hash) {
        XXH3_64bits_reset(&state_);
    }

    size_t read(std::span<char> into) override {
        const size_t size = source_->read(into);
        XXH3_64bits_update(&state_, into.data(), size);
        if (size == 0)
            hash_ = fmt::format("xxh3:{:016x}", XXH3_64bits_digest(&state_));
        return size;
    }

private:
    XXH3_state_t state_{};
    std::unique_ptr<Reader> source_;
    std::string &hash_;
};

using Converter = std::unique_ptr<std::remove_pointer_t<iconv_t>, decltype(&iconv_close)>;

Converter open_converter(const std::string &encoding) {
    // To iconv, an empty name means the locale's encoding, and a slash starts options.
    if (!encoding.empty() && encoding.find('/') == std::string::npos)
        if (iconv_t converter = iconv_open("UTF-8", encoding.c_str()); reinterpret_cast<intptr_t>(converter) != -1)
            return {converter, iconv_close};
    throw Error(sqlstate::invalid_parameter_value, fmt::format("encoding \"{}\" is not recognized", encoding), {},
                "Use a name that \"iconv -l\" lists, such as 'UTF-16', 'Windows-1252' or 'Latin1'.");
}

class ConvertingReader final : public Reader {
public:
    ConvertingReader(std::unique_ptr<Reader> source, const std::string &encoding)
        : source_(std::move(source)), encoding_(encoding), converter_(open_converter(encoding)) {}

    size_t read(std::span<char> into) override {
        while (converted_.empty())
            if (!convert_more())
                return 0;
        const size_t size = converted_.copy(into.data(), into.size());
        converted_.remove_prefix(size);
        return size;
    }

private:
    static constexpr size_t buffer_bytes = size_t{64} << 10;

    bool convert_more() {
        const size_t read = waiting_ < buffer_bytes ? source_->read(std::span(input_).subspan(waiting_)) : 0;
        if ((waiting_ += read) == 0)
            return false;
        char *from = input_.data();
        char *to = output_.data();
        size_t room = buffer_bytes;
        iconv(converter_.get(), &from, &waiting_, &to, &room);
        // More input may complete a character.
        if (from == input_.data() && (errno == EILSEQ || read == 0))
            throw Error(sqlstate::character_not_in_repertoire,
                        fmt::format("text is not in the encoding \"{}\"", encoding_), {},
                        "Check the encoding argument, and that the file is complete.");
        std::memmove(input_.data(), from, waiting_);
        converted_ = {output_.data(), buffer_bytes - room};
        return true;
    }

    std::unique_ptr<Reader> source_;
    const std::string &encoding_;
    Converter converter_;
    std::array<char, buffer_bytes> input_;
    std::array<char, buffer_bytes> output_;
    size_t waiting_ = 0;
    std::string_view converted_;
};

} // namespace

void require_encoding(const std::string &encoding) {
    open_converter(encoding);
}

std::unique_ptr<Reader> open_text(objectstore::Store &store, File &file, const TextOptions &options, ByteCounts &counts,
                                  std::function<void()> before_large_window) {
    std::unique_ptr<Reader> text =
        std::make_unique<BoundedDecompressor>(store.open_stored(file.object), file.object.name,
                                              options.max_compression_ratio, counts, std::move(before_large_window));
    if (file.object.version.empty())
        text = std::make_unique<HashingReader>(std::move(text), file.content_hash);
    if (options.encoding)
        text = std::make_unique<ConvertingReader>(std::move(text), *options.encoding);
    return text;
}

} // namespace jsonlake::load
