#include "tensord/runtime/rpc/grpc_service.h"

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
  const CallOptions& options() const { return options_; }

 private:
  void OnCancel() override {
    options_.cancellation.Cancel(
        Cancelled("The caller cancelled the call, or its deadline passed"));
  }
  void OnDone() override { delete this; }

  const CallOptions options_;
};

}  // namespace

void GrpcService::AddRaw(const char* path, RawHandler handler) {
  auto serve = [handler = std::move(handler)](grpc::CallbackServerContext* /*context*/,
                                              const ByteBuffer* request, ByteBuffer* response) {
    auto* reactor = new UnaryReactor();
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
