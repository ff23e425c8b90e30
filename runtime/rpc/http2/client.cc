#include "tensord/runtime/rpc/http2/client.h"

#include <iterator>
#include <optional>

#include "tensord/runtime/rpc/http2/grpc_headers.h"

namespace tensord {
namespace {

// A stock server hangs up on frequent PING frames, and answers GetStatus on the threads that run
// its kernels, which may all be busy for minutes. A method that does not exist is refused by its
// network threads, and that shows life as well.
constexpr std::string_view kNoSuchMethod = "/tensorflow.WorkerService/TensordHeartbeat";

}  // namespace

class Http2Client::UnaryCall final : public Http2Stream,
                                     public std::enable_shared_from_this<UnaryCall> {
 public:
  explicit UnaryCall(std::shared_ptr<Http2Connection> connection)
      : connection_(std::move(connection)) {}

  // These two need the lock.
  void Expect(RawDone done) { done_ = std::move(done); }
  void GiveUpAfter(Timer& timer, absl::Duration timeout) {
    deadline_ = timer.After(timeout, [cancel = Canceller()]() mutable {
      cancel(DeadlineExceeded("Deadline Exceeded"));
    });
  }

  void GiveUpWith(const Cancellation& cancellation) {
    on_cancel_ = cancellation.OnCancel(Canceller());
  }

 private:
  Done Canceller() {
    return [weak = weak_from_this()](const absl::Status& why) {
      const std::shared_ptr<UnaryCall> call = weak.lock();
      if (!call) return;
      const Lock lock(*call->connection_);
      call->Abandon(why);
    };
  }

  void Abandon(const absl::Status& why) {
    connection_->AssertHeld();
    if (!done_) return;
    Fail(why);
    connection_->Reset(*this);
  }

  void Fail(absl::Status why) {
    connection_->AssertHeld();
    if (!done_) return;
    connection_->Later(
        [done = std::exchange(done_, nullptr), why = std::move(why)]() mutable { done(why); });
  }

  void OnHeader(std::string_view name, std::string_view value) override {
    if (name == "grpc-encoding") encoding_ = value;
    status_.Add(name, value);
  }

  void OnMessage(absl::StatusOr<FramedMessage> message) override {
    if (!status_.is_grpc()) {
      const grpc::Status status = status_.status();
      return Abandon(status.ok() ? Internal("The answer is not gRPC's") : FromGrpc(status));
    }
    if (!message.ok()) return Abandon(message.status());
    if (response_) return Abandon(Internal("The call has more than one response"));
    response_ = *std::move(message);
  }

  void OnPeerEnd() override {
    connection_->AssertHeld();
    if (const grpc::Status status = status_.status(); !status.ok()) return Fail(FromGrpc(status));
    if (!response_) return Fail(Internal("The call has no response"));
    if (!done_) return;
    connection_->Later([done = std::exchange(done_, nullptr), response = *std::move(response_),
                        encoding = encoding_]() mutable {
      absl::StatusOr<grpc::ByteBuffer> bytes = std::exchange(response, {}).Unpack(encoding);
      done(std::move(bytes));
    });
  }

  void OnClosed(const absl::Status& why) override {
    if (done_) Fail(why.ok() ? Internal("The call ended with no status") : why);
  }

  const std::shared_ptr<Http2Connection> connection_;
  RawDone done_;
  StatusParser status_;
  std::string encoding_;
  std::optional<FramedMessage> response_;
  Timer::Alarm deadline_;
  Cancellation::Subscription on_cancel_;
};

Http2Client::Http2Client(Network& network, std::unique_ptr<Stream> stream, std::string address,
                         Observer observer)
    : Http2Connection(Role::kClient, network, std::move(stream)),
      timer_(network.timer()),
      address_(std::move(address)),
      scheme_(network.tls() == nullptr ? "http" : "https"),
      on_ready_(std::move(observer.on_ready)),
      on_silence_(std::move(observer.on_silence)),
      on_referral_(std::move(observer.on_referral)) {}

bool Http2Client::Call(std::string_view method, const CallOptions& options,
                       const grpc::ByteBuffer& request, RawDone& done) {
  const bool has_timeout = options.timeout != absl::InfiniteDuration();
  const std::string timeout = has_timeout ? FormatTimeout(options.timeout) : "";
  const std::pair<std::string_view, std::string_view> headers[] = {
      {":method", "POST"},
      {":scheme", scheme_},
      {":path", method},
      {":authority", address_},
      {"te", "trailers"},
      {"content-type", kGrpcContentType},
      {"grpc-accept-encoding", kAcceptedEncodings},
      {kTimeoutHeader, timeout},
  };
  const Cancellation cancellation = options.cancellation;  // `options` may end with the call.
  const auto call = std::make_shared<UnaryCall>(self());
  {
    const Lock lock(*this);
    if (!can_request()) return false;
    call->Expect(std::move(done));
    if (has_timeout) call->GiveUpAfter(timer_, options.timeout);
    Request(call, {headers, std::size(headers) - (has_timeout ? 0 : 1)});
    Send(*call, request);
    Finish(*call);
  }
  call->GiveUpWith(cancellation);
  return true;
}

void Http2Client::ReportReady(const absl::Status& outcome) {
  if (!on_ready_) return;
  Later([on_ready = std::exchange(on_ready_, nullptr), outcome]() mutable { on_ready(outcome); });
}

void Http2Client::OnClosed(const absl::Status& why) {
  Http2Connection::OnClosed(why);
  const Lock lock(*this);
  ReportReady(why);
}

// Once the count has begun it goes on, although the steps that wait may time out meanwhile.
bool Http2Client::IsPeerAwaited() {
  if (liveness().value_or(Liveness{}).silent_beats > 0) return true;
  MutexLock lock(mu_);
  return on_ready_ || streams().size() > (is_pinging_ ? 1 : 0);
}

void Http2Client::Ping() {
  bool can_call = false;
  {
    MutexLock lock(mu_);
    if (is_pinging_) return;
    is_pinging_ = can_call = can_request() && !is_at_stream_limit();
  }
  if (!can_call) return Http2Connection::Ping();
  RawDone answered = [this, kept = self()](const auto& /*refusal*/) {
    MutexLock lock(mu_);
    is_pinging_ = false;
  };
  if (!Call(kNoSuchMethod, {}, {}, answered)) answered(Unavailable("The connection was closed"));
}

void Http2Client::OnPeerSilent() {
  const absl::Status why = NotAnswering(address_, peer_timeout());
  if (on_silence_) on_silence_(why);
  Close(why);
}

absl::Status NotAnswering(std::string_view address, absl::Duration peer_timeout) {
  return Unavailable("The task at ", address, " has not answered for ",
                     absl::FormatDuration(peer_timeout),
                     " (--peer_timeout_seconds). It may be frozen or cut off.");
}

}  // namespace tensord
