#include "tensord/runtime/rpc/transport/plain_text_calls.h"

#include <mutex>
#include <utility>

#include "tensord/platform/ensure_done.h"
#include "tensord/platform/exception_status.h"
#include "tensord/runtime/rpc/transport/forwarded_call.h"
#include "tensord/runtime/rpc/transport/grpc_settings.h"

namespace tensord {
namespace {

using Call = std::shared_ptr<Http2ServerCall>;
using Request = absl::StatusOr<Http2ServerCall::Request>;

void ServeUnary(const Call& call, const GrpcService::RawHandler& handler) {
  call->Read([call, &handler](const Request& request) {
    if (!request.ok()) return call->Finish(ToGrpc(request.status()));
    const Http2ServerCall::Request& bytes = *request;
    if (!bytes) return call->Finish(ToGrpc(Internal("The call has no request")));
    handler(call->options(), *bytes, [call](const absl::StatusOr<grpc::ByteBuffer>& response) {
      call->Finish(ToGrpc(response.status()), response.ok() ? &*response : nullptr);
    });
  });
}

void ServeDialogue(const Call& call, const std::shared_ptr<GrpcService::Dialogue>& dialogue) {
  call->Read([call, dialogue](const Request& request) {
    if (!request.ok()) return call->Finish(ToGrpc(request.status()));
    const Http2ServerCall::Request& bytes = *request;
    if (!bytes) return call->Finish(ToGrpc(dialogue->End()));
    EnsureDone reply([call, dialogue](const absl::StatusOr<grpc::ByteBuffer>& response) {
      if (!response.ok()) return call->Finish(ToGrpc(response.status()));
      call->Write(*response, [call, dialogue](const absl::Status& status) {
        status.ok() ? ServeDialogue(call, dialogue) : call->Finish(ToGrpc(status));
      });
    });
    LogExceptions([&] { dialogue->Answer(call->options(), *bytes, std::move(reply)); });
  });
}

// Made on first use, since most tasks never need it.
class InProcessChannel {
 public:
  explicit InProcessChannel(grpc::Server& server) : server_(server) {}

  const std::shared_ptr<grpc::Channel>& Get() {
    std::call_once(once_, [this] {
      grpc::ChannelArguments arguments;
      for (const GrpcSetting& setting : kGrpcSettings)
        arguments.SetInt(setting.name, setting.value);
      channel_ = server_.InProcessChannel(arguments);
    });
    return channel_;
  }

 private:
  grpc::Server& server_;
  std::once_flag once_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace

Http2ServerCall::Handler PlainTextCalls(GrpcService& service, grpc::Server& server) {
  return [&service, others = std::make_shared<InProcessChannel>(server)](const Call& call) {
    if (const GrpcService::Method* method = service.FindForPlainText(call->path())) {
      return method->unary ? ServeUnary(call, method->unary) : ServeDialogue(call, method->open());
    }
    ForwardCall(call, others->Get());
  };
}

}  // namespace tensord
