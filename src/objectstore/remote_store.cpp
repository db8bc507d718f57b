#include "objectstore/remote_store.hpp"

#include "objectstore/download.hpp"
#include "objectstore/errors.hpp"
#include "objectstore/pattern.hpp"

#include <algorithm>
#include <set>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

constexpr size_t max_answer_bytes = size_t{32} * 1024 * 1024;

class RemoteStore final : public Store {
public:
    RemoteStore(const Location &location, const Credential &credential, HttpClient client)
        : location_(location), channel_(make_service(location, credential), std::move(client)) {}

    std::vector<Object> list() override {
        const Pattern pattern(location_.key());
        return pattern.has_wildcards() ? search(pattern) : look_up();
    }

    std::unique_ptr<Reader> open_stored(const Object &object) override { return download(channel_, object); }

    void write(const std::string &key, std::string_view bytes) override {
        change("write", {.method = Method::put,
                         .key = key,
                         .headers = {{"content-type", "application/octet-stream"}},
                         .body = bytes});
    }

    void remove(const std::string &key) override {
        try {
            change("remove", {.method = Method::remove, .key = key});
        } catch (const MissingKeyError &) {
            return;
        }
    }

private:
    // Consoles show folders by storing empty objects with such keys.
    static bool is_folder(std::string_view key) { return key.empty() || key.ends_with('/'); }

    std::vector<Object> look_up() {
        if (location_.kind() != StoreKind::web && is_folder(location_.key()))
            throw folder_error(location_.display());
        try {
            return {describe(channel_, {.name = location_.display(), .key = location_.key()})};
        } catch (const MissingKeyError &) {
            return {};
        }
    }

    std::vector<Object> search(const Pattern &pattern) {
        const Query first = channel_.service().listing(pattern.literal_prefix(), pattern.reaches_subfolders());
        std::vector<Object> matches;
        std::set<Query> asked;
        for (Query query = first;;) {
            Page page = channel_.with_retries([&] { return fetch_page(query); });
            for (Object &object : page.objects) {
                if (is_folder(object.key) || !pattern.matches(object.key))
                    continue;
                object.name = location_.with_key(object.key).display();
                matches.push_back(std::move(object));
            }
            if (page.next.empty())
                break;
            if (!asked.insert(page.next).second)
                throw listing_error("The store sent the same page twice.");
            query = std::move(page.next);
            query.insert(first.begin(), first.end());
        }

        // A key that is on two pages must not be read twice.
        std::ranges::sort(matches, {}, &Object::name);
        const auto same_key = [](const Object &a, const Object &b) { return a.key == b.key; };
        matches.erase(std::unique(matches.begin(), matches.end(), same_key), matches.end());
        return matches;
    }

    Page fetch_page(const Query &query) {
        const std::string answer =
            read_text(*channel_.start({.query = query}, could_not("list", location_.display())), max_answer_bytes);
        if (answer.size() > max_answer_bytes)
            throw listing_error(fmt::format("The answer is longer than {} bytes.", max_answer_bytes));

        // S3 can fail after it has sent status 200.
        std::optional<Page> page = channel_.service().parse_page(answer);
        if (!page || std::ranges::any_of(page->objects, [](const Object &object) { return object.key.empty(); }))
            throw TransientError(listing_error("The answer is not a complete listing."));
        return std::move(*page);
    }

    Error listing_error(std::string detail) const {
        return {sqlstate::io_error, could_not("list", location_.display()), std::move(detail),
                "Check that the address is that of the store's API."};
    }

    // Reads the answer to its end, so that the connection can be used again.
    void change(std::string_view verb, const Operation &operation) {
        const std::string failure_message = could_not(verb, location_.with_key(operation.key).display());
        channel_.with_retries([&] { return read_text(*channel_.start(operation, failure_message), max_answer_bytes); });
    }

    Location location_;
    Channel channel_;
};

} // namespace

std::unique_ptr<Store> connect_remote(const Location &location, const Credential &credential, std::stop_token stop,
                                      const TransferLimits &limits) {
    return std::make_unique<RemoteStore>(location, credential,
                                         HttpClient(std::move(stop), limits, credential.ca_certificate));
}

} // namespace jsonlake::objectstore
