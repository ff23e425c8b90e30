#ifndef TENSORD_RUNTIME_RPC_TESTING_GRPC_SERVICE_TESTING_H_
#define TENSORD_RUNTIME_RPC_TESTING_GRPC_SERVICE_TESTING_H_

#include <functional>
#include <memory>
#include <string>

#include "tensord/runtime/net/listener.h"
#include "tensord/runtime/rpc/http2/server.h"
#include "tensord/runtime/rpc/transport/grpc_service.h"

namespace tensord {

// Serves the methods that a test adds, within its process. Destruction cancels the calls under
// way, and waits until their handlers have ended them.
class ScopedService {
 public:
  // Gets the streams that do not speak HTTP/2.
  using OtherProtocol = std::function<void(std::unique_ptr<Stream>)>;

  // `address` is one from ReserveLoopbackAddress.
  ScopedService(const std::string& address, const std::function<void(GrpcService&)>& add_methods,
                std::shared_ptr<TlsContext> tls = nullptr, OtherProtocol other = nullptr);
  ~ScopedService();

 private:
  GrpcService service_;
  Timer timer_;
  Network network_;
  Http2Server server_{network_};
  std::unique_ptr<Listener> listener_;
};

// Handles a call by waiting until it is cancelled.
void EndWhenCancelled(const CallOptions& options, DoneWith<grpc::ByteBuffer> done);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TESTING_GRPC_SERVICE_TESTING_H_
