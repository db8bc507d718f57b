#include "objectstore/store.hpp"

#include "objectstore/decompress.hpp"
#include "objectstore/http_store.hpp"
#include "objectstore/local_store.hpp"
#include "objectstore/s3_store.hpp"

#include "no_postgres.hpp"

namespace jsonlake::objectstore {

std::unique_ptr<Reader> Store::open(const Object &object) {
    return decompress(open_stored(object), object.name);
}

std::unique_ptr<Store> connect(const Location &location, const Credential &credential, std::stop_token stop,
                               const TransferLimits &limits) {
    if (location.is_local())
        return connect_local(location, std::move(stop));
    if (location.is_http())
        return connect_http(location, std::move(stop), limits);
    return connect_s3(location, credential, std::move(stop), limits);
}

} // namespace jsonlake::objectstore
