#ifndef TENSORD_RUNTIME_RPC_CONNECTION_ROUTER_H_
#define TENSORD_RUNTIME_RPC_CONNECTION_ROUTER_H_

#include <memory>

#include "grpcpp/passive_listener.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server_builder.h"
#include "tensord/platform/socket.h"
#include "tensord/runtime/link/socket_links.h"

namespace tensord {

// Decides which of a task's connections are served, and by what. It must exist before its
// builder's server does, and be destroyed once that has shut down.
class ConnectionRouter {
 public:
  // An unsecured task takes plain gRPC and links from anyone.
  ConnectionRouter(grpc::ServerBuilder& builder, SocketLinks& links);
  // A secured task takes TLS and, unless `tls_only`, plain gRPC from its own host.
  ConnectionRouter(grpc::ServerBuilder& builder, std::shared_ptr<grpc::ServerCredentials> tls,
                   bool tls_only);

  // Closes a connection that is not to be served, and logs why.
  void Route(Socket connection, char first_byte) const;

 private:
  // Each is null where its kind of connection is refused.
  SocketLinks* const links_ = nullptr;
  std::unique_ptr<grpc::experimental::PassiveListener> plain_;
  std::unique_ptr<grpc::experimental::PassiveListener> tls_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_CONNECTION_ROUTER_H_
