#ifndef TENSORD_RUNTIME_NET_TLS_STREAM_H_
#define TENSORD_RUNTIME_NET_TLS_STREAM_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "openssl/types.h"
#include "tensord/runtime/net/stream.h"
#include "tensord/runtime/net/tls_records.h"

namespace tensord {

// A Stream under TLS. OpenSSL shakes hands and gives the keys. From then on the two directions
// share no lock.
class TlsStream final : public Stream {
 public:
  // Every context whose connections become streams needs this.
  static void KeepSecretsOf(SSL_CTX* context);

  // Takes `ssl`, which knows its role and has yet to shake hands. The key for sending is replaced
  // after each `records_per_key`.
  TlsStream(Socket socket, SSL* ssl, uint64_t records_per_key);

  absl::StatusOr<bool> Handshake() override;
  absl::StatusOr<size_t> Send(absl::Span<const iovec> parts) override;
  bool has_unsent_bytes() const override { return !unsent_.empty(); }
  absl::StatusOr<size_t> Receive(absl::Span<const iovec> parts) override;
  absl::StatusOr<char> Peek() override;

 private:
  // Gives OpenSSL what has come, and returns whether it has finished.
  absl::StatusOr<bool> AdvanceHandshake();
  absl::Status BeginRecords();
  // Returns whether all of `unsent_` has left.
  absl::StatusOr<bool> SendUnsent();
  // As the reader's Read. It asks the socket for more until `is_drained`, which it sets.
  absl::StatusOr<size_t> Fill(absl::Span<char> to, bool& is_drained);

  const uint64_t records_per_key_;

  // These last until the handshake has ended.
  std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
  std::string flight_;
  TlsSecret client_secret_;
  TlsSecret server_secret_;

  std::optional<TlsRecordWriter> writer_;
  std::string_view unsent_;  // Of `flight_`, or of the writer's records.
  std::optional<TlsRecordReader> reader_;
  absl::Status socket_failure_;  // The receiver's.
  std::atomic<bool> must_update_key_ = false;
};

// OpenSSL's reason for this thread's last failure. It clears the thread's queue of errors.
std::string TakeOpenSslError();

}  // namespace tensord

#endif  // TENSORD_RUNTIME_NET_TLS_STREAM_H_
