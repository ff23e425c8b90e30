#include "tensord/runtime/rpc/grpc_worker.h"

#include <vector>

#include "absl/strings/match.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/runtime/eager/handle_table.h"
#include "tensord/runtime/rpc/coding/grpc_tensor_coding.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

constexpr absl::Duration kAckTimeout = absl::Seconds(10);

// If this is lost, the sender frees its copy at the end of the step.
void Acknowledge(const GrpcChannel& channel, int64_t request_id) {
  tf::MarkRecvFinishedRequest request;
  request.set_request_id(request_id);
  CallOptions options;
  options.timeout = kAckTimeout;
  channel.CallRaw("/tensorflow.WorkerService/MarkRecvFinished", options, request,
                  [](const auto& /*response*/) {});
}

absl::StatusOr<std::vector<Tensor>> OutputsOf(const tf::eager::EnqueueResponse& response) {
  std::vector<Tensor> outputs;
  for (const tf::eager::QueueResponse& item : response.queue_response()) {
    if (item.tensor_size() != 1) break;
    ASSIGN_OR_RETURN(outputs.emplace_back(), DecodeTensor(item.tensor(0)));
  }
  return outputs;
}

}  // namespace

#define TENSORD_DEFINE(Name)                                                              \
  void GrpcWorker::Name(const CallOptions& options, tf::Name##Request request,            \
                        DoneWith<tf::Name##Response> done) {                              \
    channel_.Call("/tensorflow.WorkerService/" #Name, options, request, std::move(done)); \
  }
TENSORD_PLAIN_WORKER_METHODS(TENSORD_DEFINE)
#undef TENSORD_DEFINE

void GrpcWorker::RunGraph(const CallOptions& options, const RunGraphRequestWrapper& request,
                          RunGraphResponseWrapper& response, Done done) {
  const absl::StatusOr<tf::RunGraphRequest> proto = request.ToProto();
  if (!proto.ok()) return done(proto.status());
  channel_.Call<tf::RunGraphResponse>(
      "/tensorflow.WorkerService/RunGraph", options, *proto,
      [&response, done = std::move(done)](auto answer) mutable {
        done(answer.ok() ? response.FromProto(*std::move(answer)) : answer.status());
      });
}

void GrpcWorker::RecvTensor(const CallOptions& options, tf::RecvTensorRequest request,
                            DoneWith<ReceivedTensor> done) {
  channel_.CallRaw("/tensorflow.WorkerService/RecvTensor", options, request,
                   [channel = channel_, id = request.request_id(),
                    done = std::move(done)](absl::StatusOr<grpc::ByteBuffer>&& bytes) mutable {
                     auto decoded = bytes.ok() ? DecodeRecvTensorResponse(*bytes) : bytes.status();
                     if (!decoded.ok()) return done(decoded.status());
                     bytes->Clear();
                     if (decoded->require_ack) Acknowledge(channel, id);
                     done(std::move(decoded->tensor));
                   });
}

// EagerService has no method for it, so each value is asked for as the output of an Identity.
void GrpcWorker::FetchHandles(const CallOptions& options, uint64_t context_id, Handles handles,
                              DoneWith<std::vector<Tensor>> done) {
  tf::eager::EnqueueRequest request;
  request.set_context_id(context_id);
  for (tf::eager::RemoteTensorHandle& handle : handles) {
    tf::eager::Operation& identity = *request.add_queue()->mutable_operation();
    identity.set_id(kNoOperationId);
    identity.set_name("Identity");
    identity.set_device(HomeOf(handle));
    (*identity.mutable_attrs())["T"].set_type(handle.dtype());
    *identity.add_op_inputs()->mutable_remote_handle() = std::move(handle);
  }
  channel_.Call<tf::eager::EnqueueResponse>(
      "/tensorflow.eager.EagerService/Enqueue", options, request,
      [done = std::move(done)](const auto& response) mutable {
        done(response.ok() ? OutputsOf(*response) : response.status());
      });
}

// The request names no context, so a task that has the method refuses it, with a code that depends
// on its version.
void GrpcWorker::HasComponentFunctions(const CallOptions& options, DoneWith<bool> done) {
  channel_.CallRaw("/tensorflow.eager.EagerService/RunComponentFunction", options,
                   tf::eager::RunComponentFunctionRequest(),
                   [done = std::move(done)](const auto& response) mutable {
                     const absl::Status& status = response.status();
                     if (absl::IsUnimplemented(status)) return done(false);
                     if (status.ok() || absl::StrContains(status.message(), "context_id")) {
                       return done(true);
                     }
                     done(status);
                   });
}

}  // namespace tensord
