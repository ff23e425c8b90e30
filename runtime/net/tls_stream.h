#ifndef TENSORD_RUNTIME_NET_TLS_STREAM_H_
#define TENSORD_RUNTIME_NET_TLS_STREAM_H_

#include <cstdint>
#include <string>

#include "openssl/types.h"
#include "tensord/platform/mutex.h"
#include "tensord/runtime/net/stream.h"

namespace tensord {

// A Stream under TLS. OpenSSL allows one call at a time on a connection, so sending and receiving
// take turns, a few records at a time.
class TlsStream final : public Stream {
 public:
  // Takes `ssl`, which knows its role and has yet to shake hands. The key for sending is replaced
  // after each `records_per_key`.
  TlsStream(Socket socket, SSL* ssl, uint64_t records_per_key);
  ~TlsStream() override;

  absl::StatusOr<bool> Handshake() override;
  absl::StatusOr<size_t> Send(absl::Span<const iovec> parts) override;
  bool has_unsent_bytes() const override { return num_sent_ < sending_.size(); }
  absl::StatusOr<size_t> Receive(absl::Span<const iovec> parts) override;
  absl::StatusOr<char> Peek() override;

 private:
  struct Bio;

  // Encrypts the first few records' worth of `parts`, and returns how much that was.
  absl::StatusOr<size_t> Encrypt(absl::Span<const iovec> parts) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  absl::Status EncryptRecord(const char* bytes, size_t size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // Returns whether all of `sending_` has left.
  absl::StatusOr<bool> SendEncrypted();
  // For a call of OpenSSL that did not succeed. OK if it only needs more bytes.
  absl::Status CheckFailure(int result) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const uint64_t records_per_key_;

  Mutex mu_;
  SSL* const ssl_ ABSL_PT_GUARDED_BY(mu_);
  std::string encrypted_ ABSL_GUARDED_BY(mu_);
  bool has_shaken_hands_ ABSL_GUARDED_BY(mu_) = false;
  uint64_t num_records_ ABSL_GUARDED_BY(mu_) = 0;
  absl::Status failure_ ABSL_GUARDED_BY(mu_);
  // Whether this call has emptied the socket, so that asking it again would be a waste.
  bool is_drained_ ABSL_GUARDED_BY(mu_) = false;

  // The sender's.
  std::string sending_;
  size_t num_sent_ = 0;
};

// OpenSSL's reason for this thread's last failure. It clears the thread's queue of errors.
std::string TakeOpenSslError();

}  // namespace tensord

#endif  // TENSORD_RUNTIME_NET_TLS_STREAM_H_
