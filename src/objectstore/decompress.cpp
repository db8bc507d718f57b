#include "objectstore/decompress.hpp"

#include "objectstore/errors.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <new>
#include <utility>

#include <isa-l/igzip_lib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

constexpr std::string_view gzip_magic = "\x1F\x8B";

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
            // Writers that fill whole blocks leave zeros, with which no frame starts.
            if (between_frames_ && input_.front() == '\0') {
                input_ = input_.subspan(1);
                continue;
            }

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

    const std::string &name() const { return name_; }
    bool is_between_frames() const { return between_frames_; }

    Error damaged(std::string_view cause) const {
        return {sqlstate::data_exception, could_not("decompress", name_),
                fmt::format("The {} data is unreadable: {}.", format_, cause),
                "Check that the file was written and copied completely."};
    }

private:
    static constexpr size_t buffer_bytes = size_t{128} * 1024;

    virtual Step decode(std::span<char> input, std::span<char> output) = 0;

    std::unique_ptr<Reader> source_;
    std::string name_;
    std::string_view format_;
    std::array<char, buffer_bytes> buffer_;
    std::span<char> input_;
    bool between_frames_ = false;
};

class GzipReader final : public DecompressingReader {
public:
    GzipReader(std::unique_ptr<Reader> source, std::string name)
        : DecompressingReader(std::move(source), std::move(name), "gzip") {
        begin_member();
    }

private:
    void begin_member() {
        isal_inflate_init(&state_);
        isal_gzip_header_init(&header_);
        is_in_header_ = true;
    }

    Step decode(std::span<char> input, std::span<char> output) override {
        // A few bytes, such as a line break, would pass for a header that is cut short.
        if (is_between_frames() && input.front() != gzip_magic.front())
            throw damaged("other data follows its end");

        const auto room = static_cast<uint32_t>(std::min<size_t>(output.size(), std::numeric_limits<int32_t>::max()));
        state_.next_in = reinterpret_cast<uint8_t *>(input.data());
        state_.avail_in = static_cast<uint32_t>(input.size());
        state_.next_out = reinterpret_cast<uint8_t *>(output.data());
        state_.avail_out = room;

        // Left to isal_inflate, a header that comes in pieces would be misread.
        const int status = is_in_header_ ? isal_read_gzip_header(&state_, &header_) : isal_inflate(&state_);
        if (status < 0)
            throw damaged(status == ISAL_INCORRECT_CHECKSUM ? "it fails its checksum" : "it is malformed");
        if (is_in_header_ && status == ISAL_DECOMP_OK) {
            is_in_header_ = false;
            state_.crc_flag = ISAL_GZIP_NO_HDR_VER;
        }
        const Step step{input.size() - state_.avail_in, room - state_.avail_out,
                        state_.block_state == ISAL_BLOCK_FINISH};
        if (step.ended_frame)
            begin_member();
        return step;
    }

    inflate_state state_;
    isal_gzip_header header_;
    bool is_in_header_;
};

class ZstdReader final : public DecompressingReader {
public:
    ZstdReader(std::unique_ptr<Reader> source, std::string name, std::function<void()> before_large_window)
        : DecompressingReader(std::move(source), std::move(name), "zstd"),
          before_large_window_(std::move(before_large_window)) {
        if (!context_)
            throw std::bad_alloc();
        ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, max_window_log);
    }

private:
    static constexpr int max_window_log = 27;
    static constexpr size_t large_window_bytes = size_t{16} << 20;

    Step decode(std::span<char> input, std::span<char> output) override {
        ZSTD_inBuffer from{input.data(), input.size(), 0};
        ZSTD_outBuffer to{output.data(), output.size(), 0};
        const size_t status = ZSTD_decompressStream(context_.get(), &to, &from);
        if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
            throw Error(sqlstate::program_limit_exceeded, could_not("decompress", name()),
                        fmt::format("Its zstd window is larger than {} MB.", 1 << (max_window_log - 20)),
                        fmt::format("Compress it with --long={} or less.", max_window_log));
        if (ZSTD_isError(status) != 0)
            throw damaged(ZSTD_getErrorName(status));

        // The window has been reserved by now, and takes memory only as it fills.
        if (to.pos > 0 && before_large_window_) {
            const auto await_memory = std::exchange(before_large_window_, nullptr);
            if (ZSTD_sizeof_DCtx(context_.get()) > large_window_bytes)
                await_memory();
        }
        return {from.pos, to.pos, status == 0};
    }

    std::function<void()> before_large_window_;
    std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

void refuse_other_formats(std::string_view head, const std::string &name) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 5> formats{{{"BZh", "bzip2"},
                                                                                    {"\xFD\x37zX", "xz"},
                                                                                    {"\x04\x22\x4D\x18", "LZ4"},
                                                                                    {"PK\x03\x04", "ZIP"},
                                                                                    {"PAR1", "Parquet"}}};
    for (const auto &[magic, format] : formats)
        if (head.starts_with(magic))
            throw Error(sqlstate::feature_not_supported, could_not("read", name),
                        fmt::format("It is in the {} format.", format),
                        "Files hold JSON, either plain or compressed with gzip or zstd.");
}

bool is_zstd(std::string_view head) {
    // pzstd starts its files with a skippable frame, whose magic number has four free bits.
    const bool skippable = head.size() == 4 && head.ends_with("\x2A\x4D\x18") && head[0] >= '\x50' && head[0] <= '\x5F';
    return head == "\x28\xB5\x2F\xFD" || skippable;
}

} // namespace

std::unique_ptr<Reader> decompress(std::unique_ptr<Reader> stored, const std::string &name,
                                   std::function<void()> before_large_window) {
    auto reader = std::make_unique<PeekingReader>(std::move(stored));
    if (reader->head().starts_with(gzip_magic))
        return std::make_unique<GzipReader>(std::move(reader), name);
    if (is_zstd(reader->head()))
        return std::make_unique<ZstdReader>(std::move(reader), name, std::move(before_large_window));
    refuse_other_formats(reader->head(), name);
    return reader;
}

} // namespace jsonlake::objectstore
