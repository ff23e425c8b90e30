#ifndef TENSORD_RUNTIME_RPC_TRANSPORT_CONNECTION_ROUTER_H_
#define TENSORD_RUNTIME_RPC_TRANSPORT_CONNECTION_ROUTER_H_

#include "grpcpp/passive_listener.h"
#include "tensord/platform/socket.h"
#include "tensord/runtime/link/socket_links.h"
#include "tensord/runtime/rpc/admission/admission.h"
#include "tensord/runtime/rpc/http2/server.h"

namespace tensord {

// Decides which of a task's connections are served, and by what.
class ConnectionRouter {
 public:
  // An unsecured task takes plain gRPC and links from those whom `admission` admits.
  ConnectionRouter(Admission& admission, Http2Server& plain, SocketLinks& links)
      : admission_(admission), links_(&links), plain_(&plain) {}
  // A secured task takes TLS and, unless `plain` is null, plain gRPC from the users of its own host
  // whom `admission` admits.
  ConnectionRouter(Admission& admission, Http2Server* plain,
                   grpc::experimental::PassiveListener& tls)
      : admission_(admission), plain_(plain), tls_(&tls) {}

  // Closes a connection that is not to be served, and logs why.
  void Route(Socket connection, char first_byte) const;

 private:
  void RouteLink(Socket connection, const Caller& caller) const;

  Admission& admission_;
  // Each is null where its kind of connection is refused.
  SocketLinks* const links_ = nullptr;
  Http2Server* const plain_;
  grpc::experimental::PassiveListener* const tls_ = nullptr;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TRANSPORT_CONNECTION_ROUTER_H_
