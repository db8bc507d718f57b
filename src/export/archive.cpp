#include "export/archive.hpp"

#include "objectstore/errors.hpp"
#include "objectstore/pattern.hpp"

#include <map>
#include <random>

#include <fmt/chrono.h>

namespace jsonlake::exporting {

using objectstore::could_not;
using objectstore::Object;
using objectstore::Pattern;
using objectstore::Store;

namespace {

constexpr size_t concurrent_uploads = 4;
constexpr std::string_view duplicate_file = "58P02";

std::string unique_stem(const std::string &name) {
    return fmt::format("{}-{:%Y%m%dT%H%M%S}-{:08x}", name.empty() ? "part" : name, fmt::gmtime(std::time(nullptr)),
                       std::random_device()());
}

// Whether an export of that name, or of any if it is empty, has made the file.
bool is_from_export(const Object &file, const std::string &name) {
    return Pattern(fmt::format("**/{}-{:?<8}T{:?<6}-{:?<8}-*.json*", name.empty() ? "*" : name, "", "", ""))
        .matches(file.key);
}

} // namespace

void require_folder(const objectstore::Location &location) {
    const std::string message = could_not("export to", location.display());
    if (location.kind() == objectstore::StoreKind::web)
        throw Error(sqlstate::feature_not_supported, message, "A web server can only be read.");
    if (Pattern(location.key()).has_wildcards())
        throw Error(sqlstate::invalid_parameter_value, message, "The location of an export cannot have wildcards.");
}

Archive::Archive(ArchiveOptions options)
    : options_(std::move(options)), root_(options_.target.location.key()), stem_(unique_stem(options_.name)) {
    // One listing covers all the days, and few others.
    const std::string first = folder_of(options_.days.front());
    const std::string last = folder_of(options_.days.back());
    const std::string common(first.begin(), std::ranges::mismatch(first, last).in1);
    access::Target folders = options_.target;
    folders.location = folders.location.with_key(common + (first == last ? "*" : "*/*"));
    while (uploaders_.size() < concurrent_uploads)
        uploaders_.emplace_back(folders);

    for (const Object &file : list_folders()) {
        if (!is_in_the_way(file))
            continue;
        if (options_.on_existing != OnExisting::replace || !is_from_export(file, {}))
            throw Error(duplicate_file, could_not("export to", options_.target.location.display()),
                        fmt::format("File \"{}\" is already there.", file.name),
                        is_from_export(file, {})
                            ? "Choose another location, or use on_existing => 'replace' or 'append'."
                            : "No export made it, so none replaces it. Choose another location, or use on_existing => "
                              "'append'.");
        replaced_keys_.insert(file.key);
    }
}

std::string Archive::folder_of(json::Day day) const {
    std::string digits = json::format_day(day);
    std::erase(digits, '-');
    return fmt::format("{}date={}/", root_, digits);
}

std::vector<Object> Archive::list_folders() {
    std::set<std::string> folders;
    for (const json::Day day : options_.days)
        folders.insert(folder_of(day));
    std::vector<Object> files = uploaders_.front().list();
    std::erase_if(files,
                  [&](const Object &file) { return !folders.contains(file.key.substr(0, file.key.rfind('/') + 1)); });
    return files;
}

bool Archive::is_in_the_way(const Object &file) const {
    if (options_.on_existing == OnExisting::replace && !options_.name.empty())
        return is_from_export(file, options_.name);
    return options_.on_existing != OnExisting::append;
}

StoreThread &Archive::next_uploader() {
    return uploaders_[next_uploader_++ % uploaders_.size()];
}

void Archive::finish_uploads() {
    for (StoreThread &uploader : uploaders_)
        uploader.finish();
}

void Archive::add(json::Day day, uint64_t documents, json::Bytes content, bool is_last) {
    if (is_last && files_of_day_ > 0)
        finish_uploads();
    const std::string key = fmt::format("{}{}-{:05}{}{}", folder_of(day), stem_, ++files_of_day_,
                                        is_last ? "-last" : "", options_.extension);
    if (is_last)
        files_of_day_ = 0;
    files_.push_back({day, documents, content.size(), key});
    next_uploader().start([key, content = std::move(content)](Store &store) { store.write(key, content.view()); });
}

const std::vector<ExportedFile> &Archive::commit() {
    finish_uploads();
    const std::string message = could_not("export to", options_.target.location.display());
    std::map<std::string, Object> found;
    for (const Object &file : list_folders())
        found[file.key] = file;
    for (ExportedFile &file : files_) {
        const auto stored = found.extract(file.key);
        if (!stored || stored.mapped().size != file.bytes)
            throw Error(sqlstate::io_error, message, "A file that was written is missing, or has another size.");
        file.name = stored.mapped().name;
    }
    // Of two exports at once, at least one sees the other here.
    for (const auto &[key, file] : found)
        if (is_in_the_way(file) && !replaced_keys_.contains(key))
            throw Error(duplicate_file, message, fmt::format("File \"{}\" appeared meanwhile.", file.name),
                        "Another export may be writing to the same location.");

    // From here on, the new files may be the only whole copy.
    is_settled_ = true;
    try {
        for (auto key = replaced_keys_.rbegin(); key != replaced_keys_.rend(); ++key)
            next_uploader().start([key = *key](Store &store) { store.remove(key); });
        finish_uploads();
    } catch (Error &error) {
        error.detail += "\nThe new files are whole, but files that they replace are left beside them.";
        throw;
    }
    return files_;
}

void Archive::discard(std::chrono::milliseconds patience) noexcept {
    uploaders_.clear();
    if (std::exchange(is_settled_, true) || files_.empty())
        return;
    try {
        access::Target target = options_.target;
        target.credential.attempts = "2";
        StoreThread cleaner(target);
        // Backwards, so that a day loses its last file first, and what is left of it does not look whole.
        cleaner.start([this](Store &store) {
            for (auto file = files_.rbegin(); file != files_.rend(); ++file)
                store.remove(file->key);
        });
        cleaner.linger(patience);
    } catch (const std::exception &) {
        return; // the failure that led here is the one to report
    }
}

} // namespace jsonlake::exporting
