#include "tensord/runtime/rpc/grpc_services.h"

#include <memory>
#include <utility>
#include <vector>

#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/platform/ensure_done.h"
#include "tensord/platform/exception_status.h"
#include "tensord/runtime/rpc/coding/grpc_tensor_coding.h"

namespace tensord {
namespace {

namespace tf = tensorflow;
using Reply = DoneWith<grpc::ByteBuffer>;

// Serves RunStep or RunGraph.
template <typename Target, typename Request, typename Response>
void AddRunMethod(GrpcService& service, const char* path, Target& target,
                  void (Target::*method)(const CallOptions&, const InMemoryMessage<Request>&,
                                         InMemoryMessage<Response>&, Done)) {
  struct Messages {
    InMemoryMessage<Request> request;
    InMemoryMessage<Response> response;
  };
  service.AddParsed<Request>(
      path, [&target, method](const CallOptions& options, Request request, Reply reply) {
        auto messages = std::make_shared<Messages>();
        messages->request.mutable_fields() = std::move(request);
        (target.*method)(options, messages->request, messages->response,
                         [messages, reply = std::move(reply)](const absl::Status& status) mutable {
                           reply(status.ok() ? EncodeResponse(messages->response) : status);
                         });
      });
}

absl::StatusOr<grpc::ByteBuffer> SerializeFetches(absl::StatusOr<StepOutputs> outputs) {
  RETURN_IF_ERROR(outputs.status());
  tf::RunCallableResponse response;
  for (const Tensor& fetch : outputs->fetches) {
    RETURN_IF_ERROR(EncodeTensor(fetch, *response.add_fetch(), TensorForm::kFields));
  }
  outputs->fetches.clear();
  *response.mutable_metadata() = std::move(outputs->metadata);
  return Serialize(response);
}

// Answers each request of a StreamingEnqueue call before it reads the next, and ends at the first
// error.
void ServeEnqueues(const GrpcService& service, EagerService& eager,
                   const std::shared_ptr<Http2ServerCall>& call,
                   const std::shared_ptr<EagerStream>& stream) {
  call->Read([&service, &eager, call,
              stream](const absl::StatusOr<Http2ServerCall::Request>& bytes) {
    if (!bytes.ok()) return call->Finish(ToGrpc(bytes.status()));
    if (!bytes->has_value()) return call->Finish(ToGrpc(stream->unreported));
    Reply reply = EnsureDone([&service, &eager, call,
                              stream](const absl::StatusOr<grpc::ByteBuffer>& response) {
      if (service.Holds(response.status())) return;
      if (!response.ok()) return call->Finish(ToGrpc(response.status()));
      call->Write(*response, [&service, &eager, call, stream](const absl::Status& status) {
        status.ok() ? ServeEnqueues(service, eager, call, stream) : call->Finish(ToGrpc(status));
      });
    });
    LogExceptions([&] {
      tf::eager::EnqueueRequest request;
      if (const absl::Status parsed = Parse(**bytes, request); !parsed.ok()) return reply(parsed);
      eager.EnqueueOn(stream.get(), call->options(), std::move(request),
                      [reply = std::move(reply)](const auto& response) mutable {
                        reply(response.ok() ? Serialize(*response) : response.status());
                      });
    });
  });
}

}  // namespace

void AddMasterService(MasterInterface& master, GrpcService& service) {
#define TENSORD_SERVE(Name) \
  service.Add("/tensorflow.MasterService/" #Name, master, &MasterInterface::Name);
  TENSORD_PLAIN_MASTER_METHODS(TENSORD_SERVE)
#undef TENSORD_SERVE
  AddRunMethod(service, "/tensorflow.MasterService/RunStep", master, &MasterInterface::RunStep);
  service.AddParsed<tf::RunCallableRequest>(
      "/tensorflow.MasterService/RunCallable",
      [&master](const CallOptions& options, const tf::RunCallableRequest& request, Reply reply) {
        std::vector<Tensor> feeds;
        for (const tf::TensorProto& encoded : request.feed()) {
          absl::StatusOr<Tensor> feed = DecodeTensor(encoded);
          if (!feed.ok()) return reply(feed.status());
          feeds.push_back(*std::move(feed));
        }
        master.RunCallable(options, request, std::move(feeds),
                           [reply = std::move(reply)](auto outputs) mutable {
                             reply(SerializeFetches(std::move(outputs)));
                           });
      });
}

void AddWorkerService(WorkerInterface& worker, GrpcService& service) {
#define TENSORD_SERVE(Name) \
  service.Add("/tensorflow.WorkerService/" #Name, worker, &WorkerInterface::Name);
  TENSORD_PLAIN_WORKER_METHODS(TENSORD_SERVE)
#undef TENSORD_SERVE
  AddRunMethod(service, "/tensorflow.WorkerService/RunGraph", worker, &WorkerInterface::RunGraph);
  service.AddParsed<tf::RecvTensorRequest>(
      "/tensorflow.WorkerService/RecvTensor",
      [&worker](const CallOptions& options, tf::RecvTensorRequest request, Reply reply) {
        worker.RecvTensor(
            options, std::move(request), [reply = std::move(reply)](const auto& tensor) mutable {
              reply(tensor.ok() ? EncodeRecvTensorResponse(*tensor) : tensor.status());
            });
      });
  service.LetWaitForSuccessor("/tensorflow.WorkerService/RunGraph");
  service.LetWaitForSuccessor("/tensorflow.WorkerService/RecvTensor");
  // No response of ours asks to be acknowledged, so there is nothing to free.
  service.AddParsed<tf::MarkRecvFinishedRequest>(
      "/tensorflow.WorkerService/MarkRecvFinished",
      [](const CallOptions& /*options*/, const auto& /*request*/, Reply reply) {
        reply(Serialize(tf::MarkRecvFinishedResponse()));
      });
}

void AddEagerService(EagerService& eager, GrpcService& service) {
#define TENSORD_SERVE(Name) \
  service.Add("/tensorflow.eager.EagerService/" #Name, eager, &EagerService::Name);
  TENSORD_EAGER_METHODS(TENSORD_SERVE)
#undef TENSORD_SERVE
  service.AddStreaming("/tensorflow.eager.EagerService/StreamingEnqueue",
                       [&service, &eager](const auto& call) {
                         ServeEnqueues(service, eager, call, std::make_shared<EagerStream>());
                       });
}

}  // namespace tensord
