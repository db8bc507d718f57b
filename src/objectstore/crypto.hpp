// What signing requests needs of OpenSSL. Digests and signatures are raw bytes.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <openssl/ossl_typ.h>

namespace jsonlake::objectstore {

std::string sha256(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);

std::string hex(std::string_view bytes);
std::string base64(std::string_view bytes);

class RsaKey {
public:
    // Throws unless `pem` holds a private RSA key that `passphrase` opens.
    RsaKey(std::string_view pem, std::string passphrase);

    // PKCS #1 version 1.5 over SHA-256.
    std::string sign(std::string_view bytes) const;

private:
    std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY *)> key_;
};

} // namespace jsonlake::objectstore
