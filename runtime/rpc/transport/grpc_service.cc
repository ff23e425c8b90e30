#include "tensord/runtime/rpc/transport/grpc_service.h"

#include "tensord/platform/ensure_done.h"
#include "tensord/platform/exception_status.h"

namespace tensord {
namespace {

using Call = std::shared_ptr<Http2ServerCall>;
using Request = absl::StatusOr<Http2ServerCall::Request>;

void ServeStream(const Call& call, const std::shared_ptr<GrpcService::StreamHandler>& handler) {
  call->Read([call, handler](const Request& request) {
    if (!request.ok()) return call->Finish(ToGrpc(request.status()));
    const Http2ServerCall::Request& bytes = *request;
    if (!bytes) return call->Finish(ToGrpc(handler->End()));
    EnsureDone reply([call, handler](const absl::StatusOr<grpc::ByteBuffer>& response) {
      if (!response.ok()) return call->Finish(ToGrpc(response.status()));
      call->Write(*response, [call, handler](const absl::Status& status) {
        status.ok() ? ServeStream(call, handler) : call->Finish(ToGrpc(status));
      });
    });
    LogExceptions([&] { handler->Answer(call->options(), *bytes, std::move(reply)); });
  });
}

}  // namespace

void GrpcService::AddRaw(const char* path, RawHandler handler) {
  methods_[path].unary = std::move(handler);
}

void GrpcService::AddStreaming(const char* path, StreamOpener open) {
  methods_[path].open = std::move(open);
}

void GrpcService::Serve(const Call& call) {
  const auto found = methods_.find(call->path());
  if (found == methods_.end()) return call->Finish({grpc::StatusCode::UNIMPLEMENTED, ""});
  const Method& method = found->second;
  method.unary ? ServeUnary(call, method.unary) : ServeStream(call, method.open());
}

void GrpcService::ServeUnary(const Call& call, const RawHandler& handler) {
  call->Read([this, call, &handler](const Request& request) {
    if (!request.ok()) return call->Finish(ToGrpc(request.status()));
    const Http2ServerCall::Request& bytes = *request;
    if (!bytes) return call->Finish(ToGrpc(Internal("The call has no request")));
    ++num_calls_;
    EnsureDone reply([this, call](const absl::StatusOr<grpc::ByteBuffer>& response) {
      call->Finish(ToGrpc(response.status()), response.ok() ? &*response : nullptr);
      --num_calls_;
    });
    LogExceptions([&] { handler(call->options(), *bytes, std::move(reply)); });
  });
}

}  // namespace tensord
