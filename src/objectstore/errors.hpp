// The errors that all kinds of store have in common.
#pragma once

#include "error.hpp"

#include <stop_token>

#include <fmt/core.h>

namespace jsonlake::objectstore {

inline void throw_if_stopped(const std::stop_token &stop) {
    if (stop.stop_requested())
        throw Error(sqlstate::query_canceled, "canceling transfer because the load is ending");
}

inline std::string could_not_read(std::string_view name) {
    return fmt::format("could not read \"{}\"", name);
}

inline std::string could_not_list(std::string_view name) {
    return fmt::format("could not list \"{}\"", name);
}

inline Error folder_error(std::string_view name) {
    return {sqlstate::wrong_object_type, could_not_read(name), "It is a folder.",
            "To read the files in a folder, end the location with a wildcard, such as \"/*.json\"."};
}

} // namespace jsonlake::objectstore
