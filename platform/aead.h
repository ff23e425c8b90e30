#ifndef TENSORD_PLATFORM_AEAD_H_
#define TENSORD_PLATFORM_AEAD_H_

#include <cstddef>
#include <memory>
#include <string_view>

#include "tensord/platform/status.h"

struct gcry_cipher_handle;

namespace tensord {

// Authenticated encryption of messages that come in pieces of any size. It is libgcrypt's, whose
// AES-GCM uses the vector AES instructions with AVX2 too, where OpenSSL's needs AVX-512.
class Aead {
 public:
  enum class Algorithm { kAesGcm, kChaCha20Poly1305 };
  static constexpr size_t kNonceBytes = 12;
  static constexpr size_t kTagBytes = 16;

  static absl::StatusOr<Aead> Create(Algorithm algorithm, std::string_view key);

  // No nonce may serve two messages.
  void Begin(const char* nonce, std::string_view associated_data);
  // `to` is `from`, or does not overlap it.
  void Encrypt(const char* from, size_t size, char* to);
  void Decrypt(const char* from, size_t size, char* to);
  // These end a message, whose bytes may be used only if they give true. A failure lasts.
  [[nodiscard]] bool WriteTag(char* tag);
  [[nodiscard]] bool CheckTag(const char* tag);

 private:
  explicit Aead(gcry_cipher_handle* handle);

  std::unique_ptr<gcry_cipher_handle, void (*)(gcry_cipher_handle*)> handle_;
  unsigned errors_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_PLATFORM_AEAD_H_
