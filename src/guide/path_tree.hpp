// The paths of some documents, each with its statistics. All of this throws, and never longjmps.
#pragma once

#include "guide/statistics.hpp"
#include "segment/hash.hpp"
#include "json/jsonb_view.hpp"

#include <deque>
#include <set>
#include <vector>

namespace jsonlake::guide {

struct Path : Statistics {
    std::string text; // as a jsonpath
    std::string key;  // of a member

    std::vector<Path *> members;
    segment::StringMap<Path *> members_by_key;
    Path *elements = nullptr; // [*]
    Path *entries = nullptr;  // .*, which stands for the members of a map that have no path of their own
    bool is_map = false;

    template <class Visit>
    void for_each_child(const Visit &visit) const {
        for (const Path *member : members)
            visit(*member);
        for (const Path *child : {entries, elements})
            if (child != nullptr)
                visit(*child);
    }
};

// Path texts. "$.m.*" makes "$.m" a map, and "$.m.key" keeps that member out of the wildcard.
using Layout = std::set<std::string, std::less<>>;

// A key as a step of a jsonpath, with its dot.
std::string member_step(std::string_view key);
std::string quoted_string(std::string_view text);

class PathTree {
public:
    // A document whose values are added one by one.
    struct Document {
        int64 serial;
        json::Day day;
    };

    // Thrown while documents are added, so that no more memory goes to keys that will turn out to be data.
    struct MapsFound {};

    // The layout must outlive the tree, which adds the maps that it detects.
    PathTree(Layout &layout, bool detects_maps);
    PathTree(const PathTree &) = delete;
    PathTree &operator=(const PathTree &) = delete;

    Path &root() { return paths_.front(); }
    Path &member(Path &object, std::string_view key);
    Path &elements(Path &array);

    // Returns the first of so many new serial numbers.
    int64 number_documents(int64 count) { return std::exchange(documents_, documents_ + count); }

    // All that a document has at one path must be added before what the next has there.
    void add(Path &path, const json::JsonbView &value, Document document);
    void add_members(Path &path, const json::JsonbView &object, Document document);

    // Throws MapsFound if the documents must be read again. Otherwise puts the members in the order of their keys.
    void finish();

    // Throws unless each of these is the wildcard or a member of a map that the documents have.
    void require_maps(Layout named) const;

private:
    Path &add_path(std::string text);
    void look_for_maps();

    Layout &layout_;
    bool detects_maps_;
    std::deque<Path> paths_;
    size_t next_look_;
    int64 documents_ = 0;
};

} // namespace jsonlake::guide
