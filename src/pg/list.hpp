// Typed iteration over PostgreSQL's lists: `for (Var *var : pg::each<Var>(vars))`, or `pg::each<Oid>`.
#pragma once

#include "pg/postgres.hpp"

#include <type_traits>

namespace jsonlake::pg {

// The list must not change during the loop.
template <class T>
class each { // NOLINT(readability-identifier-naming): reads as a function
public:
    struct Iterator {
        const ListCell *cell;

        auto operator*() const {
            if constexpr (std::is_same_v<T, Oid>)
                return lfirst_oid(cell);
            else
                return static_cast<T *>(lfirst(cell));
        }
        void operator++() { ++cell; }
        bool operator==(const Iterator &) const = default;
    };

    explicit each(const List *list) : list_(list) {}
    Iterator begin() const { return {list_head(list_)}; }
    Iterator end() const { return {list_head(list_) + list_length(list_)}; }

private:
    const List *list_;
};

// copyObject, whose macro needs C's typeof.
template <class T>
T *copy_node(const T *node) {
    return static_cast<T *>(copyObjectImpl(node));
}

template <class T>
Node *as_node(T *node) {
    return reinterpret_cast<Node *>(node);
}

} // namespace jsonlake::pg
