#include "objectstore/http_store.hpp"

#include "objectstore/download.hpp"
#include "objectstore/errors.hpp"

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

class HttpStore final : public Store {
public:
    HttpStore(Location location, std::stop_token stop, const TransferLimits &limits)
        : location_(std::move(location)), client_(std::move(stop), limits) {}

    std::vector<Object> list() override { return {{.name = location_.display(), .key = location_.path()}}; }

private:
    std::unique_ptr<Reader> open_stored(const Object &object) override {
        const auto make_request = [this](Headers headers) {
            return HttpRequest{location_.secret_url(), std::move(headers)};
        };
        return download(client_, {could_not_read(object.name), make_request});
    }

    Location location_;
    HttpClient client_;
};

} // namespace

std::unique_ptr<Store> connect_http(const Location &location, std::stop_token stop, const TransferLimits &limits) {
    return std::make_unique<HttpStore>(location, std::move(stop), limits);
}

} // namespace jsonlake::objectstore
