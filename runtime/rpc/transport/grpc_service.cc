#include "tensord/runtime/rpc/transport/grpc_service.h"

#include <string>

#include "grpc/grpc_security_constants.h"
#include "grpcpp/impl/rpc_service_method.h"
#include "grpcpp/impl/server_callback_handlers.h"
#include "grpcpp/impl/service_type.h"
#include "grpcpp/server_context.h"
#include "tensord/platform/ensure_done.h"
#include "tensord/platform/exception_status.h"
#include "tensord/platform/thread_loan.h"

namespace tensord {
namespace {

using grpc::ByteBuffer;
using grpc::internal::RpcMethod;
using grpc::internal::RpcServiceMethod;

class UnaryReactor final : public grpc::ServerUnaryReactor {
 public:
  UnaryReactor(std::string caller, std::atomic<int>& num_calls) : num_calls_(num_calls) {
    options_.caller = std::move(caller);
    ++num_calls_;
  }
  ~UnaryReactor() override { --num_calls_; }

  const CallOptions& options() const { return options_; }

 private:
  void OnCancel() override {
    options_.cancellation.Cancel(
        Cancelled("The caller cancelled the call, or its deadline passed"));
  }
  void OnDone() override { delete this; }

  std::atomic<int>& num_calls_;
  CallOptions options_;
};

class DialogueReactor final : public GrpcService::Stream {
 public:
  explicit DialogueReactor(std::unique_ptr<GrpcService::Dialogue> dialogue)
      : dialogue_(std::move(dialogue)) {
    StartRead(&bytes_);
  }

 private:
  void OnReadDone(bool ok) override {
    const RationedThreadLoans ration;
    if (!ok) return Finish(ToGrpc(dialogue_->End()));
    ByteBuffer request;
    request.Swap(&bytes_);
    EnsureDone reply([this](absl::StatusOr<ByteBuffer> response) {
      if (!response.ok()) return Finish(ToGrpc(response.status()));
      bytes_.Swap(&*response);
      StartWrite(&bytes_);
    });
    LogExceptions([&] { dialogue_->Answer(options_, request, std::move(reply)); });
  }

  void OnWriteDone(bool ok) override {
    bytes_.Clear();
    ok ? StartRead(&bytes_) : Finish(grpc::Status::CANCELLED);
  }

  void OnCancel() override {
    options_.cancellation.Cancel(Cancelled("The client cancelled its stream, or has gone"));
  }
  void OnDone() override { delete this; }

  const CallOptions options_;
  const std::unique_ptr<GrpcService::Dialogue> dialogue_;
  ByteBuffer bytes_;
};

class RefusedStream final : public GrpcService::Stream {
 public:
  explicit RefusedStream(const absl::Status& why) { Finish(ToGrpc(why)); }

 private:
  void OnDone() override { delete this; }
};

// The handshake has verified any certificate that is there.
absl::Status CheckCertificate(const grpc::CallbackServerContext& context) {
  const std::shared_ptr<const grpc::AuthContext> auth = context.auth_context();
  if (auth && !auth->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME).empty()) {
    return absl::OkStatus();
  }
  return absl::UnauthenticatedError(
      "This task requires TLS of its peers. Only a session's client may use plain text.");
}

}  // namespace

class GrpcService::Methods final : public grpc::Service {
 public:
  // Takes the handler.
  void Add(const char* path, RpcMethod::RpcType type, grpc::internal::MethodHandler* handler) {
    AddMethod(new RpcServiceMethod(path, type, nullptr));
    MarkMethodRawCallback(size_++, handler);
  }

 private:
  int size_ = 0;
};

GrpcService::GrpcService() = default;
GrpcService::~GrpcService() = default;

void GrpcService::RegisterWith(grpc::ServerBuilder& builder) {
  for (const auto& [name, methods] : services_) builder.RegisterService(methods.get());
}

GrpcService::Methods& GrpcService::ServiceOf(std::string_view path) {
  std::unique_ptr<Methods>& methods = services_[path.substr(0, path.rfind('/'))];
  if (!methods) methods = std::make_unique<Methods>();
  return *methods;
}

const GrpcService::Method* GrpcService::FindForPlainText(std::string_view path) const {
  const auto found = plain_text_methods_.find(path);
  return found == plain_text_methods_.end() ? nullptr : &found->second;
}

void GrpcService::AddRaw(const char* path, RawHandler handler) {
  if (!requires_certificates_) {
    plain_text_methods_[path].unary = [this, handler](const CallOptions& options,
                                                      const ByteBuffer& request,
                                                      DoneWith<ByteBuffer> done) {
      ++num_calls_;
      EnsureDone reply([this, done = std::move(done)](absl::StatusOr<ByteBuffer> response) mutable {
        done(std::move(response));
        --num_calls_;
      });
      LogExceptions([&] { handler(options, request, std::move(reply)); });
    };
  }
  auto serve = [this, handler = std::move(handler)](grpc::CallbackServerContext* context,
                                                    const ByteBuffer* request,
                                                    ByteBuffer* response) {
    const RationedThreadLoans ration;
    auto* reactor = new UnaryReactor(context->peer(), num_calls_);
    EnsureDone reply([reactor, response](absl::StatusOr<ByteBuffer> bytes) {
      if (bytes.ok()) response->Swap(&*bytes);
      reactor->Finish(ToGrpc(bytes.status()));
    });
    LogExceptions([&] { handler(reactor->options(), *request, std::move(reply)); });
    return reactor;
  };
  const auto guard = [serve](grpc::CallbackServerContext* context, const ByteBuffer* request,
                             ByteBuffer* response) -> grpc::ServerUnaryReactor* {
    const absl::Status admitted = CheckCertificate(*context);
    if (admitted.ok()) return serve(context, request, response);
    grpc::ServerUnaryReactor* refusal = context->DefaultReactor();
    refusal->Finish(ToGrpc(admitted));
    return refusal;
  };
  using Handler = grpc::internal::CallbackUnaryHandler<ByteBuffer, ByteBuffer>;
  ServiceOf(path).Add(path, RpcMethod::NORMAL_RPC,
                      requires_certificates_ ? new Handler(guard) : new Handler(serve));
}

void GrpcService::AddDialogue(const char* path, DialogueMaker open) {
  if (!requires_certificates_) plain_text_methods_[path].open = open;
  AddStream(path, [open = std::move(open)](grpc::CallbackServerContext* /*context*/) {
    return new DialogueReactor(open());
  });
}

void GrpcService::AddStream(const char* path,
                            std::function<Stream*(grpc::CallbackServerContext*)> open) {
  const auto guard = [open](grpc::CallbackServerContext* context) -> Stream* {
    const absl::Status admitted = CheckCertificate(*context);
    return admitted.ok() ? open(context) : new RefusedStream(admitted);
  };
  using Handler = grpc::internal::CallbackBidiHandler<ByteBuffer, ByteBuffer>;
  ServiceOf(path).Add(path, RpcMethod::BIDI_STREAMING,
                      requires_certificates_ ? new Handler(guard) : new Handler(std::move(open)));
}

}  // namespace tensord
