#ifndef TENSORD_RUNTIME_NET_TLS_KEY_H_
#define TENSORD_RUNTIME_NET_TLS_KEY_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "openssl/types.h"
#include "tensord/platform/aead.h"

namespace tensord {

inline constexpr size_t kTlsHeaderBytes = 5;

// Key material, which is wiped when it ends.
struct TlsSecret {
  ~TlsSecret();
  std::string_view view() const { return {reinterpret_cast<const char*>(bytes.data()), size}; }

  std::array<unsigned char, 128> bytes = {};
  size_t size = 0;
};

// What protects the records of one direction after the handshake, by RFC 8446 for TLS 1.3, and by
// RFCs 5246, 5288 and 7905 for 1.2.
class TlsKey {
 public:
  // For what the server sends, or else the client. Only TLS 1.3 has a `traffic_secret`.
  static absl::StatusOr<TlsKey> Create(const SSL* ssl, bool of_server,
                                       const TlsSecret& traffic_secret);

  bool is_tls13() const { return is_tls13_; }
  uint64_t num_records() const { return num_records_; }
  // What a record has before its ciphertext: the header, and perhaps the end of the nonce.
  size_t prefix_bytes() const { return kTlsHeaderBytes + (has_explicit_nonce_ ? 8 : 0); }

  // These begin the next record, which has its header and `size` bytes of ciphertext.
  Aead& BeginSealing(char* record, size_t size);
  Aead& BeginOpening(const char* record, size_t size);
  // After a KeyUpdate.
  absl::Status Update();

 private:
  TlsKey() = default;

  absl::StatusOr<TlsSecret> ExpandLabel(std::string_view label, size_t size) const;
  absl::Status UseTrafficSecret();
  absl::Status UseKeyBlock(const SSL* ssl, bool of_server);
  absl::Status Use(std::string_view key, std::string_view iv);

  bool is_tls13_ = false;
  bool has_explicit_nonce_ = false;
  Aead::Algorithm algorithm_ = {};
  size_t key_bytes_ = 0;
  const char* digest_ = nullptr;
  TlsSecret secret_;

  std::optional<Aead> aead_;
  std::array<char, Aead::kNonceBytes> iv_ = {};
  uint64_t num_records_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_NET_TLS_KEY_H_
