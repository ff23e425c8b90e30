#include "tensord/runtime/net/listener.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/log/log.h"
#include "tensord/platform/completion.h"
#include "tensord/platform/ip_address.h"
#include "tensord/runtime/core/shutting_down.h"
#include "tensord/runtime/net/stream_setup.h"

namespace tensord {
namespace {

constexpr absl::Duration kMaxSilence = absl::Minutes(2);
// After running out of descriptors.
constexpr absl::Duration kRetryDelay = absl::Milliseconds(200);
constexpr char kTlsHandshakeRecord = 22;

absl::StatusOr<bool> HasSpoken(Stream& stream) {
  absl::StatusOr<bool> has_shaken_hands = stream.Handshake();
  if (absl::IsUnauthenticated(has_shaken_hands.status())) {
    LogRefusal(stream.socket(), has_shaken_hands.status().message());
  }
  if (!has_shaken_hands.value_or(false)) return has_shaken_hands;
  const absl::Status peeked = stream.Peek().status();
  if (!absl::IsNotFound(peeked)) RETURN_IF_ERROR(peeked);
  return peeked.ok();
}

}  // namespace

class Listener::Port final : public Poller::Watcher, public std::enable_shared_from_this<Port> {
 public:
  Port(Network& network, Socket listening, Handler handler, size_t max_strangers)
      : network_(network),
        listening_(std::move(listening)),
        handler_(std::move(handler)),
        strangers_(std::make_shared<Strangers>(max_strangers)) {}

  absl::Status Open() { return network_.poller().Watch(listening_, shared_from_this()); }

  Socket Release() {
    closing_.Cancel(ShuttingDown());
    work_.CloseAndWait();
    network_.poller().Forget(listening_);
    return std::move(listening_);
  }

  void OnReady(Poller::Events /*events*/) override {
    const InFlight::Ticket ticket = work_.Enter();
    if (!ticket) return;
    absl::StatusOr<Socket> accepted = listening_.Accept();
    for (; accepted.ok() && !closing_.cancelled(); accepted = listening_.Accept()) {
      AwaitFirstByte(std::make_unique<Stream>(*std::move(accepted)), strangers_->Enter(), false);
    }
    if (accepted.ok() || absl::IsNotFound(accepted.status())) return;
    LOG_EVERY_N_SEC(WARNING, 10) << "Cannot accept a connection: " << accepted.status().message();
    MutexLock lock(mu_);
    retry_ = network_.timer().After(kRetryDelay, [weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->OnReady({});
    });
  }

 private:
  void AwaitFirstByte(std::unique_ptr<Stream> stream, const Strangers::Place& place, bool is_tls) {
    InFlight::Ticket ticket = work_.Enter();
    if (!ticket) return;
    SetUpStream(network_, std::move(stream), HasSpoken, kMaxSilence, *place,
                [self = shared_from_this(), ticket = std::move(ticket), place, is_tls,
                 on_closing = closing_.Propagate(*place)](auto spoken) mutable {
                  on_closing = {};
                  if (spoken.ok()) self->HandOn(*std::move(spoken), place, is_tls);
                });
  }

  void HandOn(std::unique_ptr<Stream> stream, const Strangers::Place& place, bool is_tls) {
    const char first_byte = stream->Peek().value_or(0);
    if (is_tls || first_byte != kTlsHandshakeRecord) {
      return handler_({std::move(stream), first_byte, is_tls ? nullptr : place});
    }
    if (network_.tls() == nullptr) {
      return LogRefusal(stream->socket(), "it uses TLS, and this task has no certificate");
    }
    auto secured = network_.tls()->Accept(std::move(*stream).TakeSocket());
    if (secured.ok()) AwaitFirstByte(*std::move(secured), place, /*is_tls=*/true);
  }

  Network& network_;
  Socket listening_;
  const Handler handler_;
  const std::shared_ptr<Strangers> strangers_;
  const Cancellation closing_;
  InFlight work_;
  Mutex mu_;
  Timer::Alarm retry_ ABSL_GUARDED_BY(mu_);
};

absl::StatusOr<std::unique_ptr<Listener>> Listener::Start(Network& network, Socket listening,
                                                          Handler handler, size_t max_strangers) {
  std::unique_ptr<Listener> listener(new Listener());
  listener->port_ =
      std::make_shared<Port>(network, std::move(listening), std::move(handler), max_strangers);
  RETURN_IF_ERROR(listener->port_->Open());
  return listener;
}

Listener::~Listener() {
  if (port_) Release().Break();
}

Socket Listener::Release() { return std::exchange(port_, nullptr)->Release(); }

void LogRefusal(const Socket& connection, std::string_view why) {
  const std::optional<SocketEnd> far = SocketEnd::Far(connection);
  LOG_EVERY_N_SEC(WARNING, 10) << "Refused a connection from "
                               << (far ? far->address.ToString() : "a caller that has gone") << ": "
                               << why;
}

}  // namespace tensord
