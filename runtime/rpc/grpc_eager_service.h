#ifndef TENSORD_RUNTIME_RPC_GRPC_EAGER_SERVICE_H_
#define TENSORD_RUNTIME_RPC_GRPC_EAGER_SERVICE_H_

#include "tensord/runtime/eager/eager_service.h"
#include "tensord/runtime/rpc/transport/grpc_service.h"

namespace tensord {

// Serves tensorflow.eager.EagerService. `eager` must outlive the server.
void AddEagerService(EagerService& eager, GrpcService& service);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_GRPC_EAGER_SERVICE_H_
