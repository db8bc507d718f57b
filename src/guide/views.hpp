// Writes the views that flatten a tree of paths.
#pragma once

#include "guide/path_tree.hpp"

namespace jsonlake::guide {

struct ViewOptions {
    const char *collection; // qualified and quoted
    const char *id_column;
    const char *day_column;
    const char *document_column;
    const char *day_path; // as jsonpath prints it; empty unless the day is read from there as ISO 8601

    DayRange days; // those that the paths were found in
    const char *prefix;
    double min_frequency;
    size_t max_columns;
};

struct ViewDefinition {
    std::string name;
    std::string table_name; // for materializing it
    std::string path;       // of its rows
    std::string query;
};

// Parents come before their children. Throws, and never longjmps.
std::vector<ViewDefinition> define_views(const Path &root, const ViewOptions &options);

} // namespace jsonlake::guide
