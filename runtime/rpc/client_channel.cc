#include "tensord/runtime/rpc/client_channel.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <limits>
#include <thread>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/generic/generic_stub_callback.h"
#include "grpcpp/security/credentials.h"
#include "tensord/platform/completion.h"

namespace tensord {
namespace {

// How soon a wait for a name or a connection notices that its call is over.
constexpr std::chrono::milliseconds kPollPeriod(10);
// How long a look-up may delay a call that has the last one's result.
constexpr absl::Duration kLookUpPatience = absl::Seconds(1);
constexpr absl::Duration kFirstPause = absl::Milliseconds(20);
constexpr absl::Duration kLongestPause = absl::Seconds(1);
constexpr int kMaxRefusals = 3;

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
  constexpr int kMost = std::numeric_limits<int>::max();
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMost);
  arguments.SetMaxSendMessageSize(kMost);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 8 << 20);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20);
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, address);  // The name that TLS checks.
  // The open connection is what tells the master that our sessions are not abandoned.
  arguments.SetInt(GRPC_ARG_CLIENT_IDLE_TIMEOUT_MS, kMost);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return arguments;
}

std::shared_ptr<grpc::ChannelCredentials> CredentialsOf(TlsContext* tls) {
  if (tls == nullptr) return grpc::InsecureChannelCredentials();
  tls->Reload();
  const TlsFiles files = tls->contents();
  return grpc::SslCredentials({files.ca, files.key, files.cert});
}

// The library makes a call again after GOAWAY, but not after REFUSED_STREAM, which it reports only
// in words.
bool WasRefusedUnread(const grpc::Status& status) {
  return status.error_code() == grpc::StatusCode::UNAVAILABLE &&
         absl::EndsWith(status.error_message(), "(Received RST_STREAM with error code 7))");
}

}  // namespace

// What ends a call early.
struct ClientChannel::Limits {
  absl::Status Check() const {
    RETURN_IF_ERROR(over.status());
    return deadline.has_passed() ? DeadlineExceeded("Deadline Exceeded") : absl::OkStatus();
  }

  Deadline deadline;
  Cancellation over;
};

absl::StatusOr<grpc::ByteBuffer> ClientChannel::CallRaw(
    const std::string& method, const CallOptions& options,
    const google::protobuf::MessageLite& request) const {
  const Limits limits{Deadline(options.timeout), {}};
  const Cancellation::Subscription by_caller = options.cancellation.Propagate(limits.over);
  const Cancellation::Subscription by_owner = abandoned_.Propagate(limits.over);
  ASSIGN_OR_RETURN(const grpc::ByteBuffer bytes, Serialize(request));
  for (int num_tries = 1;; ++num_tries) {
    ASSIGN_OR_RETURN(const Channel channel, Connect(limits, options.wait_for_task));
    const auto context = std::make_shared<grpc::ClientContext>();
    if (const absl::Duration left = limits.deadline.left(); left != absl::InfiniteDuration()) {
      context->set_deadline(absl::ToChronoTime(absl::Now() + left));
    }
    const Cancellation::Subscription on_cancel =
        limits.over.OnCancel([context](const absl::Status& /*why*/) { context->TryCancel(); });
    grpc::ByteBuffer response;
    const auto outcome = Await<grpc::Status>([&](const auto& done) {
      grpc::GenericStubCallback(channel).UnaryCall(context.get(), method, {}, &bytes, &response,
                                                   done);
    });
    if (outcome.ok()) return response;
    if (outcome.error_code() == grpc::StatusCode::CANCELLED) RETURN_IF_ERROR(limits.over.status());
    if (!WasRefusedUnread(outcome) || num_tries == kMaxRefusals) {
      return ExplainCallError(FromGrpc(outcome), address_, limits.deadline.has_passed());
    }
  }
}

ClientChannel::Channel ClientChannel::ReadyChannel() const {
  MutexLock lock(mu_);
  return channel_ && channel_->GetState(false) == GRPC_CHANNEL_READY ? channel_ : nullptr;
}

absl::StatusOr<ClientChannel::Channel> ClientChannel::Connect(const Limits& limits,
                                                              bool waits_for_task) const {
  for (absl::Duration pause = kFirstPause;; pause = std::min(1.5 * pause, kLongestPause)) {
    RETURN_IF_ERROR(limits.Check());
    if (Channel ready = ReadyChannel()) return ready;
    absl::StatusOr<Channel> tried = TryToConnect(limits);
    // Of threads that connect at once, all take the channel that is kept.
    if (Channel ready = ReadyChannel()) return ready;
    if (!waits_for_task) return tried;
    for (const Deadline end(pause); !end.has_passed() && limits.Check().ok();) {
      std::this_thread::sleep_for(kPollPeriod);
    }
  }
}

absl::StatusOr<ClientChannel::Channel> ClientChannel::TryToConnect(const Limits& limits) const {
  ASSIGN_OR_RETURN(const NumericAddresses addresses, LookUp(limits));
  Channel channel = grpc::CreateCustomChannel(TargetOf(addresses), CredentialsOf(tls_.get()),
                                              ArgumentsFor(address_));
  grpc_connectivity_state state = channel->GetState(/*try_to_connect=*/true);
  for (; state == GRPC_CHANNEL_IDLE || state == GRPC_CHANNEL_CONNECTING;
       state = channel->GetState(true)) {
    RETURN_IF_ERROR(limits.Check());
    channel->WaitForStateChange(state, std::chrono::system_clock::now() + kPollPeriod);
  }
  MutexLock lock(mu_);
  if (state == GRPC_CHANNEL_READY &&
      (!channel_ || channel_->GetState(false) != GRPC_CHANNEL_READY)) {
    channel_ = channel;
  }
  return channel;
}

// While a name cannot be looked up, its last addresses serve.
absl::StatusOr<NumericAddresses> ClientChannel::LookUp(const Limits& limits) const {
  if (std::optional<std::string> numeric = AsNumericAddress(address_))
    return NumericAddresses{*numeric};
  NumericAddresses last;
  {
    MutexLock lock(mu_);
    last = last_addresses_;
  }
  std::packaged_task look_up([address = address_] { return LookUpAddress(address); });
  auto result = look_up.get_future();
  if (!RunOnLookUpThread(std::move(look_up)))
    return Unavailable("There is no thread to look up ", address_);
  for (const Deadline patience(kLookUpPatience);
       result.wait_for(kPollPeriod) != std::future_status::ready;) {
    RETURN_IF_ERROR(limits.Check());
    if (!last.empty() && patience.has_passed()) return last;
  }
  absl::StatusOr<NumericAddresses> found = result.get();
  if (!found.ok()) return last.empty() ? found : last;
  MutexLock lock(mu_);
  return last_addresses_ = *found;
}

}  // namespace tensord
