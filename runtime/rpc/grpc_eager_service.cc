#include "tensord/runtime/rpc/grpc_eager_service.h"

#include <memory>
#include <utility>

namespace tensord {
namespace {

// One StreamingEnqueue call.
class StreamingEnqueue final : public GrpcService::StreamHandler {
 public:
  explicit StreamingEnqueue(EagerService& eager) : eager_(eager) {}

  void Answer(const CallOptions& options, const grpc::ByteBuffer& bytes,
              DoneWith<grpc::ByteBuffer> done) override {
    tensorflow::eager::EnqueueRequest request;
    if (const absl::Status parsed = Parse(bytes, request); !parsed.ok()) return done(parsed);
    eager_.EnqueueOn(&stream_, options, std::move(request),
                     [done = std::move(done)](const auto& response) mutable {
                       done(response.ok() ? Serialize(*response) : response.status());
                     });
  }

  absl::Status End() override { return stream_.unreported; }

 private:
  EagerService& eager_;
  EagerStream stream_;
};

}  // namespace

void AddEagerService(EagerService& eager, GrpcService& service) {
#define TENSORD_SERVE(Name) \
  service.Add("/tensorflow.eager.EagerService/" #Name, eager, &EagerService::Name);
  TENSORD_EAGER_METHODS(TENSORD_SERVE)
#undef TENSORD_SERVE
  service.AddStreaming("/tensorflow.eager.EagerService/StreamingEnqueue",
                       [&eager] { return std::make_unique<StreamingEnqueue>(eager); });
}

}  // namespace tensord
