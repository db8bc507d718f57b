#include "objectstore/crypto.hpp"
#include "objectstore/service.hpp"

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

class WebService final : public Service {
public:
    WebService(const Location &location, const Credential &credential) : url_(location.secret()) {
        if (!credential.bearer_token.empty())
            authorization_ = "Bearer " + credential.bearer_token;
        else if (!credential.http_user.empty())
            authorization_ = "Basic " + base64(credential.http_user + ':' + credential.http_password);
    }

    HttpRequest request(Operation operation, std::time_t /*now*/) const override {
        if (!authorization_.empty())
            operation.headers["authorization"] = authorization_;
        return {Method::get, url_, std::move(operation.headers)};
    }

private:
    std::string url_;
    std::string authorization_;
};

} // namespace

std::unique_ptr<Service> make_web_service(const Location &location, const Credential &credential) {
    return std::make_unique<WebService>(location, credential);
}

} // namespace jsonlake::objectstore
