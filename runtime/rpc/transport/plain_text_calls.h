#ifndef TENSORD_RUNTIME_RPC_TRANSPORT_PLAIN_TEXT_CALLS_H_
#define TENSORD_RUNTIME_RPC_TRANSPORT_PLAIN_TEXT_CALLS_H_

#include <memory>

#include "grpcpp/server.h"
#include "tensord/runtime/rpc/http2/server_call.h"
#include "tensord/runtime/rpc/transport/grpc_service.h"

namespace tensord {

// Serves the unary methods and dialogues of `service`. Any other call, as for health or reflection,
// is passed on to `server`, within the process. Both must outlive the calls.
Http2ServerCall::Handler PlainTextCalls(GrpcService& service, grpc::Server& server);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TRANSPORT_PLAIN_TEXT_CALLS_H_
