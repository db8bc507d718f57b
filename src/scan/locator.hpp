// Finds, for each row of a stage, where the value at a path lies in the segment.
//
// This takes only the plain steps, such as from an object to its member. Everything else, and all of an inline
// document, is left to json::follow, so that there is one definition of what a path means.
#pragma once

#include "scan/stage.hpp"
#include "segment/value.hpp"

#include <list>

namespace jsonlake::scan {

// In place of an index in a node: json::follow must be asked about this row.
constexpr uint32 elsewhere = segment::absent - 1;

class Locator;

// The JSON value that each row of a stage stands for. A stage has several of these only for sibling NESTED PATHs.
class Items {
public:
    explicit Items(Stage &of) : stage(of) {}
    virtual ~Items() = default;

    std::optional<segment::Value> at(uint32 position);

    Stage &stage;
    Locator *origin = nullptr; // the path of the items in the stage before, if it is simple
    bool are_documents = false;
    segment::Node *node = nullptr;
    Array<uint32> indexes; // by id: in the node, or absent, or elsewhere
    bool all_stored = false;

protected:
    virtual segment::Value other(uint32 id) = 0;
};

class Locator {
public:
    // The node of the path in the current segment. If exact, the path selects nothing else there; without a node it
    // then selects nothing at all.
    struct Binding {
        segment::Node *node;
        bool is_exact;
    };

    struct Located {
        const uint32 *indexes; // by position
        bool all_stored;
        bool has_elsewhere;
    };

    struct Matches {
        uint32 count = 0;
        bool failed = false; // a strict step
        std::optional<segment::Value> first;
    };

    explicit Locator(Items &items) : items_(items) {}
    Locator(Locator &parent, const json::Step &step);

    // Locators of the same path are shared, and so is their work.
    Locator &descend(std::span<const json::Step> steps);

    Items &items() const { return items_; }
    Stage &stage() const { return items_.stage; }
    const json::Path &path() const { return path_; }

    const Binding &binding();
    const Located &locate();
    Matches follow(uint32 position);

private:
    Binding bind();
    void locate_items();
    void take_step();
    uint32 step_from(segment::Node &from, uint32 index);

    Items &items_;
    Locator *parent_ = nullptr;
    json::Path path_;
    std::list<Locator> children_;

    uint64 bound_serial_ = 0;
    Binding binding_{};
    bool binds_member_ = false;
    uint64 located_version_ = 0;
    Located located_{};
    json::Buffer<uint32> indexes_;
};

} // namespace jsonlake::scan
