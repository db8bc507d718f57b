// The day folders that one export writes to. Its files either all stay, or are removed again.
#pragma once

#include "export/store_thread.hpp"
#include "json/bytes.hpp"
#include "json/day.hpp"

#include <deque>
#include <set>

namespace jsonlake::exporting {

enum class OnExisting : uint8_t { error, append, replace };

struct ArchiveOptions {
    access::Target target;
    std::span<const json::Day> days; // sorted, and not empty
    OnExisting on_existing;
    std::string name;      // starts the name of each file; may be empty
    std::string extension; // ends it
};

struct ExportedFile {
    json::Day day;
    uint64_t documents;
    uint64_t bytes;
    std::string key;
    std::string name; // known after commit()
};

// Throws unless an export can go to `location`.
void require_folder(const objectstore::Location &location);

// Names are unique to the export, so no file is ever overwritten and an upload can be repeated. Throws, and never
// longjmps.
class Archive {
public:
    // Throws if what the folders hold already is in the way.
    explicit Archive(ArchiveOptions options);
    ~Archive() { discard(std::chrono::milliseconds(500)); }

    // Starts to store a file. The last of a day says so in its name, and appears only after the others.
    void add(json::Day day, uint64_t documents, json::Bytes content, bool is_last);

    // Checks that the files have arrived and that no others have, and removes those that they replace.
    const std::vector<ExportedFile> &commit();

    // Removes the files, unless they are committed, the store fails, `patience` ends or a cancel comes.
    void discard(std::chrono::milliseconds patience) noexcept;

private:
    std::string folder_of(json::Day day) const;
    std::vector<objectstore::Object> list_folders();
    bool is_in_the_way(const objectstore::Object &file) const;
    StoreThread &next_uploader();
    void finish_uploads();

    ArchiveOptions options_;
    std::string root_; // the key of the folder that holds the days
    std::string stem_;
    std::deque<StoreThread> uploaders_;
    size_t next_uploader_ = 0;
    std::set<std::string> replaced_keys_;
    std::vector<ExportedFile> files_;
    int files_of_day_ = 0;
    bool is_settled_ = false;
};

} // namespace jsonlake::exporting
