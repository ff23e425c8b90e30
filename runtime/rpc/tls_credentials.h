#ifndef TENSORD_RUNTIME_RPC_TLS_CREDENTIALS_H_
#define TENSORD_RUNTIME_RPC_TLS_CREDENTIALS_H_

#include <memory>

#include "grpcpp/security/credentials.h"
#include "grpcpp/security/server_credentials.h"
#include "tensord/platform/status.h"
#include "tensord/runtime/rpc/tls_options.h"

namespace tensord {

// Each demands a certificate of the other end. New connections use the files as they then are.
struct TlsCredentials {
  std::shared_ptr<grpc::ServerCredentials> incoming;
  std::shared_ptr<grpc::ChannelCredentials> outgoing;
};

// INVALID_ARGUMENT if a file is missing or of the wrong kind, or the certificate has expired or is
// not the key's. The message begins with the field at fault, as in "key: ".
absl::Status CheckTlsFiles(const TlsOptions& options);

// Checks the files first: gRPC would start without them, and then fail every handshake.
absl::StatusOr<TlsCredentials> WatchTlsFiles(const TlsOptions& options);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TLS_CREDENTIALS_H_
