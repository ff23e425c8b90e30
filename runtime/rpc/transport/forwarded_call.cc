#include "tensord/runtime/rpc/transport/forwarded_call.h"

#include <utility>

#include "grpcpp/generic/generic_stub_callback.h"
#include "tensord/runtime/rpc/coding/grpc_coding.h"

namespace tensord {
namespace {

class ForwardedCall final : public grpc::ClientBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer> {
 public:
  explicit ForwardedCall(std::shared_ptr<Http2ServerCall> call) : call_(std::move(call)) {}

  void Start(std::shared_ptr<grpc::Channel> channel) {
    grpc::GenericStubCallback(std::move(channel))
        .PrepareBidiStreamingCall(context_.get(), call_->path(), {}, this);
    on_cancel_ = call_->options().cancellation.OnCancel(
        [context = context_](const absl::Status& /*why*/) { context->TryCancel(); });
    AddHold();
    const Hold hold(this, [](ForwardedCall* self) { self->RemoveHold(); });
    while_reading_ = hold;
    if_reading_ = hold;
    StartRead(&response_);
    StartCall();
    PassRequest();
  }

 private:
  // Keeps gRPC from ending this object.
  using Hold = std::shared_ptr<ForwardedCall>;

  // The caller may never send again, so waiting for that holds nothing.
  void PassRequest() {
    call_->Read([weak = if_reading_, call = call_](const auto& request) {
      const Hold self = weak.lock();
      if (!self) return;
      if (!request.ok()) {
        call->Finish(ToGrpc(request.status()));
        return self->context_->TryCancel();
      }
      const Http2ServerCall::Request& bytes = *request;
      if (!bytes) return self->StartWritesDone();
      self->request_ = *bytes;
      self->StartWrite(&self->request_);
    });
  }

  void OnWriteDone(bool ok) override {
    request_.Clear();
    if (ok) PassRequest();
  }

  void OnReadDone(bool ok) override {
    if (!ok) return while_reading_.reset();
    call_->Write(response_, [hold = while_reading_](const absl::Status& status) {
      if (!status.ok()) hold->context_->TryCancel();
      hold->StartRead(&hold->response_);
    });
  }

  void OnDone(const grpc::Status& status) override {
    call_->Finish(status);
    delete this;
  }

  const std::shared_ptr<Http2ServerCall> call_;
  const std::shared_ptr<grpc::ClientContext> context_ = std::make_shared<grpc::ClientContext>();
  Cancellation::Subscription on_cancel_;
  Hold while_reading_;
  std::weak_ptr<ForwardedCall> if_reading_;
  grpc::ByteBuffer request_;
  grpc::ByteBuffer response_;
};

}  // namespace

void ForwardCall(std::shared_ptr<Http2ServerCall> call, std::shared_ptr<grpc::Channel> channel) {
  (new ForwardedCall(std::move(call)))->Start(std::move(channel));
}

}  // namespace tensord
