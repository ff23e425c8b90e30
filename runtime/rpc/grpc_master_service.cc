#include "tensord/runtime/rpc/grpc_master_service.h"

#include <utility>
#include <vector>

#include "tensord/lib/framework/tensor_coding.h"

namespace tensord {
namespace {

absl::StatusOr<std::vector<Tensor>> ParseFeeds(const grpc::ByteBuffer& bytes,
                                               tensorflow::RunCallableRequest& request) {
  RETURN_IF_ERROR(Parse(bytes, request));
  std::vector<Tensor> feeds;
  for (const tensorflow::TensorProto& feed : request.feed()) {
    ASSIGN_OR_RETURN(feeds.emplace_back(), DecodeTensor(feed));
  }
  return feeds;
}

absl::StatusOr<grpc::ByteBuffer> SerializeFetches(absl::StatusOr<StepOutputs> outputs) {
  RETURN_IF_ERROR(outputs.status());
  tensorflow::RunCallableResponse response;
  for (const Tensor& fetch : outputs->fetches) {
    RETURN_IF_ERROR(EncodeTensor(fetch, *response.add_fetch(), TensorForm::kFields));
  }
  outputs->fetches.clear();
  *response.mutable_metadata() = std::move(outputs->metadata);
  return Serialize(response);
}

void ServeRunCallable(MasterInterface& master, const CallOptions& options,
                      const grpc::ByteBuffer& bytes, DoneWith<grpc::ByteBuffer> done) {
  tensorflow::RunCallableRequest request;
  absl::StatusOr<std::vector<Tensor>> feeds = ParseFeeds(bytes, request);
  if (!feeds.ok()) return done(feeds.status());
  master.RunCallable(options, request, *std::move(feeds),
                     [done = std::move(done)](absl::StatusOr<StepOutputs> outputs) mutable {
                       done(SerializeFetches(std::move(outputs)));
                     });
}

}  // namespace

void AddMasterService(MasterInterface& master, GrpcService& service) {
#define TENSORD_SERVE(Name) \
  service.Add("/tensorflow.MasterService/" #Name, master, &MasterInterface::Name);
  TENSORD_PLAIN_MASTER_METHODS(TENSORD_SERVE)
  TENSORD_SERVE(RunStep)
#undef TENSORD_SERVE
  service.AddRaw("/tensorflow.MasterService/RunCallable",
                 [&master](const CallOptions& options, const grpc::ByteBuffer& bytes,
                           DoneWith<grpc::ByteBuffer> done) {
                   ServeRunCallable(master, options, bytes, std::move(done));
                 });
}

}  // namespace tensord
