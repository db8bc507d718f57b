#include "scan/members_read.hpp"

#include "pg/tree.hpp"
#include "scan/leaves.hpp"
#include "scan/settings.hpp"

namespace jsonlake::scan {
namespace {

bool is_member(const json::Step &step) {
    return step.selector == json::Step::Selector::Member || step.selector == json::Step::Selector::MemberOrElement;
}

void narrow(std::optional<json::Path> &common, const Access &access) {
    json::Path path = *access.steps;
    std::ranges::copy(path_read(access), std::back_inserter(path));
    path.erase(std::ranges::find_if_not(path, is_member), path.end());
    if (common)
        path.erase(std::ranges::mismatch(path, *common, {}, &json::Step::key, &json::Step::key).in1, path.end());
    common = std::move(path);
}

// Returns true if it meets the whole column or row.
bool collect(Node *node, AttrNumber column, std::optional<json::Path> &common) {
    if (IsA(node, Var))
        return castNode(Var, node)->varattno == column || castNode(Var, node)->varattno == InvalidAttrNumber;
    const std::optional<Access> access = parse_access(node);
    if (!access)
        return pg::any_child(node, [&](Node *child) { return collect(child, column, common); });
    if (access->root->varattno == column)
        narrow(common, *access);
    return false;
}

} // namespace

std::span<const json::Step> members_read(List *expressions, AttrNumber column) {
    auto &common = *make<std::optional<json::Path>>();
    if (column_scan == scan_off || expressions == NIL ||
        collect(reinterpret_cast<Node *>(expressions), column, common) || !common)
        return {};
    return *common;
}

} // namespace jsonlake::scan
