#include "tensord/runtime/rpc/grpc_service.h"
#include <string>

#include "grpcpp/impl/rpc_service_method.h"
#include "grpcpp/impl/server_callback_handlers.h"
#include "grpcpp/server_context.h"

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

}  // namespace

void GrpcService::AddRaw(const char* path, RawHandler handler) {
  auto serve = [this, handler = std::move(handler)](grpc::CallbackServerContext* context,
                                                    const ByteBuffer* request,
                                                    ByteBuffer* response) {
    auto* reactor = new UnaryReactor(context->peer(), num_calls_);
    handler(reactor->options(), *request, [reactor, response](absl::StatusOr<ByteBuffer> bytes) {
      if (bytes.ok()) response->Swap(&*bytes);
      reactor->Finish(ToGrpc(bytes.status()));
    });
    return reactor;
  };
  AddMethod(new RpcServiceMethod(path, RpcMethod::NORMAL_RPC, nullptr));
  MarkMethodRawCallback(
      num_methods_++,
      new grpc::internal::CallbackUnaryHandler<ByteBuffer, ByteBuffer>(std::move(serve)));
}

void GrpcService::AddStream(const char* path,
                            std::function<Stream*(grpc::CallbackServerContext*)> open) {
  AddMethod(new RpcServiceMethod(path, RpcMethod::BIDI_STREAMING, nullptr));
  MarkMethodRawCallback(
      num_methods_++,
      new grpc::internal::CallbackBidiHandler<ByteBuffer, ByteBuffer>(std::move(open)));
}

}  // namespace tensord
