#ifndef TENSORD_RUNTIME_RPC_GRPC_WORKER_SERVICE_H_
#define TENSORD_RUNTIME_RPC_GRPC_WORKER_SERVICE_H_

#include "tensord/runtime/core/worker_interface.h"
#include "tensord/runtime/rpc/transport/grpc_service.h"

namespace tensord {

// Serves tensorflow.WorkerService. `worker` must outlive the server.
void AddWorkerService(WorkerInterface& worker, GrpcService& service);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_GRPC_WORKER_SERVICE_H_
