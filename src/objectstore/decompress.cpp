#include "objectstore/decompress.hpp"

#include "objectstore/errors.hpp"

#include <algorithm>
#include <limits>
#include <new>

#include <zlib.h>
#include <zstd.h>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

// Reads the first bytes ahead, and yields them again.
class PeekingReader final : public Reader {
public:
    explicit PeekingReader(std::unique_ptr<Reader> source) : source_(std::move(source)), head_(magic_bytes, '\0') {
        size_t filled = 0;
        while (filled < head_.size() && !ended_) {
            const size_t count = source_->read(std::span(head_).subspan(filled));
            filled += count;
            ended_ = count == 0;
        }
        head_.resize(filled);
    }

    std::string_view head() const { return head_; }

    size_t read(std::span<char> into) override {
        if (head_.empty())
            return ended_ ? 0 : source_->read(into);
        const size_t count = head_.copy(into.data(), into.size());
        head_.erase(0, count);
        return count;
    }

private:
    static constexpr size_t magic_bytes = 4;

    std::unique_ptr<Reader> source_;
    std::string head_;
    bool ended_ = false;
};

// Feeds a codec with a series of frames, and insists that the input ends where a frame does.
class DecompressingReader : public Reader {
public:
    DecompressingReader(std::unique_ptr<Reader> source, std::string name, std::string_view format)
        : source_(std::move(source)), name_(std::move(name)), format_(format) {}

    size_t read(std::span<char> into) final {
        for (;;) {
            if (input_.empty())
                input_ = std::span(buffer_).first(source_->read(buffer_));
            const bool input_ended = input_.empty();
            if (input_ended && between_frames_)
                return 0;

            const Step step = decode(input_, into);
            input_ = input_.subspan(step.consumed);
            between_frames_ = step.ended_frame;
            if (step.produced > 0)
                return step.produced;
            if (input_ended && !between_frames_)
                throw damaged("it ends too early");
        }
    }

protected:
    struct Step {
        size_t consumed;
        size_t produced;
        bool ended_frame;
    };

    Error damaged(std::string_view cause) const {
        return {sqlstate::data_exception, fmt::format("could not decompress \"{}\"", name_),
                fmt::format("The {} data is unreadable: {}.", format_, cause),
                "Check that the file was written and copied completely."};
    }

private:
    static constexpr size_t buffer_bytes = size_t{128} * 1024;

    virtual Step decode(std::span<char> input, std::span<char> output) = 0;

    std::unique_ptr<Reader> source_;
    std::string name_;
    std::string_view format_;
    std::vector<char> buffer_ = std::vector<char>(buffer_bytes);
    std::span<char> input_;
    bool between_frames_ = false;
};

class GzipReader final : public DecompressingReader {
public:
    GzipReader(std::unique_ptr<Reader> source, std::string name)
        : DecompressingReader(std::move(source), std::move(name), "gzip") {
        constexpr int expect_gzip_header = 16;
        if (inflateInit2(&stream_, MAX_WBITS + expect_gzip_header) != Z_OK)
            throw std::bad_alloc();
    }
    ~GzipReader() override { inflateEnd(&stream_); }

private:
    Step decode(std::span<char> input, std::span<char> output) override {
        const auto room = static_cast<uInt>(std::min<size_t>(output.size(), std::numeric_limits<uInt>::max()));
        stream_.next_in = reinterpret_cast<Bytef *>(input.data());
        stream_.avail_in = static_cast<uInt>(input.size());
        stream_.next_out = reinterpret_cast<Bytef *>(output.data());
        stream_.avail_out = room;

        const int status = inflate(&stream_, Z_NO_FLUSH);
        if (status == Z_MEM_ERROR)
            throw std::bad_alloc();
        if (status == Z_STREAM_END)
            inflateReset(&stream_);
        else if (status != Z_OK && status != Z_BUF_ERROR)
            throw damaged(stream_.msg != nullptr ? stream_.msg : zError(status));
        return {input.size() - stream_.avail_in, room - stream_.avail_out, status == Z_STREAM_END};
    }

    z_stream stream_{};
};

class ZstdReader final : public DecompressingReader {
public:
    ZstdReader(std::unique_ptr<Reader> source, std::string name)
        : DecompressingReader(std::move(source), std::move(name), "zstd") {
        if (!context_)
            throw std::bad_alloc();
    }

private:
    Step decode(std::span<char> input, std::span<char> output) override {
        ZSTD_inBuffer from{input.data(), input.size(), 0};
        ZSTD_outBuffer to{output.data(), output.size(), 0};
        const size_t status = ZSTD_decompressStream(context_.get(), &to, &from);
        if (ZSTD_isError(status) != 0)
            throw damaged(ZSTD_getErrorName(status));
        return {from.pos, to.pos, status == 0};
    }

    std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

bool is_zstd(std::string_view head) {
    // pzstd starts its files with a skippable frame, whose magic number has four free bits.
    const bool skippable = head.size() == 4 && head.ends_with("\x2A\x4D\x18") && head[0] >= '\x50' && head[0] <= '\x5F';
    return head == "\x28\xB5\x2F\xFD" || skippable;
}

} // namespace

std::unique_ptr<Reader> decompress(std::unique_ptr<Reader> stored, const std::string &name) {
    auto reader = std::make_unique<PeekingReader>(std::move(stored));
    if (reader->head().starts_with("\x1F\x8B"))
        return std::make_unique<GzipReader>(std::move(reader), name);
    if (is_zstd(reader->head()))
        return std::make_unique<ZstdReader>(std::move(reader), name);
    return reader;
}

} // namespace jsonlake::objectstore
