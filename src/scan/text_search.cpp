#include "scan/text_search.hpp"

#include "json/bytes.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace jsonlake::scan {
namespace {

// memmem and std::search spend more on starting than on a text of a hundred bytes.
size_t find(std::string_view text, std::string_view part) {
#ifdef __SSE2__
    constexpr size_t width = sizeof(__m128i);
    if (part.size() >= 2 && text.size() >= part.size() + width - 1) {
        const __m128i first = _mm_set1_epi8(part.front());
        const __m128i last = _mm_set1_epi8(part.back());
        const size_t last_start = text.size() - part.size() + 1 - width;
        const auto candidates_at = [&, distance = part.size() - 1](const char *at) {
            return static_cast<unsigned>(
                _mm_movemask_epi8(_mm_and_si128(_mm_cmpeq_epi8(first, json::load<__m128i>(at)),
                                                _mm_cmpeq_epi8(last, json::load<__m128i>(at + distance)))));
        };
        for (size_t start = 0;; start = std::min(start + width, last_start)) {
            const char *at = text.data() + start;
            for (; start + 2 * width < last_start && (candidates_at(at) | candidates_at(at + width)) == 0;
                 start += 2 * width)
                at += 2 * width;
            for (unsigned candidates = candidates_at(at); candidates != 0; candidates &= candidates - 1)
                if (const int offset = std::countr_zero(candidates); json::same_text({at + offset, part.size()}, part))
                    return start + offset;
            if (start == last_start)
                return std::string_view::npos;
        }
    }
#endif
    return text.find(part);
}

} // namespace

std::optional<LikePattern> LikePattern::parse(std::string_view pattern) {
    LikePattern parsed;
    for (size_t i = 0; i < pattern.size(); ++i) {
        if (pattern[i] == '%')
            parsed.parts_.emplace_back();
        else if (pattern[i] == '_' || (pattern[i] == '\\' && ++i == pattern.size()))
            return std::nullopt;
        else
            parsed.parts_.back() += pattern[i];
    }
    return parsed;
}

bool LikePattern::matches(std::string_view text) const {
    const std::string_view first = parts_.front();
    const std::string_view last = parts_.back();
    if (parts_.size() == 1)
        return text == first;
    if (text.size() < first.size() + last.size() || (!first.empty() && !text.starts_with(first)) ||
        (!last.empty() && !text.ends_with(last)))
        return false;
    text = text.substr(first.size(), text.size() - first.size() - last.size());
    for (size_t i = 1; i + 1 < parts_.size(); ++i) {
        const size_t found = find(text, parts_[i]);
        if (found == std::string_view::npos)
            return false;
        text.remove_prefix(found + parts_[i].size());
    }
    return true;
}

// One search for the longest part passes over all texts that lack it.
void LikePattern::match_all(std::span<const std::string_view> texts, bool *results) const {
    const std::string_view part = *std::ranges::max_element(parts_, {}, &std::string::size);
    // A test of one end alone is cheaper than any search.
    if (!parts_.front().empty() || !parts_.back().empty() || part.empty()) {
        std::ranges::transform(texts, results, [this](std::string_view text) { return matches(text); });
        return;
    }
    std::fill_n(results, texts.size(), false);
    for (size_t row = 0, end = 0; row < texts.size(); row = end) {
        const char *limit = texts[row].data();
        for (; end < texts.size() && texts[end].data() == limit; ++end)
            limit += texts[end].size();
        while (row < end) {
            const size_t found = find({texts[row].data(), limit}, part);
            if (found == std::string_view::npos)
                break;
            const char *const at = texts[row].data() + found;
            while (texts[row].data() + texts[row].size() <= at)
                ++row;
            results[row] = matches(texts[row]);
            ++row;
        }
    }
}

} // namespace jsonlake::scan
