#include "load/file.hpp"

#include <fmt/core.h>

#include "no_postgres.hpp"

namespace jsonlake::load {

Error at_line(const Error &error, Origin origin) {
    return {error.sqlstate,
            fmt::format("could not load line {} of \"{}\": {}", origin.line, origin.file->object.name, error.message),
            error.detail, error.hint};
}

Error changed_file(const File &file) {
    constexpr std::string_view object_not_in_prerequisite_state = "55000";
    if (file.treatment == File::Treatment::RefuseOtherDays)
        return {
            object_not_in_prerequisite_state,
            fmt::format("file \"{}\" may have changed, and holds other days than the one to replace", file.object.name),
            "Some of those documents may have been loaded before.",
            "With force => true, all documents of all matching files are loaded again. Add on_duplicate if they have "
            "ids."};
    return {object_not_in_prerequisite_state,
            fmt::format("file \"{}\" has changed since it was loaded", file.object.name),
            fmt::format("Its version was {}, and is now {}.", file.loaded_version, file.version()),
            "Use replace => true to load its day anew, or load it alone with force => true to add its documents to "
            "those loaded."};
}

} // namespace jsonlake::load
