#ifndef TENSORD_RUNTIME_RPC_GRPC_MASTER_SERVICE_H_
#define TENSORD_RUNTIME_RPC_GRPC_MASTER_SERVICE_H_

#include "tensord/runtime/core/master_interface.h"
#include "tensord/runtime/rpc/transport/grpc_service.h"

namespace tensord {

// Serves tensorflow.MasterService. `master` must outlive the server.
void AddMasterService(MasterInterface& master, GrpcService& service);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_GRPC_MASTER_SERVICE_H_
