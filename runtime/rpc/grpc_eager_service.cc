#include "tensord/runtime/rpc/grpc_eager_service.h"

#include <utility>

namespace tensord {
namespace {

// One StreamingEnqueue call. It answers each request before it reads the next, and ends at the
// first error.
class EnqueueStream final : public GrpcService::Stream {
 public:
  explicit EnqueueStream(EagerService& eager) : eager_(eager) { StartRead(&bytes_); }

 private:
  void OnReadDone(bool ok) override {
    if (!ok) return Finish(ToGrpc(stream_.unreported));
    tensorflow::eager::EnqueueRequest request;
    const absl::Status parsed = Parse(bytes_, request);
    bytes_.Clear();
    if (!parsed.ok()) return Finish(ToGrpc(parsed));
    eager_.EnqueueOn(&stream_, options_, std::move(request), [this](const auto& response) {
      Answer(response.ok() ? Serialize(*response) : response.status());
    });
  }

  void Answer(absl::StatusOr<grpc::ByteBuffer> response) {
    if (!response.ok()) return Finish(ToGrpc(response.status()));
    bytes_.Swap(&*response);
    StartWrite(&bytes_);
  }

  void OnWriteDone(bool ok) override {
    bytes_.Clear();
    ok ? StartRead(&bytes_) : Finish(grpc::Status::CANCELLED);
  }

  void OnCancel() override {
    options_.cancellation.Cancel(Cancelled("The client cancelled its stream, or has gone"));
  }
  void OnDone() override { delete this; }

  EagerService& eager_;
  const CallOptions options_;
  EagerStream stream_;
  grpc::ByteBuffer bytes_;
};

}  // namespace

void AddEagerService(EagerService& eager, GrpcService& service) {
#define TENSORD_SERVE(Name) \
  service.Add("/tensorflow.eager.EagerService/" #Name, eager, &EagerService::Name);
  TENSORD_EAGER_METHODS(TENSORD_SERVE)
#undef TENSORD_SERVE
  service.AddStream(
      "/tensorflow.eager.EagerService/StreamingEnqueue",
      [&eager](grpc::CallbackServerContext* /*context*/) { return new EnqueueStream(eager); });
}

}  // namespace tensord
