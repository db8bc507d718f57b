#include "objectstore/location.hpp"

#include "error.hpp"
#include "objectstore/pattern.hpp"
#include "objectstore/secrets.hpp"
#include "objectstore/text.hpp"

#include <algorithm>
#include <memory>
#include <new>
#include <optional>

#include <curl/curl.h>
#include <fmt/core.h>
#include <simdjson.h>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

constexpr std::string_view scheme_separator = "://";
constexpr const char *forms_hint =
    "A location is an absolute path, or starts with file://, http://, https://, s3://, gs:// or az://.";

Error invalid_location(std::string detail, std::string hint = {}) {
    return {sqlstate::invalid_parameter_value, "invalid location", std::move(detail), std::move(hint)};
}

bool is_bucket_name(std::string_view name) {
    return is_word(name, "-_.") && !name.starts_with('.');
}

// Empty if the URL lacks that part.
std::string url_part(CURLU *url, CURLUPart part, unsigned flags = 0) {
    char *text = nullptr;
    if (curl_url_get(url, part, &text, flags) == CURLUE_OUT_OF_MEMORY)
        throw std::bad_alloc();
    const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
    return text != nullptr ? text : "";
}

// Takes "/name/value" from the front of `path`, and returns the value.
std::optional<std::string_view> take_step(std::string_view &path, std::string_view name) {
    if (!path.starts_with(fmt::format("/{}/", name)))
        return std::nullopt;
    path.remove_prefix(name.size() + 2);
    const std::string_view value = path.substr(0, path.find('/'));
    path.remove_prefix(value.size());
    return value;
}

// [/p/<token>]/n/<namespace>/b/<bucket>/o[/<key>]
struct OciPath {
    std::string token;
    std::string root;
    std::string key;
};

std::optional<OciPath> parse_oci_path(std::string_view path) {
    const auto token = take_step(path, "p");
    const auto space = take_step(path, "n");
    const auto bucket = take_step(path, "b");
    if (!space || !bucket || !(path == "/o" || path.starts_with("/o/")))
        return std::nullopt;
    if (!is_bucket_name(*space) || !is_bucket_name(*bucket) || (token && !is_request_token(*token)))
        throw invalid_location("The namespace, bucket or token of the OCI URL has a character that it cannot have.");
    return OciPath{std::string(token.value_or("")), fmt::format("/n/{}/b/{}/o/", *space, *bucket),
                   percent_decode(path.substr(std::min<size_t>(path.size(), 3)))};
}

} // namespace

Location::Location(StoreKind kind, std::string scheme, std::string authority, std::string root, std::string key)
    : kind_(kind), scheme_(std::move(scheme)), authority_(std::move(authority)), root_(std::move(root)),
      key_(std::move(key)) {}

Location Location::parse(std::string_view text) {
    if (text.starts_with('/'))
        return {StoreKind::local, {}, {}, {}, std::string(text)};

    const size_t scheme_end = text.find(scheme_separator);
    std::string scheme = ascii_lower(text.substr(0, scheme_end));
    if (scheme_end == std::string_view::npos || !is_word(scheme, "+-."))
        throw invalid_location("It is neither an absolute path nor a URL.", forms_hint);

    const std::string_view rest = text.substr(scheme_end + scheme_separator.size());
    const std::string_view authority = rest.substr(0, rest.find('/'));
    const std::string_view path = rest.substr(authority.size());
    if (scheme == "http" || scheme == "https") {
        std::optional<OciPath> oci = parse_oci_path(path);
        if (!oci)
            return parse_web(text);
        if (authority.find_first_of("@?#") != std::string_view::npos)
            throw invalid_location("An OCI URL cannot have a user name or a query.");
        Location location(StoreKind::oci, std::move(scheme),
                          parse_web(text.substr(0, text.size() - path.size())).authority_, std::move(oci->root),
                          std::move(oci->key));
        location.secret_ = std::move(oci->token);
        return location;
    }
    if (scheme == "file") {
        if (path.empty() || !(authority.empty() || authority == "localhost"))
            throw invalid_location("A file URL needs an absolute path.", "Write three slashes: file:///data/a.json.");
        return {StoreKind::local, {}, {}, {}, std::string(path)};
    }
    if (scheme != "s3" && scheme != "gs" && scheme != "az")
        throw Error(sqlstate::feature_not_supported, fmt::format("location scheme \"{}\" is not supported", scheme), {},
                    forms_hint);
    if (!is_bucket_name(authority))
        throw invalid_location(
            "A bucket name has only letters, digits, hyphens, underscores and inner dots.",
            fmt::format("Write {}://bucket/key. The endpoint belongs in a server, and keys in a user mapping.",
                        scheme));
    // Other programs take keys in a query. Here that would be a pattern, which messages and the history of loads show.
    if (const std::string_view query = path.substr(std::min(path.find('?'), path.size()));
        redact_parameters(query) != query)
        throw invalid_location("A location in a bucket cannot have a query with a key or a signature.",
                               scheme == "az" ? "Put it in option \"sas_token\" of a user mapping."
                                              : "Put the keys in a user mapping.");
    const StoreKind kind = scheme == "s3" ? StoreKind::s3 : scheme == "gs" ? StoreKind::gcs : StoreKind::azure;
    return {kind, std::move(scheme), std::string(authority), "/", std::string(path.substr(path.empty() ? 0 : 1))};
}

// Uses libcurl's parser, so that the host that is checked is the host that is contacted.
Location Location::parse_web(std::string_view text) {
    const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), curl_url_cleanup);
    if (!url)
        throw std::bad_alloc();
    if (const CURLUcode code = curl_url_set(url.get(), CURLUPART_URL, std::string(text).c_str(), 0); code != CURLUE_OK)
        throw invalid_location(fmt::format("The URL is malformed: {}.", curl_url_strerror(code)),
                               "Percent-encode special characters, such as a space as %20.");

    std::string path = url_part(url.get(), CURLUPART_PATH);
    if (Pattern(path).has_wildcards())
        throw invalid_location("An HTTP location cannot have wildcards, because HTTP has no listing.",
                               "Name one file, or use s3://, gs:// or az://. Write a literal asterisk as %2A.");
    if (parse_oci_path(path))
        throw invalid_location("An OCI URL must be written plainly, without steps such as \"..\" before its key.");

    std::string authority = ascii_lower(url_part(url.get(), CURLUPART_HOST));
    if (const std::string port = url_part(url.get(), CURLUPART_PORT, CURLU_NO_DEFAULT_PORT); !port.empty())
        authority += ':' + port;
    Location location(StoreKind::web, url_part(url.get(), CURLUPART_SCHEME), std::move(authority), {}, std::move(path));
    location.secret_ = url_part(url.get(), CURLUPART_URL);
    location.query_digest_ = digest_of_query(url_part(url.get(), CURLUPART_QUERY));
    return location;
}

Location Location::parse_prefix(std::string_view text) {
    Location prefix = parse(text);
    if (prefix.is_local())
        throw invalid_location("A server cannot stand for local files.",
                               "Roles with privileges of \"pg_read_server_files\" read local files without a server.");
    const bool has_user = text.find('@') < text.find('/', text.find("//") + 2);
    if (has_user || text.find_first_of("*?") != std::string_view::npos || Pattern(prefix.key_).has_wildcards() ||
        prefix.may_climb())
        throw invalid_location("The address of a server cannot have a wildcard, a query, a user name or \"..\".");
    if (prefix.kind_ == StoreKind::oci && !prefix.secret_.empty())
        throw invalid_location("Every role can read the address of a server, so it cannot have a token.",
                               "Leave out \"/p/token\", and put the token in option \"par_token\" of a user mapping.");
    return prefix;
}

Location Location::with_key(std::string key) const {
    Location sibling = *this;
    sibling.key_ = std::move(key);
    return sibling;
}

std::string Location::display() const {
    // Stores take any bytes for a key, and PostgreSQL's text does not.
    const bool is_text = key_.find('\0') == std::string::npos && simdjson::validate_utf8(key_);
    const std::string key = is_text && kind_ != StoreKind::oci ? key_ : percent_encode(key_, "/=*?:,+@!$&'();");
    return origin() + root_ + key + (query_digest_.empty() ? "" : "#query-" + query_digest_);
}

// Servers and proxies differ in what they take for a step to the parent folder, so this knows all the spellings:
// escaped once or more, between backslashes, or followed by a path parameter.
bool Location::may_climb() const {
    std::string path = root_ + key_;
    constexpr int most_escapings = 4;
    for (int round = 0; round < most_escapings; ++round)
        path = percent_decode(path);
    if (percent_decode(path) != path)
        return true;
    std::ranges::replace_if(
        path, [](char c) { return c == '\\' || c == ';' || c == '?' || c == '#' || c == '\0'; }, '/');
    return (path + '/').find("/../") != std::string::npos;
}

bool Location::is_under(const Location &prefix) const {
    // The address of a whole OCI host or namespace looks like a web server's.
    const bool kinds_agree = kind_ == prefix.kind_ || prefix.kind_ == StoreKind::web;
    if (!kinds_agree || origin() != prefix.origin() || may_climb())
        return false;
    const std::string folder = prefix.path();
    return path() == folder || path().starts_with(folder.ends_with('/') ? folder : folder + '/');
}

} // namespace jsonlake::objectstore
