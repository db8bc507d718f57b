#include "objectstore/secrets.hpp"

#include "objectstore/crypto.hpp"
#include "objectstore/text.hpp"

#include <algorithm>
#include <initializer_list>
#include <vector>

#include <fmt/format.h>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

constexpr std::string_view mask = "***";
constexpr auto none = std::string_view::npos;

std::vector<std::string_view> parameters_of(std::string_view query) {
    std::vector<std::string_view> parameters;
    for (size_t start = 0, end = 0; start <= query.size(); start = end + 1) {
        end = std::min(query.find('&', start), query.size());
        parameters.push_back(query.substr(start, end - start));
    }
    return parameters;
}

std::string name_of(std::string_view parameter) {
    return ascii_lower(parameter.substr(0, parameter.find('=')));
}

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, name) != names.end();
}

bool is_signature(std::string_view name) {
    return name == "sig" || name == "signature";
}

// Strict, because leaving out a parameter that chooses the content would give two files one name.
bool only_grants_access(std::string_view name, bool url_is_signed) {
    if (is_signature(name) || name.starts_with("x-amz-") || name.starts_with("x-goog-") ||
        is_one_of(name, {"token", "access_token", "api_key", "apikey"}))
        return true;
    // The companions of a signature at Amazon, Google and Azure.
    return url_is_signed && is_one_of(name, {"awsaccesskeyid",
                                             "expires",
                                             "googleaccessid",
                                             "key-pair-id",
                                             "keyname",
                                             "policy",
                                             "saoid",
                                             "scid",
                                             "sdd",
                                             "se",
                                             "ses",
                                             "si",
                                             "sip",
                                             "ske",
                                             "skoid",
                                             "sks",
                                             "skt",
                                             "sktid",
                                             "skv",
                                             "sp",
                                             "spr",
                                             "sr",
                                             "srt",
                                             "ss",
                                             "st",
                                             "suoid",
                                             "sv"});
}

// Loose, because masking too much loses nothing.
bool may_be_secret(std::string_view name) {
    return std::ranges::any_of(std::initializer_list<std::string_view>{"sig", "token", "key", "secret", "pass", "pwd",
                                                                       "auth", "cred", "jwt", "hmac"},
                               [&](std::string_view part) { return name.find(part) != none; });
}

size_t end_of_user(std::string_view url) {
    const std::string_view authority = url.substr(0, url.find_first_of("/?"));
    if (const size_t end = authority.rfind('@'); end != none)
        return end;
    // What follows a colon and is no port starts a password with a slash in it, as Amazon's keys have.
    const size_t colon = authority.rfind(':');
    return colon != none && !authority.ends_with(']') && !parse_unsigned(authority.substr(colon + 1)) ? url.find('@')
                                                                                                      : none;
}

// `url` is what follows "://".
std::string redact_url(std::string_view url) {
    std::string redacted;
    if (const size_t user_end = end_of_user(url); user_end != none) {
        redacted += mask;
        url.remove_prefix(user_end);
    }
    if (const size_t path = url.find('/'); path != none && url.substr(path).starts_with("/p/")) {
        if (const size_t token_end = url.find("/n/", path + 3); token_end != none) {
            redacted.append(url.substr(0, path + 3)).append(mask);
            url.remove_prefix(token_end);
        }
    }
    return redacted.append(url);
}

// Also as HTML and some writers of JSON escape the ampersand. A key such as "day=1/key=2" has no parameters.
bool precedes_parameter(std::string_view text) {
    return text.starts_with('?') || text.starts_with('&') || text.starts_with(';') || text.starts_with("\\u0026");
}

size_t quotes_at(std::string_view text, size_t position) {
    return std::min(text.find_first_not_of('\'', position), text.size()) - position;
}

// Of the string constant that starts `text`, or 0. One that is not closed runs to the end.
size_t constant_length(std::string_view text) {
    if (text.starts_with('$')) {
        const std::string_view tag = text.substr(0, text.find('$', 1) + 1);
        if (!is_word(tag, "$_"))
            return 0;
        const size_t closing = text.find(tag, tag.size());
        return closing == none ? text.size() : closing + tag.size();
    }

    const bool has_escapes = text.starts_with("E'") || text.starts_with("e'");
    size_t position = has_escapes ? 1 : 0;
    const size_t opening = quotes_at(text, position);
    if (opening == 0)
        return 0;
    // Within another constant the quotes are doubled, and a quote within the constant is doubled once more.
    const size_t width = opening % 4 == 2 ? 2 : 1;
    for (position += width; position < text.size();) {
        const size_t quotes = quotes_at(text, position);
        if (quotes % (2 * width) != 0)
            return position + quotes;
        position += has_escapes && text[position] == '\\' ? 1 + width : std::max<size_t>(quotes, 1);
    }
    return text.size();
}

} // namespace

bool is_request_token(std::string_view token) {
    return is_word(token, "-_=+");
}

std::string digest_of_query(std::string_view query) {
    constexpr size_t digits = 16;
    std::vector<std::string_view> parameters = parameters_of(query);
    const bool is_signed = std::ranges::any_of(parameters, is_signature, name_of);
    std::erase_if(parameters, [&](std::string_view parameter) {
        return parameter.empty() || only_grants_access(name_of(parameter), is_signed);
    });
    return parameters.empty() ? "" : hex(sha256(fmt::format("{}", fmt::join(parameters, "&")))).substr(0, digits);
}

std::string redact_parameters(std::string_view text) {
    std::string redacted;
    size_t done = 0;
    for (size_t equals = text.find('='); equals != none; equals = text.find('=', std::max(equals + 1, done))) {
        size_t name = equals;
        while (name > 0 && is_word(text.substr(name - 1, 1), "-_"))
            --name;
        if (name == 0 || !precedes_parameter(text.substr(name - 1)) ||
            !may_be_secret(ascii_lower(text.substr(name, equals - name))))
            continue;
        const size_t value = equals + 1;
        redacted.append(text.substr(done, value - done));
        done = std::min(text.find_first_of("& \t\r\n'\"", value), text.size());
        redacted.append(done > value ? mask : "");
    }
    return redacted.append(text.substr(done));
}

std::string redact_web_queries(std::string_view text) {
    std::string redacted;
    for (size_t start = text.find("://"); start != none; start = text.find("://")) {
        const std::string scheme =
            ascii_lower(text.substr(start - std::min<size_t>(start, 5), std::min<size_t>(start, 5)));
        const size_t end = std::min(text.find_first_of(" \t\r\n'\"", start), text.size());
        const size_t query =
            scheme == "https" || scheme.ends_with("http") ? text.substr(0, end).find('?', start) : none;
        redacted.append(text.substr(0, query == none ? end : query + 1)).append(query == none ? "" : mask);
        text.remove_prefix(end);
    }
    return redacted.append(text);
}

std::string redact_urls(std::string_view text) {
    constexpr std::string_view separator = "://";
    std::string redacted;
    for (size_t start = text.find(separator); start != none; start = text.find(separator)) {
        start += separator.size();
        const size_t end = std::min(text.find_first_of(" \t\r\n'\"", start), text.size());
        redacted.append(text.substr(0, start)).append(redact_url(text.substr(start, end - start)));
        text.remove_prefix(end);
    }
    // Everywhere, since a space in a file's name, or a concatenation, parts a query from the start of its URL.
    return redact_parameters(redacted.append(text));
}

std::string redact_user_mappings(std::string_view text) {
    constexpr std::string_view command = "user mapping";
    constexpr std::string_view clause = "options";
    const std::string lower = ascii_lower(text);
    std::string redacted;
    size_t done = 0;
    for (size_t at = lower.find(command); (at = lower.find(clause, at)) != none; at = lower.find(command, at)) {
        at = text.find_first_not_of(" \t\r\n", at + clause.size());
        if (at == none || text[at] != '(')
            continue;
        while (at < text.size() && text[at] != ')') {
            const size_t length = constant_length(text.substr(at));
            if (length > 0) {
                redacted.append(text.substr(done, at - done)).append(mask);
                done = at + length;
            }
            at += std::max<size_t>(length, 1);
        }
    }
    return redacted.append(text.substr(done));
}

std::string redact_option(std::string_view text, std::string_view option) {
    const std::string lower = ascii_lower(text);
    std::string redacted;
    size_t done = 0;
    for (size_t name = lower.find(option); name != none; name = lower.find(option, done)) {
        const size_t value = std::min(text.find_first_not_of("\" \t\r\n", name + option.size()), text.size());
        // A quote that touches the name is more likely to close a constant than to open one.
        const size_t length = value > name + option.size() ? constant_length(text.substr(value)) : 0;
        redacted.append(text.substr(done, value - done)).append(length > 0 ? mask : "");
        done = value + length;
    }
    return redacted.append(text.substr(done));
}

} // namespace jsonlake::objectstore
