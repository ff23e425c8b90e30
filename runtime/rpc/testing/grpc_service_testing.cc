#include "tensord/runtime/rpc/testing/grpc_service_testing.h"

#include <utility>

namespace tensord {

ScopedService::ScopedService(const std::string& address,
                             const std::function<void(GrpcService&)>& add_methods,
                             std::shared_ptr<TlsContext> tls, OtherProtocol other)
    : network_(timer_, absl::InfiniteDuration(), std::move(tls)) {
  add_methods(service_);
  const auto route = [this, other = std::move(other)](Listener::Accepted accepted) {
    if (accepted.first_byte != 'P' && other) return other(std::move(accepted.stream));
    server_.Accept(std::move(accepted.stream), [this](const auto& call) { service_.Serve(call); });
  };
  listener_ = Listener::Start(network_, Socket::Listen(address).value(), route).value();
}

ScopedService::~ScopedService() {
  listener_ = nullptr;
  server_.Shutdown();
  timer_.Stop();
}

void EndWhenCancelled(const CallOptions& options, DoneWith<grpc::ByteBuffer> done) {
  // The callback owns its own subscription, which so lasts until it has run.
  auto subscription = std::make_shared<Cancellation::Subscription>();
  const Cancellation cancellation = options.cancellation;  // `options` ends with the call.
  *subscription = cancellation.OnCancel(
      [subscription, done = std::move(done)](const absl::Status& why) mutable { done(why); });
}

}  // namespace tensord
