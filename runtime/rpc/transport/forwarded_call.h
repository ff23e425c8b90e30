#ifndef TENSORD_RUNTIME_RPC_TRANSPORT_FORWARDED_CALL_H_
#define TENSORD_RUNTIME_RPC_TRANSPORT_FORWARDED_CALL_H_

#include <memory>

#include "grpcpp/channel.h"
#include "tensord/runtime/rpc/http2/server_call.h"

namespace tensord {

// Repeats `call` on `channel`, and passes on its messages, cancellation and status.
void ForwardCall(std::shared_ptr<Http2ServerCall> call, std::shared_ptr<grpc::Channel> channel);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TRANSPORT_FORWARDED_CALL_H_
