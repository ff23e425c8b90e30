#include "tensord/runtime/rpc/transport/grpc_service.h"

#include "absl/cleanup/cleanup.h"
#include "tensord/platform/ensure_done.h"
#include "tensord/platform/exception_status.h"
#include "tensord/runtime/core/restarting_peer.h"

namespace tensord {

void GrpcService::AddStreaming(const char* path, Http2ServerCall::Handler handler) {
  methods_[path] = std::move(handler);
}

void GrpcService::AddRaw(const char* path, RawHandler handler) {
  methods_[path] = [this, handler = std::move(handler)](const auto& call) {
    ServeUnary(call, handler);
  };
}

void GrpcService::Serve(const std::shared_ptr<Http2ServerCall>& call) {
  const auto found = methods_.find(call->path());
  if (found == methods_.end()) return call->Finish({grpc::StatusCode::UNIMPLEMENTED, ""});
  found->second(call);
}

bool GrpcService::Holds(const absl::Status& outcome) const {
  return IsLeftForSuccessor(outcome) && holding_ != Holding::kNothing;
}

void GrpcService::ServeUnary(const std::shared_ptr<Http2ServerCall>& call,
                             const RawHandler& handler) {
  call->Read([this, call, &handler](const absl::StatusOr<Http2ServerCall::Request>& request) {
    if (!request.ok()) return call->Finish(ToGrpc(request.status()));
    const Http2ServerCall::Request& bytes = *request;
    if (!bytes) return call->Finish(ToGrpc(Internal("The call has no request")));
    ++num_unsettled_;
    const absl::Cleanup has_begun = [this] { --num_unsettled_; };
    if (holding_ == Holding::kAllUnaryCalls) return;

    const int unsettled = may_wait_.contains(call->path()) ? 0 : 1;
    num_unsettled_ += unsettled;
    ++num_calls_;
    EnsureDone reply([this, call, unsettled](const absl::StatusOr<grpc::ByteBuffer>& response) {
      if (!Holds(response.status())) {
        call->Finish(ToGrpc(response.status()), response.ok() ? &*response : nullptr);
      }
      num_unsettled_ -= unsettled;
      --num_calls_;
    });
    LogExceptions([&] { handler(call->options(), *bytes, std::move(reply)); });
  });
}

}  // namespace tensord
