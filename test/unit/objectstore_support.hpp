// What the tests of the object stores share.
#pragma once

#include "objectstore/store.hpp"
#include "support.hpp"

#include <gmock/gmock.h>

namespace jsonlake::objectstore {

inline std::string all_text(const Error &error) {
    return error.message + '\n' + error.detail + '\n' + error.hint;
}

inline std::string read_all(Reader &reader, size_t buffer_bytes = 4096) {
    std::string text;
    std::vector<char> buffer(buffer_bytes);
    while (const size_t count = reader.read(buffer))
        text.append(buffer.data(), count);
    return text;
}

inline std::string read_first(Store &store) {
    return read_all(*store.open_stored(store.list().at(0)));
}

// Text in which a lost, repeated or misplaced piece shows.
inline std::string numbered_lines(int count) {
    std::string text;
    for (int line = 0; line < count; ++line)
        text += std::to_string(line) + '\n';
    return text;
}

} // namespace jsonlake::objectstore
