#include "objectstore/store.hpp"

#include "objectstore/local_store.hpp"
#include "objectstore/remote_store.hpp"
#include "objectstore/text.hpp"

#include "no_postgres.hpp"

namespace jsonlake::objectstore {

std::unique_ptr<Store> connect(const Location &location, const Credential &credential, std::stop_token stop,
                               TransferLimits limits) {
    if (location.is_local())
        return connect_local(location, std::move(stop));
    if (const auto seconds = parse_unsigned(credential.timeout))
        limits.connect_timeout = limits.stall_timeout = std::chrono::seconds(*seconds);
    if (const auto attempts = parse_unsigned(credential.attempts))
        limits.attempts = static_cast<int>(*attempts);
    return connect_remote(location, credential, std::move(stop), limits);
}

} // namespace jsonlake::objectstore
