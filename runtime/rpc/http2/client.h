#ifndef TENSORD_RUNTIME_RPC_HTTP2_CLIENT_H_
#define TENSORD_RUNTIME_RPC_HTTP2_CLIENT_H_

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "tensord/platform/timer.h"
#include "tensord/runtime/core/call_options.h"
#include "tensord/runtime/rpc/coding/grpc_coding.h"
#include "tensord/runtime/rpc/http2/connection.h"

namespace tensord {

// Makes unary gRPC calls on one plain-text connection. Thread-safe.
class Http2Client final : public Http2Connection {
 public:
  // `socket` is connected to `address`. `poller` and `timer` must last until `closing` is
  // cancelled, which fails the calls with its reason.
  static absl::StatusOr<std::shared_ptr<Http2Client>> Open(Poller& poller, Timer& timer,
                                                           Socket socket, std::string address,
                                                           const Cancellation& closing);

  // False if the connection takes no more calls. Nothing is sent then, and `done` is left alone.
  bool Call(std::string_view method, const CallOptions& options, const grpc::ByteBuffer& request,
            RawDone& done);

 private:
  class UnaryCall;

  Http2Client(Poller& poller, Timer& timer, Socket socket, std::string address)
      : Http2Connection(Role::kClient, poller, std::move(socket)),
        timer_(timer),
        address_(std::move(address)) {}

  Timer& timer_;
  const std::string address_;
  Cancellation::Subscription on_closing_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_HTTP2_CLIENT_H_
