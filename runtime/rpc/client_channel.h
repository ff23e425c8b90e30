#ifndef TENSORD_RUNTIME_RPC_CLIENT_CHANNEL_H_
#define TENSORD_RUNTIME_RPC_CLIENT_CHANNEL_H_

#include <memory>
#include <string>
#include <utility>

#include "grpcpp/channel.h"
#include "tensord/platform/name_lookup.h"
#include "tensord/runtime/core/call_options.h"
#include "tensord/runtime/net/async_wait.h"
#include "tensord/runtime/net/tls_context.h"
#include "tensord/runtime/rpc/coding/grpc_coding.h"

namespace tensord {

// Blocking calls to one address through gRPC's library, for a program that need not be a task.
// Each new connection looks the name up as the system does, which the library would not, and reads
// the TLS files again. Thread-safe.
class ClientChannel {
 public:
  // Without `tls`, connections are in plain text.
  explicit ClientChannel(std::string address, std::shared_ptr<TlsContext> tls = nullptr)
      : address_(std::move(address)), tls_(std::move(tls)) {}

  // Cancelling it ends the calls under way, and all later ones.
  const Cancellation& abandoned() const { return abandoned_; }

  // As GrpcChannel's.
  absl::StatusOr<grpc::ByteBuffer> CallRaw(const std::string& method, const CallOptions& options,
                                           const google::protobuf::MessageLite& request) const;

  template <typename Response>
  absl::StatusOr<Response> Call(const std::string& method, const CallOptions& options,
                                const google::protobuf::MessageLite& request) const {
    ASSIGN_OR_RETURN(const grpc::ByteBuffer bytes, CallRaw(method, options, request));
    Response response;
    RETURN_IF_ERROR(Parse(bytes, response));
    return response;
  }

 private:
  using Channel = std::shared_ptr<grpc::Channel>;
  struct Limits;

  // Null unless it is connected.
  Channel ReadyChannel() const;
  // Unless the call waits for its task, the channel may be one that has failed to connect.
  absl::StatusOr<Channel> Connect(const Limits& limits, bool waits_for_task) const;
  absl::StatusOr<Channel> TryToConnect(const Limits& limits) const;
  absl::StatusOr<NumericAddresses> LookUp(const Limits& limits) const;

  const std::string address_;
  const std::shared_ptr<TlsContext> tls_;
  const Cancellation abandoned_;
  mutable Mutex mu_;
  mutable Channel channel_ ABSL_GUARDED_BY(mu_);
  mutable NumericAddresses last_addresses_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_CLIENT_CHANNEL_H_
