// Ids for documents that come without one.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace jsonlake::json {

constexpr std::string_view id_key = "_id";

// An id is 24 hex digits: the microsecond at which its generator was made, the process, and a counter. So ids rise
// with time, and no two generators on one machine share any.
class IdGenerator {
public:
    IdGenerator() { restart(); }

    // Lasts until the next call.
    std::string_view next();

private:
    void restart();

    std::array<char, 24> digits_{};
    uint32_t counter_ = 0;
};

} // namespace jsonlake::json
