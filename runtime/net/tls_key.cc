#include "tensord/runtime/net/tls_key.h"

#include <endian.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "openssl/core_names.h"
#include "openssl/kdf.h"
#include "openssl/ssl.h"

namespace tensord {
namespace {

constexpr size_t kSaltBytes = 4;

OSSL_PARAM Bytes(const char* name, std::string_view bytes) {
  return OSSL_PARAM_construct_octet_string(name, const_cast<char*>(bytes.data()), bytes.size());
}

absl::StatusOr<TlsSecret> Derive(const char* function, const char* digest, size_t size,
                                 std::vector<OSSL_PARAM> inputs) {
  inputs.push_back(
      OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, const_cast<char*>(digest), 0));
  inputs.push_back(OSSL_PARAM_construct_end());
  const std::shared_ptr<EVP_KDF> kdf(EVP_KDF_fetch(nullptr, function, nullptr), EVP_KDF_free);
  const std::shared_ptr<EVP_KDF_CTX> context(EVP_KDF_CTX_new(kdf.get()), EVP_KDF_CTX_free);
  TlsSecret derived;
  derived.size = size;
  if (EVP_KDF_derive(context.get(), derived.bytes.data(), size, inputs.data()) != 1) {
    return Unavailable("TLS failed: OpenSSL's ", function, " gives no key");
  }
  return derived;
}

void StoreBigEndian(uint64_t number, char* to) {
  number = htobe64(number);
  std::memcpy(to, &number, sizeof number);
}

}  // namespace

TlsSecret::~TlsSecret() { OPENSSL_cleanse(bytes.data(), bytes.size()); }

absl::StatusOr<TlsKey> TlsKey::Create(const SSL* ssl, bool of_server,
                                      const TlsSecret& traffic_secret) {
  const SSL_CIPHER* const suite = SSL_get_current_cipher(ssl);
  const int cipher = SSL_CIPHER_get_cipher_nid(suite);
  const bool is_gcm = cipher == NID_aes_128_gcm || cipher == NID_aes_256_gcm;
  TlsKey key;
  key.is_tls13_ = SSL_version(ssl) == TLS1_3_VERSION;
  if ((!is_gcm && cipher != NID_chacha20_poly1305) || key.is_tls13_ != (traffic_secret.size > 0)) {
    return Unavailable("TLS failed: there is no key for ", SSL_CIPHER_get_name(suite));
  }
  key.has_explicit_nonce_ = is_gcm && !key.is_tls13_;
  key.algorithm_ = is_gcm ? Aead::Algorithm::kAesGcm : Aead::Algorithm::kChaCha20Poly1305;
  key.key_bytes_ = SSL_CIPHER_get_bits(suite, nullptr) / 8;
  key.digest_ = OBJ_nid2sn(EVP_MD_get_type(SSL_CIPHER_get_handshake_digest(suite)));
  key.secret_ = traffic_secret;
  RETURN_IF_ERROR(key.is_tls13_ ? key.UseTrafficSecret() : key.UseKeyBlock(ssl, of_server));
  return key;
}

absl::StatusOr<TlsSecret> TlsKey::ExpandLabel(std::string_view label, size_t size) const {
  int mode = EVP_KDF_HKDF_MODE_EXPAND_ONLY;
  return Derive(OSSL_KDF_NAME_TLS1_3_KDF, digest_, size,
                {OSSL_PARAM_construct_int(OSSL_KDF_PARAM_MODE, &mode),
                 Bytes(OSSL_KDF_PARAM_KEY, secret_.view()), Bytes(OSSL_KDF_PARAM_PREFIX, "tls13 "),
                 Bytes(OSSL_KDF_PARAM_LABEL, label)});
}

absl::Status TlsKey::Update() {
  ASSIGN_OR_RETURN(secret_, ExpandLabel("traffic upd", secret_.size));
  return UseTrafficSecret();
}

absl::Status TlsKey::UseTrafficSecret() {
  ASSIGN_OR_RETURN(const TlsSecret key, ExpandLabel("key", key_bytes_));
  ASSIGN_OR_RETURN(const TlsSecret iv, ExpandLabel("iv", iv_.size()));
  RETURN_IF_ERROR(Use(key.view(), iv.view()));
  num_records_ = 0;
  return absl::OkStatus();
}

// The block has the client's key, the server's, and then their IVs.
absl::Status TlsKey::UseKeyBlock(const SSL* ssl, bool of_server) {
  TlsSecret master;
  master.size =
      SSL_SESSION_get_master_key(SSL_get_session(ssl), master.bytes.data(), master.bytes.size());
  TlsSecret randoms;
  randoms.size = SSL_get_server_random(ssl, randoms.bytes.data(), SSL3_RANDOM_SIZE);
  randoms.size += SSL_get_client_random(ssl, &randoms.bytes[randoms.size], SSL3_RANDOM_SIZE);
  const size_t iv_bytes = has_explicit_nonce_ ? kSaltBytes : iv_.size();
  ASSIGN_OR_RETURN(const TlsSecret block,
                   Derive(OSSL_KDF_NAME_TLS1_PRF, digest_, 2 * (key_bytes_ + iv_bytes),
                          {Bytes(OSSL_KDF_PARAM_SECRET, master.view()),
                           Bytes(OSSL_KDF_PARAM_SEED, "key expansion"),
                           Bytes(OSSL_KDF_PARAM_SEED, randoms.view())}));
  num_records_ = 1;  // The handshake's Finished.
  return Use(block.view().substr(of_server ? key_bytes_ : 0, key_bytes_),
             block.view().substr(2 * key_bytes_ + (of_server ? iv_bytes : 0), iv_bytes));
}

absl::Status TlsKey::Use(std::string_view key, std::string_view iv) {
  ASSIGN_OR_RETURN(aead_, Aead::Create(algorithm_, key));
  std::copy(iv.begin(), iv.end(), iv_.begin());
  return absl::OkStatus();
}

Aead& TlsKey::BeginSealing(char* record, size_t size) {
  if (has_explicit_nonce_) StoreBigEndian(num_records_, record + kTlsHeaderBytes);
  return BeginOpening(record, size);
}

Aead& TlsKey::BeginOpening(const char* record, size_t size) {
  // TLS 1.2 authenticates the record's number, its type and version, and the size of its text.
  char numbered[] = {0,
                     0,
                     0,
                     0,
                     0,
                     0,
                     0,
                     0,
                     record[0],
                     record[1],
                     record[2],
                     static_cast<char>(size >> 8),
                     static_cast<char>(size)};
  StoreBigEndian(num_records_++, numbered);
  const char* const varying = has_explicit_nonce_ ? record + kTlsHeaderBytes : numbered;
  std::array<char, Aead::kNonceBytes> nonce = iv_;
  for (size_t i = kSaltBytes; i < nonce.size(); ++i) nonce[i] ^= varying[i - kSaltBytes];
  aead_->Begin(nonce.data(), is_tls13_ ? std::string_view(record, kTlsHeaderBytes)
                                       : std::string_view(numbered, sizeof numbered));
  return *aead_;
}

}  // namespace tensord
