#include "objectstore/location.hpp"

#include "error.hpp"
#include "objectstore/pattern.hpp"
#include "objectstore/text.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <new>

#include <curl/curl.h>
#include <fmt/core.h>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

constexpr std::string_view scheme_separator = "://";
constexpr const char *forms_hint =
    "A location is an absolute path, or starts with file://, http://, https:// or s3://.";

Error invalid_location(std::string detail, std::string hint = {}) {
    return {sqlstate::invalid_parameter_value, "invalid location", std::move(detail), std::move(hint)};
}

// Empty if the URL lacks that part.
std::string url_part(CURLU *url, CURLUPart part, unsigned flags = 0) {
    char *text = nullptr;
    if (curl_url_get(url, part, &text, flags) == CURLUE_OUT_OF_MEMORY)
        throw std::bad_alloc();
    const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
    return text != nullptr ? text : "";
}

// Servers and proxies differ in what they take for a step to the parent folder, so this accepts none of the spellings:
// escaped once or more, between backslashes, or followed by a path parameter.
bool may_climb(std::string path) {
    constexpr int most_escapings = 4;
    for (int round = 0; round < most_escapings; ++round)
        path = percent_decode(path);
    if (percent_decode(path) != path)
        return true;
    std::ranges::replace_if(
        path, [](char c) { return c == '\\' || c == ';' || c == '?' || c == '#' || c == '\0'; }, '/');
    return (path + '/').find("/../") != std::string::npos;
}

} // namespace

Location::Location(Scheme scheme, std::string authority, std::string path, std::string secret_url)
    : scheme_(scheme), authority_(std::move(authority)), path_(std::move(path)), secret_url_(std::move(secret_url)) {}

Location Location::parse(std::string_view text) {
    if (text.starts_with('/'))
        return {Scheme::file, {}, std::string(text)};

    const size_t scheme_end = text.find(scheme_separator);
    const std::string scheme = ascii_lower(text.substr(0, scheme_end));
    if (scheme_end == std::string_view::npos || !is_word(scheme, "+-."))
        throw invalid_location("It is neither an absolute path nor a URL.", forms_hint);
    if (scheme == "http" || scheme == "https")
        return parse_http(text);

    const std::string_view rest = text.substr(scheme_end + scheme_separator.size());
    std::string authority(rest.substr(0, rest.find('/')));
    std::string path(rest.substr(authority.size()));
    if (scheme == "file") {
        if (path.empty() || !(authority.empty() || authority == "localhost"))
            throw invalid_location("A file URL needs an absolute path.", "Write three slashes: file:///data/a.json.");
        return {Scheme::file, {}, std::move(path)};
    }
    if (scheme == "s3") {
        if (!is_word(authority, "-_.") || authority.starts_with('.'))
            throw invalid_location(
                "A bucket name has only letters, digits, hyphens, underscores and inner dots.",
                "Write s3://bucket/key. The endpoint belongs in a server, and keys in a user mapping.");
        return {Scheme::s3, std::move(authority), path.empty() ? "/" : std::move(path)};
    }
    throw Error(sqlstate::feature_not_supported, fmt::format("location scheme \"{}\" is not supported", scheme), {},
                forms_hint);
}

// Uses libcurl's parser, so that the host that is checked is the host that is contacted.
Location Location::parse_http(std::string_view text) {
    const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), curl_url_cleanup);
    if (!url)
        throw std::bad_alloc();
    if (const CURLUcode code = curl_url_set(url.get(), CURLUPART_URL, std::string(text).c_str(), 0); code != CURLUE_OK)
        throw invalid_location(fmt::format("The URL is malformed: {}.", curl_url_strerror(code)),
                               "Percent-encode special characters, such as a space as %20.");

    std::string path = url_part(url.get(), CURLUPART_PATH);
    if (Pattern(path).has_wildcards())
        throw invalid_location("An HTTP location cannot have wildcards, because HTTP has no listing.",
                               "Name one file, or use s3:// if the server speaks S3. Write a literal asterisk as %2A.");

    std::string authority = ascii_lower(url_part(url.get(), CURLUPART_HOST));
    if (const std::string port = url_part(url.get(), CURLUPART_PORT, CURLU_NO_DEFAULT_PORT); !port.empty())
        authority += ':' + port;
    const Scheme scheme = url_part(url.get(), CURLUPART_SCHEME) == "https" ? Scheme::https : Scheme::http;
    return {scheme, std::move(authority), std::move(path), url_part(url.get(), CURLUPART_URL)};
}

Location Location::parse_prefix(std::string_view text) {
    Location prefix = parse(text);
    if (prefix.is_local())
        throw invalid_location("A server cannot stand for local files.",
                               "Roles with privileges of \"pg_read_server_files\" read local files without a server.");
    const bool has_user = prefix.is_http() && text.find('@') < text.find('/', text.find("//") + 2);
    if (has_user || text.find_first_of("*?") != std::string_view::npos || may_climb(prefix.path_))
        throw invalid_location("The address of a server cannot have a wildcard, a query, a user name or \"..\".");
    return prefix;
}

std::string Location::display() const {
    constexpr std::array starts{"", "http://", "https://", "s3://"};
    return starts.at(static_cast<size_t>(scheme_)) + authority_ + path_;
}

bool Location::is_under(const Location &prefix) const {
    if (scheme_ != prefix.scheme_ || authority_ != prefix.authority_ || may_climb(path_))
        return false;
    return path_ == prefix.path_ || path_.starts_with(prefix.path_.ends_with('/') ? prefix.path_ : prefix.path_ + '/');
}

} // namespace jsonlake::objectstore
