#include "tensord/runtime/rpc/grpc_channel.h"

#include <limits>
#include <string_view>

#include "absl/time/clock.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/generic/generic_stub_callback.h"
#include "tensord/runtime/rpc/grpc_settings.h"

namespace tensord {
namespace {

// A handler that cancels a call gives a reason. This is all that its server's gRPC says.
constexpr std::string_view kCancelledByGrpc = "CANCELLED";

std::shared_ptr<grpc::Channel> NewChannel(const std::string& address, const OutgoingCalls& calls) {
  grpc::ChannelArguments arguments;
  for (const GrpcSetting& setting : kGrpcSettings) arguments.SetInt(setting.name, setting.value);
  // A task that starts late or restarts is noticed within a second.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  // The open connection is what tells the other task that our sessions are not abandoned.
  arguments.SetInt(GRPC_ARG_CLIENT_IDLE_TIMEOUT_MS, std::numeric_limits<int>::max());
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  // The scheme is explicit, or a host called "unix" would be taken for one.
  return grpc::CreateCustomChannel("dns:///" + address, calls.credentials, arguments);
}

// Takes `request`. `done` must keep `connection`.
void CallWithGrpc(const GrpcChannel::Connection& connection, const std::string& method,
                  const CallOptions& options, grpc::ByteBuffer& request, RawDone done) {
  struct UnaryCall {
    RawDone done;  // First, since what it keeps must outlast the rest.
    grpc::ClientContext context;
    grpc::ByteBuffer request;
    absl::StatusOr<grpc::ByteBuffer> response{std::in_place};
    Cancellation::Subscription by_caller;
    Cancellation::Subscription by_loss;
  };
  auto call = std::make_shared<UnaryCall>();
  call->request.Swap(&request);
  call->done = std::move(done);
  call->context.set_wait_for_ready(options.wait_for_task);
  if (options.timeout != absl::InfiniteDuration()) {
    call->context.set_deadline(absl::ToChronoTime(absl::Now() + options.timeout));
  }
  const auto cancel = [weak = std::weak_ptr(call)](const absl::Status& /*why*/) {
    if (const auto running = weak.lock()) running->context.TryCancel();
  };
  call->by_caller = options.cancellation.OnCancel(cancel);
  call->by_loss = connection.lost.OnCancel(cancel);
  grpc::GenericStubCallback(connection.channel)
      .UnaryCall(&call->context, method, {}, &call->request, &*call->response,
                 [call](const grpc::Status& outcome) {
                   call->request.Clear();
                   if (!outcome.ok()) return call->done(FromGrpc(outcome));
                   call->done(std::move(call->response));
                 });
}

// The error in words that say who ended the call, or else where it went.
absl::Status Explained(const absl::Status& error, const Cancellation& by_caller,
                       const GrpcChannel::Connection& connection) {
  for (const Cancellation* reason : {&by_caller, &connection.lost}) {
    if (reason->cancelled() && (absl::IsCancelled(error) || error == reason->status())) {
      return reason->status();
    }
  }
  if (absl::IsCancelled(error) && error.message() == kCancelledByGrpc) {
    return Unavailable("The task at ", connection.address,
                       " dropped the call, as it does when it stops");
  }
  if (!absl::IsUnavailable(error)) return error;
  return WithSuffix(error, absl::StrCat(" (calling ", connection.address, ")"));
}

}  // namespace

void OutgoingCalls::Shutdown() {
  shutdown.Cancel(Unavailable("The task is shutting down"));
  work.CloseAndWait();
}

GrpcChannel::GrpcChannel(std::string address, std::shared_ptr<OutgoingCalls> calls)
    : address_(std::move(address)), calls_(std::move(calls)) {}

std::shared_ptr<const GrpcChannel::Connection> GrpcChannel::NewConnection() const {
  auto connection = std::make_shared<Connection>();
  connection->address = address_;
  if (calls_->http2) {
    connection->dialer = std::make_shared<Http2Dialer>(*calls_->http2, address_, connection->lost);
  }
  connection->channel = NewChannel(address_, *calls_);
  connection->on_shutdown = calls_->shutdown.Propagate(connection->lost);
  return connection;
}

std::shared_ptr<const GrpcChannel::Connection> GrpcChannel::connection() const {
  MutexLock lock(current_->mu);
  if (!current_->connection) current_->connection = NewConnection();
  return current_->connection;
}

bool GrpcChannel::in_use() const {
  MutexLock lock(current_->mu);
  return current_->connection.use_count() > 1;
}

void GrpcChannel::Drop(const absl::Status& why) const {
  std::shared_ptr<const Connection> dropped;
  {
    MutexLock lock(current_->mu);
    dropped.swap(current_->connection);
  }
  if (dropped) dropped->lost.Cancel(why);
}

void GrpcChannel::CallRaw(const std::string& method, const CallOptions& options,
                          const google::protobuf::MessageLite& request, RawDone done) const {
  if (options.cancellation.cancelled()) return done(options.cancellation.status());
  InFlight::Ticket ticket = calls_->work.Enter();
  if (!ticket) return done(calls_->shutdown.status());
  absl::StatusOr<grpc::ByteBuffer> bytes = Serialize(request);
  if (!bytes.ok()) return done(bytes.status());
  const std::shared_ptr<const Connection> used = connection();
  RawDone end = [ticket = std::move(ticket), used, by_caller = options.cancellation,
                 done = std::move(done)](absl::StatusOr<grpc::ByteBuffer>&& response) mutable {
    RawDone once = std::move(done);
    if (response.ok()) return once(std::move(response));
    once(Explained(response.status(), by_caller, *used));
  };
  if (used->dialer && current_->uses_http2_client &&
      used->dialer->Call(method, options, *bytes, end)) {
    return;
  }
  CallWithGrpc(*used, method, options, *bytes, std::move(end));
}

}  // namespace tensord
