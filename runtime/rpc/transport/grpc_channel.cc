#include "tensord/runtime/rpc/transport/grpc_channel.h"

#include <atomic>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "grpcpp/generic/generic_stub_callback.h"
#include "tensord/platform/thread_loan.h"

namespace tensord {
namespace {

// A handler that cancels a call gives a reason. This is all that its server's gRPC says.
constexpr std::string_view kCancelledByGrpc = "CANCELLED";
// Of one call, before it fails.
constexpr int kMaxRefusals = 3;

// The library makes a call again after GOAWAY, but not after REFUSED_STREAM, which it reports only
// in words.
bool WasRefusedUnread(const grpc::Status& status) {
  return status.error_code() == grpc::StatusCode::UNAVAILABLE &&
         absl::EndsWith(status.error_message(), "(Received RST_STREAM with error code 7))");
}

}  // namespace

struct GrpcChannel::State {
  State(std::string address, std::shared_ptr<OutgoingCalls> calls)
      : address(std::move(address)), calls(std::move(calls)) {}

  std::shared_ptr<const Connection> Connect() {
    MutexLock lock(mu);
    if (connection) return connection;
    auto made = std::make_shared<Connection>();
    if (calls->http2)
      made->dialer = std::make_shared<Http2Dialer>(*calls->http2, address, made->lost);
    made->channel = std::make_shared<ResolvingChannel>(address, calls->credentials, made->lost);
    made->on_shutdown = calls->shutdown.Propagate(made->lost);
    return connection = std::move(made);
  }

  const std::string address;
  const std::shared_ptr<OutgoingCalls> calls;
  Examiner examiner;
  std::atomic<bool> uses_http2_client = false;  // Orders nothing.
  Mutex mu;
  std::shared_ptr<const Connection> connection ABSL_GUARDED_BY(mu);
};

// One call, through all its attempts.
class GrpcChannel::UnaryCall : public std::enable_shared_from_this<UnaryCall> {
 public:
  // Takes `request`.
  UnaryCall(InFlight::Ticket ticket, std::shared_ptr<State> state, std::string method,
            const CallOptions& options, grpc::ByteBuffer& request, RawDone done)
      : ticket_(std::move(ticket)),
        state_(std::move(state)),
        connection_(state_->Connect()),
        method_(std::move(method)),
        options_{options.cancellation, Deadline(options.timeout), options.wait_for_task},
        done_(std::move(done)) {
    request_.Swap(&request);
  }

  // `options` are those that it was made with.
  void Start(const CallOptions& options) {
    if (connection_->dialer && state_->uses_http2_client) {
      RawDone end = [self = shared_from_this()](absl::StatusOr<grpc::ByteBuffer>&& response) {
        if (!response.ok() && IsRefusedStream(response.status())) return self->StartWithGrpc();
        self->OnAnswer(std::move(response));
      };
      const std::shared_ptr<Http2Dialer> dialer = connection_->dialer;
      if (dialer->Call(method_, options, request_, end)) return;
    }
    StartWithGrpc();
  }

 private:
  void StartWithGrpc() {
    const std::shared_ptr<ResolvingChannel> resolving = connection_->channel;
    resolving->Get(options_, [self = shared_from_this()](auto channel) {
      channel.ok() ? self->CallOn(*std::move(channel)) : self->OnAnswer(channel.status());
    });
  }

  void CallOn(std::shared_ptr<grpc::Channel> channel) {
    struct Attempt {
      std::shared_ptr<UnaryCall> call;  // First, since what it keeps must outlast the rest.
      grpc::ClientContext context;
      absl::StatusOr<grpc::ByteBuffer> response{std::in_place};
      Cancellation::Subscription by_caller;
      Cancellation::Subscription by_loss;
    };
    const auto attempt = std::make_shared<Attempt>();
    attempt->call = shared_from_this();
    attempt->context.set_wait_for_ready(options_.wait_for_task &&
                                        connection_->channel->is_numeric());
    if (const absl::Duration left = options_.deadline.left(); left != absl::InfiniteDuration()) {
      attempt->context.set_deadline(absl::ToChronoTime(absl::Now() + left));
    }
    const auto cancel = [weak = std::weak_ptr(attempt)](const absl::Status& /*why*/) {
      if (const auto running = weak.lock()) running->context.TryCancel();
    };
    attempt->by_caller = options_.cancellation.OnCancel(cancel);
    attempt->by_loss = connection_->lost.OnCancel(cancel);
    grpc::GenericStubCallback(std::move(channel))
        .UnaryCall(&attempt->context, method_, {}, &request_, &*attempt->response,
                   [attempt](const grpc::Status& outcome) {
                     const RationedThreadLoans ration;
                     UnaryCall& call = *attempt->call;
                     if (WasRefusedUnread(outcome) && ++call.num_refusals_ < kMaxRefusals) {
                       return call.StartWithGrpc();
                     }
                     if (!outcome.ok()) return call.OnAnswer(FromGrpc(outcome));
                     call.OnAnswer(std::move(attempt->response));
                   });
  }

  void OnAnswer(absl::StatusOr<grpc::ByteBuffer>&& response) {
    if (response.ok()) return End(std::move(response));
    const absl::Status& error = response.status();
    for (const Cancellation* reason : {&options_.cancellation, &connection_->lost}) {
      if (reason->cancelled() && (absl::IsCancelled(error) || error == reason->status())) {
        return End(reason->status());
      }
    }
    if (!state_->examiner || std::exchange(was_examined_, true)) return End(Explained(error));
    state_->examiner(method_, options_.cancellation, Explained(error),
                     [self = shared_from_this()](const absl::Status& verdict) {
                       if (!verdict.ok()) return self->End(verdict);
                       self->connection_ = self->state_->Connect();
                       self->StartWithGrpc();
                     });
  }

  // The error in words that say where the call went.
  absl::Status Explained(const absl::Status& error) const {
    // A server resets a call whose time is up, and its clock may be the faster.
    if (absl::IsCancelled(error) && options_.deadline.has_passed()) {
      return DeadlineExceeded("Deadline Exceeded");
    }
    if (absl::IsCancelled(error) && error.message() == kCancelledByGrpc) {
      return Unavailable("The task at ", state_->address,
                         " dropped the call, as it does when it stops");
    }
    if (!absl::IsUnavailable(error)) return error;
    return WithSuffix(error, absl::StrCat(" (calling ", state_->address, ")"));
  }

  void End(absl::StatusOr<grpc::ByteBuffer>&& outcome) {
    request_.Clear();
    std::exchange(done_, nullptr)(std::move(outcome));
  }

  const InFlight::Ticket ticket_;
  const std::shared_ptr<State> state_;
  std::shared_ptr<const Connection> connection_;
  const std::string method_;
  const ResolvingChannel::Request options_;
  grpc::ByteBuffer request_;
  RawDone done_;
  int num_refusals_ = 0;
  bool was_examined_ = false;
};

void OutgoingCalls::Shutdown() {
  shutdown.Cancel(Unavailable("The task is shutting down"));
  work.CloseAndWait();
}

GrpcChannel::GrpcChannel(std::string address, std::shared_ptr<OutgoingCalls> calls)
    : state_(std::make_shared<State>(std::move(address), std::move(calls))) {}

void GrpcChannel::ExamineErrorsWith(Examiner examiner) const {
  state_->examiner = std::move(examiner);
}

const std::string& GrpcChannel::address() const { return state_->address; }
OutgoingCalls& GrpcChannel::calls() const { return *state_->calls; }
void GrpcChannel::UseHttp2Client(bool use) const { state_->uses_http2_client = use; }

std::shared_ptr<const GrpcChannel::Connection> GrpcChannel::connection() const {
  return state_->Connect();
}

bool GrpcChannel::in_use() const {
  MutexLock lock(state_->mu);
  return state_->connection.use_count() > 1;
}

void GrpcChannel::Drop(const absl::Status& why, const Connection* only) const {
  std::shared_ptr<const Connection> dropped;
  {
    MutexLock lock(state_->mu);
    if (only == nullptr || only == state_->connection.get()) dropped.swap(state_->connection);
  }
  if (dropped) dropped->lost.Cancel(why);
}

void GrpcChannel::CallRaw(std::string method, const CallOptions& options,
                          const google::protobuf::MessageLite& request, RawDone done) const {
  if (options.cancellation.cancelled()) return done(options.cancellation.status());
  InFlight::Ticket ticket = calls().work.Enter();
  if (!ticket) return done(calls().shutdown.status());
  absl::StatusOr<grpc::ByteBuffer> bytes = Serialize(request);
  if (!bytes.ok()) return done(bytes.status());
  std::make_shared<UnaryCall>(std::move(ticket), state_, std::move(method), options, *bytes,
                              std::move(done))
      ->Start(options);
}

}  // namespace tensord
