#include "tensord/runtime/rpc/transport/resolving_channel.h"

#include <pthread.h>

#include <algorithm>
#include <limits>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "grpcpp/create_channel.h"
#include "tensord/runtime/rpc/transport/grpc_settings.h"

namespace tensord {
namespace {

// The time between look-ups, and how long one may delay a call that has the last one's result.
constexpr absl::Duration kLookUpPeriod = absl::Seconds(1);
constexpr absl::Duration kFirstPause = absl::Milliseconds(1);
constexpr absl::Duration kLongestPause = absl::Milliseconds(100);

// A target has one family, so among IPv6 addresses one of IPv4 is written as mapped.
std::string TargetOf(const NumericAddresses& addresses) {
  const auto is_v6 = [](const std::string& address) { return absl::StartsWith(address, "["); };
  if (absl::c_none_of(addresses, is_v6)) return "ipv4:" + absl::StrJoin(addresses, ",");
  return "ipv6:" + absl::StrJoin(addresses, ",", [&](std::string* out, const std::string& address) {
           *out += is_v6(address) ? absl::StrReplaceAll(address, {{"%", "%25"}})
                                  : "[::ffff:" + absl::StrReplaceAll(address, {{":", "]:"}});
         });
}

grpc::ChannelArguments ArgumentsFor(const std::string& address) {
  grpc::ChannelArguments arguments;
  for (const GrpcSetting& setting : kGrpcSettings) {
    // Only the full stack makes a call again that the server has refused unread, as after GOAWAY.
    if (std::string_view(setting.name) == GRPC_ARG_MINIMAL_STACK) continue;
    arguments.SetInt(setting.name, setting.value);
  }
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, address);  // The name that TLS checks.
  // A task that starts late or restarts is noticed within a second.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // The open connection is what tells the other task that our sessions are not abandoned.
  arguments.SetInt(GRPC_ARG_CLIENT_IDLE_TIMEOUT_MS, std::numeric_limits<int>::max());
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  return arguments;
}

bool IsConnected(const ResolvingChannel::Channel& channel, bool try_to_connect = false) {
  return channel && channel->GetState(try_to_connect) == GRPC_CHANNEL_READY;
}

// No one joins it, since a look-up cannot be interrupted and must not delay an exit.
bool RunDetached(absl::AnyInvocable<void()> work) {
  using Work = absl::AnyInvocable<void()>;
  const auto run = [](void* given) -> void* {
    pthread_setname_np(pthread_self(), "tensord-names");
    (*std::unique_ptr<Work>(static_cast<Work*>(given)))();
    return nullptr;
  };
  auto* const owned = new Work(std::move(work));
  pthread_t thread = {};
  if (pthread_create(&thread, nullptr, run, owned) == 0) return pthread_detach(thread) == 0;
  delete owned;
  return false;
}

}  // namespace

ResolvingChannel::ResolvingChannel(std::string address,
                                   std::shared_ptr<grpc::ChannelCredentials> credentials,
                                   Cancellation lost, LookUp look_up)
    : address_(std::move(address)),
      credentials_(std::move(credentials)),
      lost_(std::move(lost)),
      look_up_(std::move(look_up)) {
  if (const std::optional<std::string> numeric = AsNumericAddress(address_)) {
    is_numeric_ = true;
    MutexLock lock(mu_);
    Open({*numeric});
  }
}

ResolvingChannel::Channel ResolvingChannel::current() const {
  MutexLock lock(mu_);
  return channel_;
}

void ResolvingChannel::Get(const Request& request, DoneWith<Channel> done) {
  if (Channel channel = current(); is_numeric_ || IsConnected(channel)) {
    return done(std::move(channel));
  }
  Poll(request, kFirstPause, std::move(done));
}

void ResolvingChannel::Poll(const Request& request, absl::Duration pause, DoneWith<Channel> done) {
  std::vector<Cancellation> signals = {request.cancellation, lost_};
  for (const Cancellation& signal : signals) {
    if (signal.cancelled()) return done(signal.status());
  }
  if (request.deadline.has_passed()) return done(DeadlineExceeded("Deadline Exceeded"));
  absl::StatusOr<Channel> outcome;
  bool is_settled = false;
  {
    MutexLock lock(mu_);
    if (!look_up_end_ && period_.has_passed()) StartLookUp();
    if (look_up_end_) signals.push_back(*look_up_end_);
    is_settled = !look_up_end_ || (channel_ && period_.has_passed());
    if (is_settled) outcome = channel_ ? absl::StatusOr<Channel>(channel_) : failure_;
  }
  if (is_settled && (!request.wait_for_task ||
                     (outcome.ok() && IsConnected(*outcome, /*try_to_connect=*/true)))) {
    return done(std::move(outcome));
  }
  WaitForAny(signals, std::min(pause, request.deadline.left()),
             [self = shared_from_this(), request, pause, done = std::move(done)]() mutable {
               self->Poll(request, std::min(2 * pause, kLongestPause), std::move(done));
             });
}

void ResolvingChannel::CheckMoved(absl::AnyInvocable<void(bool)> done) {
  std::optional<Cancellation> end;
  if (!is_numeric_) {
    MutexLock lock(mu_);
    if (!look_up_end_) StartLookUp();
    end = look_up_end_;
  }
  if (!end) return done(false);
  WaitForAny({*end, lost_}, kLookUpPeriod,
             [self = shared_from_this(), done = std::move(done)]() mutable {
               bool has_moved = false;
               {
                 MutexLock lock(self->mu_);
                 has_moved = std::exchange(self->has_moved_, false);
               }
               done(has_moved);
             });
}

void ResolvingChannel::StartLookUp() {
  period_ = Deadline(kLookUpPeriod);
  const bool has_started =
      RunDetached([weak = weak_from_this(), look_up = look_up_, address = address_] {
        const absl::StatusOr<NumericAddresses> found = look_up(address);
        std::optional<Cancellation> end;
        if (const auto self = weak.lock()) end = self->Adopt(found);
        if (end) end->Cancel(Cancelled("The look-up has ended"));
      });
  if (has_started) {
    look_up_end_.emplace();
  } else {
    failure_ = Unavailable("There is no thread to look up ", address_);
  }
}

// While a name cannot be looked up, its last addresses serve.
Cancellation ResolvingChannel::Adopt(const absl::StatusOr<NumericAddresses>& found) {
  MutexLock lock(mu_);
  failure_ = found.status();
  period_ = Deadline(kLookUpPeriod);
  if (found.ok()) {
    const bool is_connected = IsConnected(channel_);
    has_moved_ = is_connected && absl::c_find_first_of(*found, addresses_) == found->end();
    if (!is_connected && !absl::c_is_permutation(*found, addresses_)) Open(*found);
  }
  return *std::exchange(look_up_end_, std::nullopt);
}

void ResolvingChannel::Open(const NumericAddresses& addresses) {
  addresses_ = addresses;
  channel_ = grpc::CreateCustomChannel(TargetOf(addresses), credentials_, ArgumentsFor(address_));
}

}  // namespace tensord
