#ifndef TENSORD_RUNTIME_RPC_TESTING_GRPC_SERVICE_TESTING_H_
#define TENSORD_RUNTIME_RPC_TESTING_GRPC_SERVICE_TESTING_H_

#include <functional>
#include <memory>
#include <string>

#include "grpcpp/server.h"
#include "tensord/runtime/rpc/http2/server.h"
#include "tensord/runtime/rpc/transport/grpc_service.h"
#include "tensord/runtime/rpc/transport/listener.h"

namespace tensord {

// What carries calls: gRPC's own library, or Http2Server and Http2Client.
enum class Transport { kGrpc, kHttp2 };

// Serves the methods that a test adds, within its process. Destruction cancels the calls under
// way, and waits until their handlers have ended them.
class ScopedService {
 public:
  // `address` is one from ReserveLoopbackAddress.
  ScopedService(const std::string& address, const std::function<void(GrpcService&)>& add_methods,
                Transport transport = Transport::kGrpc);
  ~ScopedService();

 private:
  GrpcService service_;
  std::unique_ptr<grpc::Server> server_;
  Poller poller_;
  Timer timer_;
  std::unique_ptr<Http2Server> plain_text_;
  std::unique_ptr<Listener> listener_;
};

// Handles a call by waiting until it is cancelled.
void EndWhenCancelled(const CallOptions& options, DoneWith<grpc::ByteBuffer> done);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TESTING_GRPC_SERVICE_TESTING_H_
