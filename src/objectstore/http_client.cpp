#include "objectstore/http_client.hpp"

#include "objectstore/errors.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <new>
#include <thread>
#include <utility>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds stop_check_interval{20};
constexpr long receive_buffer_bytes = 256L * 1024;
constexpr const char *network_hint = "Check the address, and that the database server can reach it.";

Error curl_misuse(const char *cause) {
    return {sqlstate::internal_error, "unexpected failure in libcurl", fmt::format("{}.", cause)};
}

void check(CURLcode code) {
    if (code != CURLE_OK)
        throw curl_misuse(curl_easy_strerror(code));
}

void check(CURLMcode code) {
    if (code != CURLM_OK)
        throw curl_misuse(curl_multi_strerror(code));
}

// OpenSSL finds a certificate there by a name that ends in ".0".
bool has_folder_of_authorities(CURL *easy) {
    const char *folder = nullptr;
    check(curl_easy_getinfo(easy, CURLINFO_CAPATH, &folder));
    std::error_code ignored;
    return folder != nullptr && std::ranges::any_of(std::filesystem::directory_iterator(folder, ignored),
                                                    [](const auto &file) { return file.path().extension() == ".0"; });
}

CURLM *new_multi_handle() {
    // On first use, so that the postmaster never does it.
    static const CURLcode initialized = curl_global_init(CURL_GLOBAL_DEFAULT);
    check(initialized);
    CURLM *multi = curl_multi_init();
    if (multi == nullptr)
        throw std::bad_alloc();
    return multi;
}

} // namespace

const char *method_name(Method method) {
    constexpr std::array names{"GET", "PUT", "DELETE"};
    return names.at(static_cast<size_t>(method));
}

HttpClient::HttpClient(std::stop_token stop, const TransferLimits &limits, std::string ca_certificate)
    : stop_(std::move(stop)), limits_(limits), ca_certificate_(std::move(ca_certificate)),
      multi_(new_multi_handle(), curl_multi_cleanup) {}

void HttpClient::sleep(std::chrono::milliseconds duration) const {
    for (const auto end = Clock::now() + duration; Clock::now() < end;) {
        throw_if_stopped(stop_);
        std::this_thread::sleep_until(std::min(end, Clock::now() + stop_check_interval));
    }
}

template <class Value>
void HttpTransfer::set(CURLoption option, Value value) {
    check(curl_easy_setopt(easy_.get(), option, value));
}

HttpTransfer::HttpTransfer(HttpClient &client, const HttpRequest &request, std::string failure_message)
    : client_(client), failure_message_(std::move(failure_message)) {
    if (!easy_)
        throw std::bad_alloc();
    for (const auto &[name, value] : request.headers) {
        curl_slist *list = curl_slist_append(headers_.get(), fmt::format("{}: {}", name, value).c_str());
        if (list == nullptr)
            throw std::bad_alloc();
        if (!headers_)
            headers_.reset(list);
    }

    // libcurl's defaults verify TLS and follow no redirect, which could carry a secret to another host.
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_USERAGENT, "jsonlake");
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_PATH_AS_IS, 1L);                            // "a/../b" is a key like any other
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1}); // a paused HTTP/2 stream goes on buffering
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_QUICK_EXIT, 1L); // or else a stop would wait for a pending name lookup
    set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(client_.limits_.connect_timeout.count()));
    set(CURLOPT_BUFFERSIZE, receive_buffer_bytes);
    set(CURLOPT_WRITEFUNCTION, &on_body);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_PRIVATE, this);
    set(CURLOPT_CUSTOMREQUEST, method_name(request.method));
    if (request.method == Method::put) {
        set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
        set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    }
    set_authorities();
    check(curl_multi_add_handle(client_.multi_.get(), easy_.get()));
}

void HttpTransfer::set_authorities() {
    // A bundle is parsed whole for each connection. From a folder, only the issuer is read.
    static const bool needs_no_bundle = has_folder_of_authorities(easy_.get());
    if (needs_no_bundle)
        set(CURLOPT_CAINFO, static_cast<const char *>(nullptr));

    if (std::string &certificate = client_.ca_certificate_; !certificate.empty()) {
        curl_blob blob{certificate.data(), certificate.size(), CURL_BLOB_NOCOPY};
        set(CURLOPT_CAINFO_BLOB, &blob);
    }
}

HttpTransfer::~HttpTransfer() {
    curl_multi_remove_handle(client_.multi_.get(), easy_.get());
}

long HttpTransfer::await_status() {
    await_body();
    if (!has_received_)
        throw_if_failed();
    return status();
}

long HttpTransfer::status() const {
    long code = 0;
    check(curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &code));
    return code;
}

curl_off_t HttpTransfer::sent_bytes() const {
    curl_off_t bytes = 0;
    check(curl_easy_getinfo(easy_.get(), CURLINFO_SIZE_UPLOAD_T, &bytes));
    return bytes;
}

std::string HttpTransfer::header(const char *name) const {
    curl_header *found = nullptr;
    return curl_easy_header(easy_.get(), name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK ? found->value : "";
}

size_t HttpTransfer::read(std::span<char> into) {
    throw_if_stopped(client_.stop_);
    if (!unread_.empty()) {
        const size_t count = unread_.copy(into.data(), into.size());
        unread_.remove_prefix(count);
        return count;
    }

    room_ = into;
    await_body();
    const size_t count = into.size() - std::exchange(room_, {}).size();
    if (count == 0)
        throw_if_failed();
    return count;
}

size_t HttpTransfer::on_body(char *data, size_t size, size_t count, void *transfer) noexcept {
    auto *self = static_cast<HttpTransfer *>(transfer);
    try {
        return self->accept({data, size * count});
    } catch (...) {
        self->callback_failure_ = std::current_exception();
        return CURL_WRITEFUNC_ERROR;
    }
}

// libcurl hands a batch over in pieces. Refusing one makes it copy the rest, so a batch's worth is taken first.
size_t HttpTransfer::accept(std::string_view bytes) {
    if (unread_.size() >= size_t{receive_buffer_bytes}) {
        paused_ = true;
        return CURL_WRITEFUNC_PAUSE;
    }
    const size_t fitting = bytes.copy(room_.data(), room_.size());
    room_ = room_.subspan(fitting);
    overflow_.erase(0, overflow_.size() - unread_.size());
    overflow_.append(bytes.substr(fitting));
    unread_ = overflow_;
    has_received_ = has_received_ || !bytes.empty();
    return bytes.size();
}

// Times stalls itself, because libcurl's low-speed limit would also count the time between reads.
void HttpTransfer::await_body() {
    auto last_progress = Clock::now();
    has_received_ = false;
    if (std::exchange(paused_, false)) {
        if (const CURLcode code = curl_easy_pause(easy_.get(), CURLPAUSE_CONT); code != CURLE_OK && !result_)
            result_ = code;
    }
    for (;;) {
        throw_if_stopped(client_.stop_);
        const curl_off_t sent_before = sent_bytes();
        perform();
        if (has_received_ || result_)
            return;
        if (sent_bytes() > sent_before)
            last_progress = Clock::now();
        if (Clock::now() >= last_progress + client_.limits_.stall_timeout)
            throw TransientError({sqlstate::connection_failure, failure_message_,
                                  fmt::format("No data arrived for {} ms.", client_.limits_.stall_timeout.count()),
                                  network_hint});
        check(curl_multi_poll(client_.multi_.get(), nullptr, 0, stop_check_interval.count(), nullptr));
    }
}

// Moves all of the client's transfers, so any of them may finish here.
void HttpTransfer::perform() {
    int remaining = 0;
    check(curl_multi_perform(client_.multi_.get(), &remaining));
    while (const CURLMsg *message = curl_multi_info_read(client_.multi_.get(), &remaining)) {
        void *finished = nullptr;
        check(curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &finished));
        static_cast<HttpTransfer *>(finished)->result_ = message->data.result;
    }
}

void HttpTransfer::throw_if_failed() const {
    if (callback_failure_)
        std::rethrow_exception(callback_failure_);
    const CURLcode code = result_.value_or(CURLE_OK);
    if (code == CURLE_OK)
        return;

    Error error(sqlstate::connection_failure, failure_message_,
                fmt::format("The transfer failed: {}.", curl_easy_strerror(code)), network_hint);
    switch (code) {
    case CURLE_COULDNT_CONNECT:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_GOT_NOTHING:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_PARTIAL_FILE:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_SSL_CONNECT_ERROR:
        throw TransientError(std::move(error));
    case CURLE_PEER_FAILED_VERIFICATION:
        error.hint = "The certificate must name the host. The database server's system must trust its issuer, or else "
                     "option \"ca_certificate\" of the server must hold it.";
        break;
    case CURLE_SSL_CACERT_BADFILE:
        error.hint = "Option \"ca_certificate\" of the server must hold the text of a certificate in PEM format.";
        break;
    default:
        break;
    }
    throw Error(std::move(error));
}

} // namespace jsonlake::objectstore
