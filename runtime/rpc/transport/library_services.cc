#include "tensord/runtime/rpc/transport/library_services.h"

#include <chrono>
#include <utility>

#include "absl/strings/match.h"
#include "grpcpp/generic/generic_stub_callback.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/server_builder.h"
#include "tensord/protobuf/eager_service_methods.grpc.pb.h"
#include "tensord/protobuf/master_service.grpc.pb.h"
#include "tensord/protobuf/worker_service.grpc.pb.h"
#include "tensord/runtime/rpc/coding/grpc_coding.h"

namespace tensord {
namespace {

// Repeats a call on a channel, and passes on its messages, cancellation and status. It deletes
// itself.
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

LibraryServices::LibraryServices() = default;

LibraryServices::~LibraryServices() {
  if (server_) server_->Shutdown(std::chrono::system_clock::now());
}

bool LibraryServices::Has(std::string_view path) { return absl::StartsWith(path, "/grpc."); }

void LibraryServices::Serve(const std::shared_ptr<Http2ServerCall>& call) {
  std::shared_ptr<grpc::Channel> channel;
  {
    MutexLock lock(mu_);
    if (!server_) Start();
    channel = channel_;
  }
  if (!channel) return call->Finish({grpc::StatusCode::INTERNAL, "gRPC did not start"});
  (new ForwardedCall(call))->Start(std::move(channel));
}

void LibraryServices::Start() {
  // No call reaches these. Reflection lists the services that its server has.
  listed_.clear();
  listed_.push_back(std::make_unique<tensorflow::MasterService::Service>());
  listed_.push_back(std::make_unique<tensorflow::WorkerService::Service>());
  listed_.push_back(std::make_unique<tensorflow::eager::EagerService::Service>());
  grpc::ServerBuilder builder;
  for (const auto& service : listed_) builder.RegisterService(service.get());
  server_ = builder.BuildAndStart();
  if (!server_) return;
  channel_ = server_->InProcessChannel({});
  UpdateHealth();
}

void LibraryServices::StartDraining() {
  MutexLock lock(mu_);
  is_draining_ = true;
  if (server_) UpdateHealth();
}

void LibraryServices::UpdateHealth() {
  grpc::HealthCheckServiceInterface* const health = server_->GetHealthCheckService();
  if (is_draining_ && health != nullptr) health->Shutdown();
}

}  // namespace tensord
