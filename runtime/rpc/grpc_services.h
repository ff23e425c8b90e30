// TensorFlow's three services, as methods of a GrpcService. Their targets must outlive the server.
#ifndef TENSORD_RUNTIME_RPC_GRPC_SERVICES_H_
#define TENSORD_RUNTIME_RPC_GRPC_SERVICES_H_

#include "tensord/runtime/core/master_interface.h"
#include "tensord/runtime/core/worker_interface.h"
#include "tensord/runtime/eager/eager_service.h"
#include "tensord/runtime/rpc/transport/grpc_service.h"

namespace tensord {

void AddMasterService(MasterInterface& master, GrpcService& service);
void AddWorkerService(WorkerInterface& worker, GrpcService& service);
void AddEagerService(EagerService& eager, GrpcService& service);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_GRPC_SERVICES_H_
