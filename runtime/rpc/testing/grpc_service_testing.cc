#include "tensord/runtime/rpc/testing/grpc_service_testing.h"

#include <chrono>
#include <utility>

#include "absl/log/log.h"
#include "grpcpp/server_builder.h"
#include "tensord/runtime/rpc/transport/grpc_settings.h"
#include "tensord/runtime/rpc/transport/plain_text_calls.h"

namespace tensord {

ScopedService::ScopedService(const std::string& address,
                             const std::function<void(GrpcService&)>& add_methods,
                             Transport transport) {
  add_methods(service_);
  grpc::ServerBuilder builder;
  for (const GrpcSetting& setting : kGrpcSettings) {
    builder.AddChannelArgument(setting.name, setting.value);
  }
  service_.RegisterWith(builder);
  if (transport == Transport::kGrpc) {
    builder.AddListeningPort(address, grpc::InsecureServerCredentials());
  }
  server_ = builder.BuildAndStart();
  LOG_IF(FATAL, !server_) << "Cannot listen on " << address;
  if (transport == Transport::kGrpc) return;
  plain_text_ = std::make_unique<Http2Server>(poller_, timer_, PlainTextCalls(service_, *server_));
  listener_ = std::make_unique<Listener>(Socket::Listen(address).value(),
                                         [this](Socket connection, char /*first_byte*/) {
                                           plain_text_->Accept(std::move(connection), "test");
                                         });
}

ScopedService::~ScopedService() {
  listener_ = nullptr;
  plain_text_ = nullptr;
  server_->Shutdown(std::chrono::system_clock::now());
}

void EndWhenCancelled(const CallOptions& options, DoneWith<grpc::ByteBuffer> done) {
  // The callback owns its own subscription, which so lasts until it has run.
  auto subscription = std::make_shared<Cancellation::Subscription>();
  const Cancellation cancellation = options.cancellation;  // `options` ends with the call.
  *subscription = cancellation.OnCancel(
      [subscription, done = std::move(done)](const absl::Status& why) mutable { done(why); });
}

}  // namespace tensord
