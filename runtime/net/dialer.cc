#include "tensord/runtime/net/dialer.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"

namespace tensord {
namespace {

// The time between look-ups, and how long one may delay a call that has the last one's result.
constexpr absl::Duration kLookUpPeriod = absl::Seconds(1);
// Short, so that a name which has moved from a vanished host is soon looked up again.
constexpr absl::Duration kConnectTimeout = absl::Seconds(4);
// As RFC 8305 recommends.
constexpr absl::Duration kHeadStart = absl::Milliseconds(250);

// Tries each address in turn, without waiting long for one that is silent.
class ConnectRace : public std::enable_shared_from_this<ConnectRace> {
 public:
  ConnectRace(Network& network, NumericAddresses addresses, const Cancellation& cancellation,
              StreamDone done)
      : network_(network),
        addresses_(std::move(addresses)),
        propagation_(cancellation.Propagate(over_)),
        done_(std::move(done)) {}

  void TryNext() {
    size_t index = 0;
    {
      MutexLock lock(mu_);
      if (!done_ || num_begun_ == addresses_.size()) return;
      index = num_begun_++;
      if (num_begun_ < addresses_.size()) {
        head_start_ = network_.timer().After(kHeadStart, [weak = weak_from_this()] {
          if (const auto self = weak.lock()) self->TryNext();
        });
      }
    }
    absl::StatusOr<Socket> socket = Socket::BeginConnect(addresses_[index]);
    if (!socket.ok()) return OnTried(socket.status());
    SetUpStream(
        network_, std::make_unique<Stream>(*std::move(socket)),
        [](Stream& stream) { return stream.socket().IsConnected(); },
        std::min(kConnectTimeout, network_.peer_timeout()), over_,
        [self = shared_from_this()](auto stream) { self->OnTried(std::move(stream)); });
  }

 private:
  void OnTried(absl::StatusOr<std::unique_ptr<Stream>> stream) {
    StreamDone done;
    {
      MutexLock lock(mu_);
      if (stream.ok() || ++num_failed_ == addresses_.size()) done = std::exchange(done_, nullptr);
    }
    if (!done) return TryNext();
    over_.Cancel(Cancelled("Another address has answered"));
    done(std::move(stream));
  }

  Network& network_;
  const NumericAddresses addresses_;
  const Cancellation over_;
  const Cancellation::Subscription propagation_;
  Mutex mu_;
  StreamDone done_ ABSL_GUARDED_BY(mu_);
  size_t num_begun_ ABSL_GUARDED_BY(mu_) = 0;
  size_t num_failed_ ABSL_GUARDED_BY(mu_) = 0;
  Timer::Alarm head_start_ ABSL_GUARDED_BY(mu_);
};

}  // namespace

Dialer::Dialer(Network& network, std::string address, LookUp look_up)
    : network_(network),
      address_(std::move(address)),
      look_up_(std::move(look_up)),
      numeric_(AsNumericAddress(address_)) {
  if (numeric_) addresses_ = NumericAddresses{*numeric_};
}

void Dialer::Dial(const Cancellation& cancellation, StreamDone done) {
  Refresh(/*is_forced=*/false, cancellation,
          [self = shared_from_this(), cancellation, done = std::move(done)]() mutable {
            if (cancellation.cancelled()) return done(cancellation.status());
            self->Connect(cancellation, std::move(done));
          });
}

void Dialer::Connect(const Cancellation& cancellation, StreamDone done) {
  absl::StatusOr<NumericAddresses> addresses;
  {
    MutexLock lock(mu_);
    addresses = addresses_;
  }
  if (!addresses.ok()) return done(addresses.status());
  StreamDone secure = [self = shared_from_this(), tried = *addresses, cancellation,
                       done = std::move(done)](auto stream) mutable {
    if (!stream.ok()) return done(stream.status());
    {
      MutexLock lock(self->mu_);
      self->last_reached_ = std::move(tried);
    }
    self->Secure(*std::move(stream), cancellation, std::move(done));
  };
  std::make_shared<ConnectRace>(network_, *std::move(addresses), cancellation, std::move(secure))
      ->TryNext();
}

void Dialer::Secure(std::unique_ptr<Stream> stream, const Cancellation& cancellation,
                    StreamDone done) {
  if (network_.tls() == nullptr) return done(std::move(stream));
  auto secured = network_.tls()->Connect(std::move(*stream).TakeSocket(), address_);
  if (!secured.ok()) return done(secured.status());
  SetUpStream(
      network_, *std::move(secured), [](Stream& tls) { return tls.Handshake(); },
      network_.peer_timeout(), cancellation,
      [done = std::move(done)](auto outcome) mutable {
        // A peer whose certificate is wrong is waited for as a late one is.
        if (absl::IsUnauthenticated(outcome.status())) {
          return done(Unavailable(outcome.status().message()));
        }
        done(std::move(outcome));
      });
}

void Dialer::CheckMoved(const Cancellation& cancellation, absl::AnyInvocable<void(bool)> done) {
  Refresh(/*is_forced=*/true, cancellation,
          [self = shared_from_this(), done = std::move(done)]() mutable {
            bool has_moved = false;
            {
              MutexLock lock(self->mu_);
              const absl::StatusOr<NumericAddresses>& now = self->addresses_;
              has_moved = now.ok() && !self->last_reached_.empty() &&
                          absl::c_find_first_of(*now, self->last_reached_) == now->end();
            }
            done(has_moved);
          });
}

void Dialer::Refresh(bool is_forced, const Cancellation& cancellation,
                     absl::AnyInvocable<void()> then) {
  std::optional<Cancellation> end;
  absl::Duration patience = absl::InfiniteDuration();
  if (!numeric_) {
    MutexLock lock(mu_);
    if (!look_up_end_ && (is_forced || period_.has_passed())) StartLookUp();
    end = look_up_end_;
    if (addresses_.ok()) patience = period_.left();
  }
  if (!end || patience <= absl::ZeroDuration()) return then();
  WaitForAny(network_.timer(), {*end, cancellation}, patience, std::move(then));
}

void Dialer::StartLookUp() {
  period_ = Deadline(kLookUpPeriod);
  const bool has_started =
      RunOnLookUpThread([weak = weak_from_this(), look_up = look_up_, address = address_] {
        const absl::StatusOr<NumericAddresses> found = look_up(address);
        if (const auto self = weak.lock()) self->Adopt(found);
      });
  if (has_started) {
    look_up_end_.emplace();
  } else if (!addresses_.ok()) {
    addresses_ = Unavailable("There is no thread to look up ", address_);
  }
}

void Dialer::Adopt(const absl::StatusOr<NumericAddresses>& found) {
  std::optional<Cancellation> end;
  {
    MutexLock lock(mu_);
    if (found.ok() || !addresses_.ok()) addresses_ = found;
    period_ = Deadline(kLookUpPeriod);
    end.swap(look_up_end_);
  }
  end->Cancel(Cancelled("The look-up has ended"));
}

}  // namespace tensord
