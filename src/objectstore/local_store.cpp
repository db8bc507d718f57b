#include "objectstore/local_store.hpp"

#include "objectstore/errors.hpp"
#include "objectstore/pattern.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

bool means_missing(int error_number) {
    return error_number == ENOENT || error_number == ENOTDIR;
}

Error file_error(int error_number, std::string message) {
    std::string detail = std::generic_category().message(error_number) + '.';
    if (means_missing(error_number))
        return {sqlstate::undefined_file, std::move(message), std::move(detail),
                "Paths name files on the database server's machine, not on the client's."};
    if (error_number == EACCES || error_number == EPERM)
        return {sqlstate::insufficient_privilege, std::move(message), std::move(detail),
                "The operating system user that runs PostgreSQL must be able to read it."};
    return {sqlstate::io_error, std::move(message), std::move(detail)};
}

// Empty unless `path` leads to a regular file.
std::optional<Object> describe_file(const std::string &path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) {
        const int error_number = errno;
        if (means_missing(error_number))
            return std::nullopt;
        throw file_error(error_number, could_not_read(path));
    }
    if (!S_ISREG(status.st_mode))
        return std::nullopt;
    return Object{.name = path,
                  .size = status.st_size,
                  .key = path,
                  .version = fmt::format("{}.{:09}-{}", status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_size)};
}

class FileReader final : public Reader {
public:
    // O_NONBLOCK keeps the opening of a FIFO from waiting for a writer, and means nothing to a regular file.
    FileReader(std::string path, std::stop_token stop)
        : path_(std::move(path)), stop_(std::move(stop)),
          descriptor_(::open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) {
        if (descriptor_ < 0)
            throw_errno();
    }
    ~FileReader() override { close(descriptor_); }

    // Anything else could block for ever, or never end.
    void require_regular_file() const {
        struct stat status {};
        if (fstat(descriptor_, &status) != 0)
            throw_errno();
        if (S_ISDIR(status.st_mode))
            throw folder_error(path_);
        if (!S_ISREG(status.st_mode))
            throw Error(sqlstate::wrong_object_type, could_not_read(path_), "It is not a regular file.",
                        "Save the output of a pipe or device to a file first.");
    }

    size_t read(std::span<char> into) override {
        for (;;) {
            throw_if_stopped(stop_);
            const ssize_t count = ::read(descriptor_, into.data(), into.size());
            if (count >= 0)
                return static_cast<size_t>(count);
            if (errno != EINTR)
                throw_errno();
        }
    }

private:
    [[noreturn]] void throw_errno() const {
        const int error_number = errno;
        throw file_error(error_number, could_not_read(path_));
    }

    std::string path_;
    std::stop_token stop_;
    int descriptor_;
};

class LocalStore final : public Store {
public:
    LocalStore(const Location &location, std::stop_token stop) : pattern_(location.path()), stop_(std::move(stop)) {}

    std::vector<Object> list() override {
        const std::string prefix(pattern_.literal_prefix());
        if (!pattern_.has_wildcards())
            return {describe_file(prefix).value_or(Object{.name = prefix, .key = prefix})};

        std::vector<Object> matches;
        std::vector<std::string> folders{prefix.substr(0, prefix.rfind('/') + 1)};
        while (!folders.empty()) {
            const std::string folder = std::move(folders.back());
            folders.pop_back();
            search_folder(folder, matches, folders);
        }
        std::ranges::sort(matches, {}, &Object::name);
        return matches;
    }

private:
    void search_folder(const std::string &folder, std::vector<Object> &matches,
                       std::vector<std::string> &subfolders) const {
        std::error_code failure;
        for (std::filesystem::directory_iterator entry(folder, failure), end; entry != end; entry.increment(failure)) {
            throw_if_stopped(stop_);
            const std::string path = folder + entry->path().filename().string();
            if (pattern_.matches(path)) {
                if (auto file = describe_file(path))
                    matches.push_back(std::move(*file));
            }
            // Following links at any depth could loop, or find a file twice. What is no folder fails as missing.
            if (pattern_.may_match_in(path + '/') && !(pattern_.has_unlimited_depth() && entry->is_symlink()))
                subfolders.push_back(path + '/');
        }
        if (failure && !means_missing(failure.value()))
            throw file_error(failure.value(), could_not_list(folder));
    }

    std::unique_ptr<Reader> open_stored(const Object &object) override {
        auto reader = std::make_unique<FileReader>(object.key, stop_);
        reader->require_regular_file();
        return reader;
    }

    Pattern pattern_;
    std::stop_token stop_;
};

} // namespace

std::unique_ptr<Store> connect_local(const Location &location, std::stop_token stop) {
    return std::make_unique<LocalStore>(location, std::move(stop));
}

} // namespace jsonlake::objectstore
