#ifndef TENSORD_RUNTIME_RPC_GRPC_WORKER_H_
#define TENSORD_RUNTIME_RPC_GRPC_WORKER_H_

#include <utility>

#include "tensord/runtime/core/eager_peer.h"
#include "tensord/runtime/core/worker_interface.h"
#include "tensord/runtime/rpc/transport/grpc_channel.h"

namespace tensord {

// Another task's WorkerService and EagerService as they are on the wire, which any task speaks.
// Thread-safe.
class GrpcWorker : public WorkerInterface, public EagerPeer {
 public:
  explicit GrpcWorker(GrpcChannel channel) : channel_(std::move(channel)) {}

  TENSORD_PLAIN_WORKER_METHODS(TENSORD_OVERRIDE_METHOD)

  void RunGraph(const CallOptions& options, const RunGraphRequestWrapper& request,
                RunGraphResponseWrapper& response, Done done) override;
  void RecvTensor(const CallOptions& options, tensorflow::RecvTensorRequest request,
                  DoneWith<ReceivedTensor> done) override;

  EagerPeer* eager() override { return this; }
  void FetchHandles(const CallOptions& options, uint64_t context_id, Handles handles,
                    DoneWith<std::vector<Tensor>> done) override;
  void HasComponentFunctions(const CallOptions& options, DoneWith<bool> done) override;

  const GrpcChannel& channel() const { return channel_; }

 private:
  const GrpcChannel channel_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_GRPC_WORKER_H_
