#ifndef TENSORD_RUNTIME_NET_TLS_CONTEXT_H_
#define TENSORD_RUNTIME_NET_TLS_CONTEXT_H_

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "openssl/types.h"
#include "tensord/platform/mutex.h"
#include "tensord/runtime/net/stream.h"

namespace tensord {

// The three PEM files of mutual TLS: their paths, or their contents.
struct TlsFiles {
  std::string cert;
  std::string key;
  std::string ca;
};

// One end's identity, and the authorities that it trusts. Either end of a stream demands a
// certificate of the other. Thread-safe.
class TlsContext {
 public:
  // RFC 8446 allows about three times as many under one AES-GCM key, which a ps reaches in minutes.
  static constexpr uint64_t kRecordsPerKey = uint64_t{1} << 23;

  // INVALID_ARGUMENT if a file is missing or of the wrong kind, or the certificate has expired or
  // is not the key's. The message begins with the field at fault, as in "key: ".
  static absl::StatusOr<std::shared_ptr<TlsContext>> Create(
      TlsFiles paths, uint64_t records_per_key = kRecordsPerKey);

  // Reads the files again, for the streams that are made from now on. If Create would refuse them,
  // it logs why and keeps what it has.
  void Reload();
  TlsFiles contents() const;

  absl::StatusOr<std::unique_ptr<Stream>> Accept(Socket socket) const;
  // The peer's certificate must be for the host of `address`.
  absl::StatusOr<std::unique_ptr<Stream>> Connect(Socket socket, std::string_view address) const;

 private:
  TlsContext(TlsFiles paths, uint64_t records_per_key)
      : paths_(std::move(paths)), records_per_key_(records_per_key) {}

  // Returns whether the files have changed.
  absl::StatusOr<bool> Load();
  absl::StatusOr<SSL*> NewSsl() const;

  const TlsFiles paths_;
  const uint64_t records_per_key_;
  mutable Mutex mu_;
  TlsFiles contents_ ABSL_GUARDED_BY(mu_);
  std::shared_ptr<SSL_CTX> context_ ABSL_GUARDED_BY(mu_);
  absl::Status last_failure_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_NET_TLS_CONTEXT_H_
