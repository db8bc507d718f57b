#include "objectstore/local_store.hpp"

#include "objectstore/errors.hpp"
#include "objectstore/pattern.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <tuple>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

// Marks a file that is being written, or that a crash has left. No wildcard matches it.
constexpr std::string_view unfinished_suffix = ".jsonlake-unfinished";

bool means_missing(int error_number) {
    return error_number == ENOENT || error_number == ENOTDIR;
}

[[noreturn]] void throw_file_error(int error_number, std::string_view verb, std::string_view path) {
    Error error(means_missing(error_number) ? sqlstate::undefined_file : sqlstate::io_error, could_not(verb, path),
                std::generic_category().message(error_number) + '.');
    if (error_number == EACCES || error_number == EPERM) {
        error.sqlstate = sqlstate::insufficient_privilege;
        error.hint = fmt::format("The operating system user that runs PostgreSQL must be able to {} it.", verb);
    }
    throw Error(std::move(error));
}

std::string version_of(const struct stat &status) {
    return fmt::format("{}.{:09}-{}", status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_size);
}

std::optional<struct stat> status_of(const std::string &path) {
    struct stat status {};
    if (stat(path.c_str(), &status) == 0)
        return status;
    if (!means_missing(errno))
        throw_file_error(errno, "read", path);
    return std::nullopt;
}

// Another spelling of a path, or a link, must not make a file look new. Whoever uses the path reports what is wrong.
std::filesystem::path resolve(const std::filesystem::path &path) {
    std::error_code failure;
    const std::filesystem::path real_path = std::filesystem::canonical(path, failure);
    return failure ? path : real_path;
}

class File {
public:
    // The permissions are those that COPY gives its files.
    File(std::string path, int flags, std::string_view verb)
        : path_(std::move(path)), verb_(verb), descriptor_(::open(path_.c_str(), flags | O_NOCTTY | O_CLOEXEC, 0644)) {
        check(descriptor_);
    }
    File(const File &) = delete;
    File &operator=(const File &) = delete;
    ~File() { close(descriptor_); }

    size_t read(std::span<char> into) const { return check(::read(descriptor_, into.data(), into.size())); }
    size_t write(std::string_view bytes) const { return check(::write(descriptor_, bytes.data(), bytes.size())); }
    void sync() const { check(fsync(descriptor_)); }

    std::string version() const {
        struct stat status {};
        check(fstat(descriptor_, &status));
        return version_of(status);
    }

private:
    // Calls on regular files are not interrupted by signals.
    size_t check(ssize_t result) const {
        if (result < 0)
            throw_file_error(errno, verb_, path_);
        return static_cast<size_t>(result);
    }

    std::string path_;
    std::string_view verb_;
    int descriptor_;
};

class FileReader final : public Reader {
public:
    // O_NONBLOCK means nothing to a regular file, and keeps a FIFO that has taken its place from blocking.
    FileReader(const Object &object, std::stop_token stop)
        : file_(object.key, O_RDONLY | O_NONBLOCK, "read"), object_(object), stop_(std::move(stop)) {
        require_listed_version();
    }

    size_t read(std::span<char> into) override {
        throw_if_stopped(stop_);
        const size_t count = file_.read(into);
        if (count == 0)
            require_listed_version();
        return count;
    }

private:
    void require_listed_version() const {
        if (file_.version() != object_.version)
            throw Error(sqlstate::io_error, could_not("read", object_.name), "Its size or time has changed.",
                        changed_hint);
    }

    File file_;
    Object object_;
    std::stop_token stop_;
};

void sync_folder(const std::filesystem::path &folder) {
    File(folder, O_RDONLY | O_DIRECTORY, "write").sync();
}

void make_folders(const std::filesystem::path &folder) {
    if (status_of(folder))
        return;
    make_folders(folder.parent_path());
    if (mkdir(folder.c_str(), 0755) != 0 && errno != EEXIST)
        throw_file_error(errno, "create", folder.native());
    sync_folder(folder.parent_path());
}

class LocalStore final : public Store {
public:
    LocalStore(const Location &location, std::stop_token stop)
        : location_(location), pattern_(location.key()), stop_(std::move(stop)) {}

    std::vector<Object> list() override {
        const std::string_view prefix = pattern_.literal_prefix();
        const std::string base(prefix.substr(0, prefix.rfind('/') + 1));
        std::vector<Object> matches = pattern_.has_wildcards() ? search(base) : look_up();

        // A file and a link to it may both match.
        std::ranges::sort(matches, {}, [](const Object &file) { return std::tie(file.name, file.key); });
        const auto same_name = [](const Object &a, const Object &b) { return a.name == b.name; };
        matches.erase(std::unique(matches.begin(), matches.end(), same_name), matches.end());
        return matches;
    }

    std::unique_ptr<Reader> open_stored(const Object &object) override {
        return std::make_unique<FileReader>(object, stop_);
    }

    void write(const std::string &key, std::string_view bytes) override {
        constexpr size_t step_bytes = size_t{4} << 20;
        const std::filesystem::path folder = std::filesystem::path(key).parent_path();
        const std::string unfinished = key + std::string(unfinished_suffix);
        make_folders(folder);
        const File file(unfinished, O_WRONLY | O_CREAT | O_EXCL, "write");
        try {
            for (; !bytes.empty(); throw_if_stopped(stop_))
                bytes.remove_prefix(file.write(bytes.substr(0, step_bytes)));
            file.sync();
            if (rename(unfinished.c_str(), key.c_str()) != 0)
                throw_file_error(errno, "write", key);
        } catch (...) {
            unlink(unfinished.c_str());
            throw;
        }
        sync_folder(folder);
    }

    void remove(const std::string &key) override {
        if (unlink(key.c_str()) != 0 && !means_missing(errno))
            throw_file_error(errno, "remove", key);
    }

private:
    Object describe(const std::string &path, const std::string &real_path, const struct stat &status) const {
        return {.name = location_.with_key(real_path).display(),
                .size = status.st_size,
                .key = path,
                .version = version_of(status)};
    }

    // Anything but a regular file could block for ever, or never end.
    std::vector<Object> look_up() const {
        const auto status = status_of(location_.key());
        if (!status)
            return {};
        if (S_ISDIR(status->st_mode))
            throw folder_error(location_.display());
        if (!S_ISREG(status->st_mode))
            throw Error(sqlstate::wrong_object_type, could_not("read", location_.display()),
                        "It is not a regular file.", "Save the output of a pipe or device to a file first.");
        return {describe(location_.key(), resolve(location_.key()), *status)};
    }

    std::vector<Object> search(const std::string &base) const {
        std::vector<Object> matches;
        std::vector<std::string> folders{base};
        while (!folders.empty()) {
            const std::string folder = std::move(folders.back());
            folders.pop_back();
            search_folder(folder, matches, folders);
        }
        return matches;
    }

    void search_folder(const std::string &folder, std::vector<Object> &matches,
                       std::vector<std::string> &subfolders) const {
        const std::filesystem::path real_folder = resolve(folder);
        std::error_code failure;
        for (std::filesystem::directory_iterator entry(folder, failure), end; entry != end; entry.increment(failure)) {
            throw_if_stopped(stop_);
            const std::string path = folder + entry->path().filename().string();
            if (pattern_.matches(path) && !path.ends_with(unfinished_suffix)) {
                if (const auto status = status_of(path); status && S_ISREG(status->st_mode)) {
                    const auto real_path = entry->is_symlink() ? resolve(path) : real_folder / entry->path().filename();
                    matches.push_back(describe(path, real_path, *status));
                    continue;
                }
            }
            // Following links at any depth could loop, or find a file twice. What is no folder fails as missing.
            if (pattern_.may_match_in(path + '/') && !(pattern_.has_unlimited_depth() && entry->is_symlink()))
                subfolders.push_back(path + '/');
        }
        if (failure && !means_missing(failure.value()))
            throw_file_error(failure.value(), "list", folder);
    }

    Location location_;
    Pattern pattern_;
    std::stop_token stop_;
};

} // namespace

std::unique_ptr<Store> connect_local(const Location &location, std::stop_token stop) {
    return std::make_unique<LocalStore>(location, std::move(stop));
}

} // namespace jsonlake::objectstore
