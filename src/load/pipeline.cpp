#include "load/pipeline.hpp"

#include "json/jsonb_writer.hpp"

#include <fmt/core.h>

namespace jsonlake::load {
namespace {

constexpr size_t output_queue_bytes = size_t{48} << 20;

void add_sentence(std::string &text, std::string_view separator, std::string_view sentence) {
    if (!sentence.empty())
        text.append(text.empty() ? "" : separator).append(sentence);
}

Reject make_reject(const Fault &fault, Origin origin) {
    Reject reject{origin, fault.error.message, std::string(fault.text), fault.unpacked != nullptr};
    add_sentence(reject.reason, ": ", fault.error.detail);
    add_sentence(reject.reason, "\n", fault.error.hint);
    if (fault.unpacked != nullptr) {
        json::Bytes jsonb;
        json::write_jsonb(*fault.unpacked, jsonb);
        reject.text = jsonb.view();
    }
    return reject;
}

} // namespace

Pipeline::Pipeline(const Source &source, PipelineOptions options)
    : options_(std::move(options)), shredders_(options_.keeps_order ? 1 : options_.threads),
      feed_(source, options_.keeps_order), outputs_(output_queue_bytes, feed_.threads().stop_token()) {}

void Pipeline::start() {
    feed_.start(shredders_);
    feed_.threads().start(
        shredders_, [this] { shred_chunks(); }, [this] { outputs_.close(); });
}

void Pipeline::shred_chunks() {
    const std::stop_token stop = feed_.threads().stop_token();
    const auto emit = [&](LoadedSegment segment) {
        objectstore::throw_if_stopped(stop);
        const size_t bytes = segment.encoded.size() + segment.ids.memory_bytes();
        outputs_.push(std::move(segment), bytes);
    };
    Shredder shredder(feed_.source().unpack, options_.rules, options_.memory_bytes / shredders_,
                      {emit, [this](const Fault &fault, Origin origin) { reject(fault, origin); }});
    feed_.consume([&](const Chunk &chunk) { documents_ += shredder.add(chunk); });
    shredder.finish();
}

void Pipeline::reject(const Fault &fault, Origin origin) {
    objectstore::throw_if_stopped(feed_.threads().stop_token());
    if (!fault.is_fatal && ++rejected_ <= options_.reject_limit) {
        Reject rejected = make_reject(fault, origin);
        const size_t bytes = sizeof(Output) + rejected.reason.capacity() + rejected.text.capacity();
        return outputs_.push(std::move(rejected), bytes);
    }

    Error error = at_line(fault.error, origin);
    if (options_.reject_limit > 0)
        add_sentence(error.detail, "\n",
                     fault.is_fatal ? "The documents after it cannot be found, so reject_limit does not apply."
                                    : fmt::format("More documents are bad than the reject_limit of {} allows.",
                                                  options_.reject_limit));
    else if (!fault.is_fatal && error.hint.empty())
        error.hint = "To set bad documents aside and load the rest, use reject_limit.";
    throw Error(error);
}

} // namespace jsonlake::load
