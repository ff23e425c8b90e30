#include "tensord/runtime/rpc/grpc_worker_service.h"

#include <utility>

#include "tensord/runtime/rpc/coding/grpc_tensor_coding.h"

namespace tensord {

void AddWorkerService(WorkerInterface& worker, GrpcService& service) {
#define TENSORD_SERVE(Name) \
  service.Add("/tensorflow.WorkerService/" #Name, worker, &WorkerInterface::Name);
  TENSORD_PLAIN_WORKER_METHODS(TENSORD_SERVE)
  TENSORD_SERVE(RunGraph)
#undef TENSORD_SERVE

  service.AddRaw("/tensorflow.WorkerService/RecvTensor",
                 [&worker](const CallOptions& options, const grpc::ByteBuffer& bytes,
                           DoneWith<grpc::ByteBuffer> done) {
                   tensorflow::RecvTensorRequest request;
                   if (const absl::Status parsed = Parse(bytes, request); !parsed.ok()) {
                     return done(parsed);
                   }
                   worker.RecvTensor(
                       options, std::move(request),
                       [done = std::move(done)](const auto& tensor) mutable {
                         done(tensor.ok() ? EncodeRecvTensorResponse(*tensor) : tensor.status());
                       });
                 });

  // No response of ours asks to be acknowledged, so there is nothing to free.
  service.AddRaw("/tensorflow.WorkerService/MarkRecvFinished",
                 [](const CallOptions& /*options*/, const grpc::ByteBuffer& bytes,
                    DoneWith<grpc::ByteBuffer> done) {
                   tensorflow::MarkRecvFinishedRequest request;
                   const absl::Status parsed = Parse(bytes, request);
                   done(parsed.ok() ? Serialize(tensorflow::MarkRecvFinishedResponse()) : parsed);
                 });
}

}  // namespace tensord
