// A file that is being read, and places in it.
#pragma once

#include "error.hpp"
#include "objectstore/store.hpp"
#include "json/day.hpp"

#include <limits>

namespace jsonlake::load {

struct File {
    // What the ledger makes of it.
    enum class Treatment : uint8_t {
        Load,
        Compare,         // it has been loaded, and only its content can tell whether it has changed
        SkipOtherDays,   // than the one being replaced, since those documents have been loaded
        RefuseOtherDays, // since there is no telling which of those documents have been loaded
    };

    objectstore::Object object;
    Treatment treatment = Treatment::Load;
    std::string loaded_version;

    // By its reader, if the store gives no version.
    std::string content_hash;

    // By the backend.
    uint64_t documents = 0;
    uint64_t rejected = 0;
    json::Day first_day = std::numeric_limits<json::Day>::max();
    json::Day last_day = std::numeric_limits<json::Day>::min();

    const std::string &version() const { return object.version.empty() ? content_hash : object.version; }
};

// Where in the input a document starts.
struct Origin {
    File *file;
    uint64_t line;
};

// The same error, saying where it lies.
Error at_line(const Error &error, Origin origin);

Error changed_file(const File &file);

} // namespace jsonlake::load
