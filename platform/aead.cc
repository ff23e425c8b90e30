#include "tensord/platform/aead.h"

#include "gcrypt.h"

namespace tensord {
namespace {

// libgcrypt works in place if it is given no input.
gcry_error_t Apply(decltype(gcry_cipher_encrypt) function, gcry_cipher_hd_t handle,
                   const char* from, size_t size, char* to) {
  if (size == 0) return 0;
  return from == to ? function(handle, to, size, nullptr, 0)
                    : function(handle, to, size, from, size);
}

}  // namespace

Aead::Aead(gcry_cipher_handle* handle) : handle_(handle, gcry_cipher_close) {}

absl::StatusOr<Aead> Aead::Create(Algorithm algorithm, std::string_view key) {
  [[maybe_unused]] static const char* const initialized = gcry_check_version(nullptr);
  const int aes = key.size() == 32 ? GCRY_CIPHER_AES256 : GCRY_CIPHER_AES128;
  gcry_cipher_hd_t handle = nullptr;
  gcry_error_t error =
      algorithm == Algorithm::kAesGcm
          ? gcry_cipher_open(&handle, aes, GCRY_CIPHER_MODE_GCM, 0)
          : gcry_cipher_open(&handle, GCRY_CIPHER_CHACHA20, GCRY_CIPHER_MODE_POLY1305, 0);
  Aead made(handle);
  if (error == 0) error = gcry_cipher_setkey(handle, key.data(), key.size());
  if (error != 0) return Unavailable("The cipher cannot be set up: ", gcry_strerror(error));
  return made;
}

void Aead::Begin(const char* nonce, std::string_view associated_data) {
  errors_ |= gcry_cipher_setiv(handle_.get(), nonce, kNonceBytes);
  errors_ |=
      gcry_cipher_authenticate(handle_.get(), associated_data.data(), associated_data.size());
}

void Aead::Encrypt(const char* from, size_t size, char* to) {
  errors_ |= Apply(gcry_cipher_encrypt, handle_.get(), from, size, to);
}

void Aead::Decrypt(const char* from, size_t size, char* to) {
  errors_ |= Apply(gcry_cipher_decrypt, handle_.get(), from, size, to);
}

bool Aead::WriteTag(char* tag) {
  return (errors_ |= gcry_cipher_gettag(handle_.get(), tag, kTagBytes)) == 0;
}

bool Aead::CheckTag(const char* tag) {
  return (errors_ |= gcry_cipher_checktag(handle_.get(), tag, kTagBytes)) == 0;
}

}  // namespace tensord
