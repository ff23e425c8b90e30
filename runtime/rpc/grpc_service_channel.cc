#include "tensord/runtime/rpc/grpc_service_channel.h"

#include <memory>
#include <string>
#include <utility>

#include "tensord/lib/kernels/data/service_channel.h"
#include "tensord/runtime/rpc/transport/grpc_channel.h"

namespace tensord {
namespace {

// The service knows no TLS, so it has a network of its own, which lasts while any channel does.
struct PlainNetwork {
  explicit PlainNetwork(absl::Duration peer_timeout) : network(timer, peer_timeout) {}

  ~PlainNetwork() {
    calls->Shutdown();
    timer.Stop();
  }

  Timer timer;
  Network network;
  const std::shared_ptr<OutgoingCalls> calls = std::make_shared<OutgoingCalls>();
};

class GrpcServiceChannel final : public ServiceChannel {
 public:
  GrpcServiceChannel(std::shared_ptr<PlainNetwork> plain, const std::string& address)
      : plain_(std::move(plain)),
        channel_(std::make_shared<tensord::Dialer>(plain_->network, address), plain_->calls) {}

  absl::Status Call(std::string method, const Cancellation& cancellation, absl::Duration timeout,
                    const Message& request, Message& response) override {
    CallOptions options(cancellation);
    options.timeout = timeout;
    const auto bytes = Await<absl::StatusOr<grpc::ByteBuffer>>(
        [&](const auto& done) { channel_.CallRaw(std::move(method), options, request, done); });
    return bytes.ok() ? Parse(*bytes, response) : bytes.status();
  }

 private:
  const std::shared_ptr<PlainNetwork> plain_;
  const GrpcChannel channel_;
};

}  // namespace

void EnableDataService(absl::Duration peer_timeout) {
  ServiceChannel::SetDialer(
      [peer_timeout, shared = std::weak_ptr<PlainNetwork>()](const std::string& address) mutable {
        std::shared_ptr<PlainNetwork> plain = shared.lock();
        if (plain == nullptr) shared = plain = std::make_shared<PlainNetwork>(peer_timeout);
        return std::make_shared<GrpcServiceChannel>(std::move(plain), address);
      });
}

}  // namespace tensord
