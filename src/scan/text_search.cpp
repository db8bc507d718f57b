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
        for (size_t start = 0;; start = std::min(start + width, last_start)) {
            const char *const at = text.data() + start;
            auto candidates = static_cast<unsigned>(
                _mm_movemask_epi8(_mm_and_si128(_mm_cmpeq_epi8(first, json::load<__m128i>(at)),
                                                _mm_cmpeq_epi8(last, json::load<__m128i>(at + part.size() - 1)))));
            for (; candidates != 0; candidates &= candidates - 1)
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

} // namespace jsonlake::scan
