#include "objectstore/crypto.hpp"

#include "error.hpp"

#include <span>

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/sha.h>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

const unsigned char *input(std::string_view bytes) {
    return reinterpret_cast<const unsigned char *>(bytes.data());
}

unsigned char *output(std::string &bytes) {
    return reinterpret_cast<unsigned char *>(bytes.data());
}

void require_success(bool succeeded) {
    if (!succeeded)
        throw Error(sqlstate::internal_error, "unexpected failure in OpenSSL");
}

} // namespace

std::string sha256(std::string_view bytes) {
    std::string digest(SHA256_DIGEST_LENGTH, '\0');
    require_success(SHA256(input(bytes), bytes.size(), output(digest)) != nullptr);
    return digest;
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
    std::string digest(SHA256_DIGEST_LENGTH, '\0');
    require_success(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), input(bytes), bytes.size(),
                         output(digest), nullptr) != nullptr);
    return digest;
}

std::string hex(std::string_view bytes) {
    return fmt::format("{:02x}", fmt::join(std::span(input(bytes), bytes.size()), ""));
}

std::string base64(std::string_view bytes) {
    std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
    text.resize(EVP_EncodeBlock(output(text), input(bytes), static_cast<int>(bytes.size())));
    return text;
}

RsaKey::RsaKey(std::string_view pem, std::string passphrase) : key_(nullptr, EVP_PKEY_free) {
    const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                                         BIO_free);
    require_success(text != nullptr);
    // With a passphrase, even an empty one, OpenSSL does not ask at the terminal.
    key_.reset(PEM_read_bio_PrivateKey(text.get(), nullptr, nullptr, passphrase.data()));

    // The backend's own TLS connection would take what is left in the queue for its errors.
    ERR_clear_error();
    if (!key_ || EVP_PKEY_base_id(key_.get()) != EVP_PKEY_RSA)
        throw Error(sqlstate::invalid_parameter_value, "invalid value for option \"private_key\"",
                    "It is no private RSA key in PEM format, or option \"key_passphrase\" does not open it.",
                    "Give the text of the key file, with its line breaks.");
}

std::string RsaKey::sign(std::string_view bytes) const {
    const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    std::string signature(EVP_PKEY_size(key_.get()), '\0');
    size_t length = signature.size();
    require_success(context && EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key_.get()) == 1 &&
                    EVP_DigestSign(context.get(), output(signature), &length, input(bytes), bytes.size()) == 1);
    signature.resize(length);
    return signature;
}

} // namespace jsonlake::objectstore
