#include "tensord/runtime/rpc/grpc_service_testing.h"

#include <chrono>
#include <utility>

#include "absl/log/log.h"
#include "grpcpp/server_builder.h"
#include "tensord/runtime/rpc/grpc_settings.h"

namespace tensord {

ScopedService::ScopedService(const std::string& address,
                             const std::function<void(GrpcService&)>& add_methods) {
  add_methods(service_);
  grpc::ServerBuilder builder;
  for (const GrpcSetting& setting : kGrpcSettings) {
    builder.AddChannelArgument(setting.name, setting.value);
  }
  service_.RegisterWith(builder);
  builder.AddListeningPort(address, grpc::InsecureServerCredentials());
  server_ = builder.BuildAndStart();
  LOG_IF(FATAL, !server_) << "Cannot listen on " << address;
}

ScopedService::~ScopedService() { server_->Shutdown(std::chrono::system_clock::now()); }

void EndWhenCancelled(const CallOptions& options, DoneWith<grpc::ByteBuffer> done) {
  // The callback owns its own subscription, which so lasts until it has run.
  auto subscription = std::make_shared<Cancellation::Subscription>();
  const Cancellation cancellation = options.cancellation;  // `options` ends with the call.
  *subscription = cancellation.OnCancel(
      [subscription, done = std::move(done)](const absl::Status& why) mutable { done(why); });
}

}  // namespace tensord
