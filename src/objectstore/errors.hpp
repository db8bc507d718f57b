// The errors that all kinds of store have in common.
#pragma once

#include "error.hpp"
#include "objectstore/location.hpp"

#include <stop_token>

#include <fmt/core.h>

namespace jsonlake::objectstore {

constexpr const char *changed_hint = "The file changed while it was read. Read it again once it is complete.";

inline void throw_if_stopped(const std::stop_token &stop) {
    if (stop.stop_requested())
        throw Error(sqlstate::query_canceled, "canceling transfer because the statement is ending");
}

inline std::string could_not(std::string_view verb, std::string_view name) {
    return fmt::format("could not {} \"{}\"", verb, name);
}

inline Error folder_error(std::string_view name) {
    return {sqlstate::wrong_object_type, could_not("read", name), "It is a folder.",
            "To read the files in a folder, end the location with a wildcard, such as \"/*.json\"."};
}

inline Error no_match(const Location &location) {
    const char *hint = "Check the spelling of the location.";
    if (location.is_local())
        hint = "Paths name files on the database server's machine, not on the client's.";
    else if (location.kind() != StoreKind::web)
        hint = "Check the spelling of the location. To read a folder, end the location with a wildcard.";
    return {sqlstate::undefined_file, fmt::format("no file matches \"{}\"", location.display()), {}, hint};
}

} // namespace jsonlake::objectstore
