#pragma once

#include <type_traits>
#include <utility>

namespace jsonlake::pg {

// Installs `ours` and returns what it must call in turn: another extension's hook, or else `standard`.
template <class Hook>
Hook install_hook(Hook &hook, std::type_identity_t<Hook> ours, std::type_identity_t<Hook> standard = nullptr) {
    const Hook previous = std::exchange(hook, ours);
    return previous != nullptr ? previous : standard;
}

} // namespace jsonlake::pg
