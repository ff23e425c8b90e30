#include "tensord/runtime/rpc/http2/dialer.h"

#include <utility>

namespace tensord {
namespace {

using Clock = std::chrono::steady_clock;

constexpr absl::Duration kConnectTimeout = absl::Seconds(2);
constexpr std::chrono::seconds kPauseBetweenDials(1);

}  // namespace

Http2Dialer::Http2Dialer(Http2Env env, std::string address, const Cancellation& lost)
    : env_(env), address_(std::move(address)), on_loss_(lost.Propagate(closing_)) {}

Http2Dialer::~Http2Dialer() { closing_.Cancel(Unavailable("The connection is no longer used")); }

bool Http2Dialer::Call(std::string_view method, const CallOptions& options,
                       const grpc::ByteBuffer& request, RawDone& done) {
  std::shared_ptr<Http2Client> client;
  {
    MutexLock lock(mu_);
    client = client_;
  }
  if (client && client->Call(method, options, request, done)) return true;
  DialNowAndThen();
  return false;
}

void Http2Dialer::DialNowAndThen() {
  MutexLock lock(mu_);
  if (closing_.cancelled() || Clock::now() < next_dial_) return;
  next_dial_ = Clock::time_point::max();
  client_ = nullptr;  // It closes by itself after its last call.
  env_.pool.ScheduleBlocking([weak = weak_from_this(), address = address_] {
    absl::StatusOr<Socket> socket = Socket::Connect(address, kConnectTimeout);
    if (const auto self = weak.lock()) self->Adopt(std::move(socket));
  });
}

void Http2Dialer::Adopt(absl::StatusOr<Socket> socket) {
  const absl::StatusOr<std::shared_ptr<Http2Client>> client =
      socket.ok()
          ? Http2Client::Open(env_.poller, env_.timer, *std::move(socket), address_, closing_)
          : socket.status();
  MutexLock lock(mu_);
  client_ = client.value_or(nullptr);
  next_dial_ = Clock::now() + kPauseBetweenDials;
}

}  // namespace tensord
