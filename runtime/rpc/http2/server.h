#ifndef TENSORD_RUNTIME_RPC_HTTP2_SERVER_H_
#define TENSORD_RUNTIME_RPC_HTTP2_SERVER_H_

#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensord/runtime/rpc/http2/server_call.h"

namespace tensord {

// Serves gRPC on the connections that it is given. A caller that ignores the heartbeats during a
// call loses its calls and its connection. An eager one keeps the connection, whose loss it would
// take for this task's. Thread-safe.
class Http2Server {
 public:
  // `network` must outlive this.
  explicit Http2Server(Network& network) : network_(network) {}
  ~Http2Server() { Shutdown(); }

  // `handler` runs on the poller's threads. A `stranger` is held to small limits until one of its
  // calls is told to AdmitCaller.
  void Accept(std::unique_ptr<Stream> stream, Http2ServerCall::Handler handler,
              Strangers::Place stranger = nullptr);

  // Calls ReferToSuccessor for each connection that has sent its answers. Returns whether that is
  // all of them.
  bool ReferCallersToSuccessor();
  bool has_connections() { return !Connections().empty(); }

  // Hangs up on everyone after a GOAWAY, and waits until the handlers have let go of their calls.
  void Shutdown();

 private:
  class ServerConnection;

  std::vector<std::shared_ptr<Http2Connection>> Connections();

  Network& network_;
  const Cancellation shutdown_;
  InFlight work_;
  Mutex mu_;
  absl::flat_hash_map<const void*, std::weak_ptr<Http2Connection>> connections_
      ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_HTTP2_SERVER_H_
