#include "tensord/runtime/rpc/http2/server_call.h"

#include <iterator>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "tensord/runtime/core/fault_options.h"
#include "tensord/runtime/rpc/coding/grpc_coding.h"
#include "tensord/runtime/rpc/http2/grpc_headers.h"

namespace tensord {
namespace {

constexpr std::pair<std::string_view, std::string_view> kResponseHeaders[] = {
    {":status", "200"},
    {"content-type", kGrpcContentType},
    {"grpc-accept-encoding", kAcceptedEncodings},
};
constexpr std::pair<std::string_view, std::string_view> kNotGrpcHeaders[] = {{":status", "415"}};

// No value that is understood is longer, and a stranger should not have more kept.
constexpr size_t kMaxHeaderBytes = 256;

absl::Status PastDeadline() { return DeadlineExceeded("Deadline Exceeded"); }

absl::Status GivenUp() {
  return Cancelled("The caller cancelled the call, or its deadline passed");
}

}  // namespace

Http2ServerCall::Http2ServerCall(std::shared_ptr<Http2Connection> connection, Http2Caller& caller,
                                 const Handler& handler, Timer& timer, InFlight::Ticket ticket)
    : ticket_(std::move(ticket)),
      connection_(std::move(connection)),
      caller_(caller),
      handler_(handler),
      timer_(timer) {
  options_.caller = caller.connection;
}

void Http2ServerCall::Read(DoneWith<Request> done) {
  const Http2Connection::Lock lock(*connection_);
  reader_ = std::move(done);
  ServeReader();
}

void Http2ServerCall::Write(const grpc::ByteBuffer& message, Done done) {
  const Http2Connection::Lock lock(*connection_);
  writer_ = std::move(done);
  is_closed_ || is_finished_ ? OnSent() : Send(message);
}

void Http2ServerCall::Finish(const grpc::Status& status, const grpc::ByteBuffer* message) {
  const Http2Connection::Lock lock(*connection_);
  FinishLocked(status, message);
}

void Http2ServerCall::Abort(const absl::Status& why) {
  const Http2Connection::Lock lock(*connection_);
  if (is_finished_) return;
  FinishLocked(ToGrpc(why), nullptr);
  connection_->Later(
      [self = shared_from_this()] { self->options_.cancellation.Cancel(GivenUp()); });
}

bool Http2ServerCall::is_under_way() const {
  connection_->AssertHeld();
  return !is_eager_ || (!is_finished_ && !reader_);
}

void Http2ServerCall::FinishLocked(const grpc::Status& status, const grpc::ByteBuffer* message) {
  if (std::exchange(is_finished_, true)) return;
  OwnedHeaders trailers = MayMisleadCaller(status)
                              ? HeadersOf({grpc::StatusCode::CANCELLED, status.error_message()})
                              : HeadersOf(status);
  if (message != nullptr) Send(*message);
  if (has_responded_) return connection_->Finish(*this, std::move(trailers));
  std::vector all(std::begin(kResponseHeaders), std::end(kResponseHeaders));
  all.insert(all.end(), trailers.begin(), trailers.end());
  connection_->Respond(*this, all, /*has_body=*/false);
}

// What fails while a caller is paused most likely fails for that reason. But when a stock worker
// wakes, ClusterCoordinator counts any UNAVAILABLE from a ps against that ps. After CANCELLED it
// only runs the closure again.
bool Http2ServerCall::MayMisleadCaller(const grpc::Status& status) const {
  return status.error_code() == grpc::StatusCode::UNAVAILABLE && caller_.is_eager &&
         connection_->liveness().value_or(Connection::Liveness{}).silent_beats >=
             kHeartbeatsPerTimeout / 2 &&
         (is_eager_ || path_ == "/tensorflow.WorkerService/RecvTensor");
}

void Http2ServerCall::Send(const grpc::ByteBuffer& message) {
  if (!std::exchange(has_responded_, true)) {
    connection_->Respond(*this, kResponseHeaders, /*has_body=*/true);
  }
  connection_->Send(*this, message);
}

void Http2ServerCall::ServeReader() {
  if (reader_ && (is_closed_ || caller_has_ended_ || !unread_.empty())) {
    if (is_closed_ || unread_.empty()) {
      connection_->Later([reader = std::exchange(reader_, nullptr), failed = is_closed_]() mutable {
        failed ? reader(GivenUp()) : reader(Request());
      });
    } else {
      connection_->Later([self = shared_from_this(), reader = std::exchange(reader_, nullptr),
                          message = std::move(unread_.front()),
                          max_bytes = connection_->max_message_bytes()]() mutable {
        absl::StatusOr<grpc::ByteBuffer> bytes =
            message.ok() ? std::exchange(*message, {}).Unpack(self->encoding_, max_bytes)
                         : message.status();
        bytes.ok() ? reader(Request(*bytes)) : reader(bytes.status());
      });
      unread_.pop_front();
    }
  }
  connection_->SetPaused(*this, !unread_.empty());
}

void Http2ServerCall::OnHeader(std::string_view name, std::string_view value) {
  connection_->AssertHeld();
  if (is_requested_) return;  // Other threads read these by now.
  value = value.substr(0, kMaxHeaderBytes);
  if (name == ":path") path_ = value;
  if (name == "content-type") is_grpc_ = absl::StartsWith(value, kGrpcContentType);
  if (name == "grpc-encoding") encoding_ = value;
  if (name == kTimeoutHeader) timeout_ = ParseTimeout(value);
}

void Http2ServerCall::OnRequested() {
  connection_->AssertHeld();
  is_requested_ = true;
  if (!is_grpc_) {
    is_finished_ = true;
    return connection_->Respond(*this, kNotGrpcHeaders, /*has_body=*/false);
  }
  if (!timeout_.ok()) return FinishLocked(ToGrpc(timeout_.status()), nullptr);
  if (*timeout_ == absl::ZeroDuration()) return FinishLocked(ToGrpc(PastDeadline()), nullptr);
  if (*timeout_ != absl::InfiniteDuration()) {
    deadline_ = timer_.After(*timeout_, [weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->Abort(PastDeadline());
    });
  }
  is_eager_ = absl::StartsWith(path_, "/tensorflow.eager.");
  if (is_eager_) caller_.is_eager = true;
  connection_->Later([self = shared_from_this()] { self->handler_(self); });
}

void Http2ServerCall::OnMessage(absl::StatusOr<FramedMessage> message) {
  connection_->AssertHeld();
  unread_.push_back(std::move(message));
  ServeReader();
}

void Http2ServerCall::OnPeerEnd() {
  connection_->AssertHeld();
  caller_has_ended_ = true;
  ServeReader();
}

void Http2ServerCall::OnSent() {
  connection_->AssertHeld();
  if (!writer_) return;
  connection_->Later([writer = std::exchange(writer_, nullptr), failed = is_closed_]() mutable {
    writer(failed ? GivenUp() : absl::OkStatus());
  });
}

void Http2ServerCall::OnClosed(const absl::Status& /*why*/) {
  connection_->AssertHeld();
  is_closed_ = true;
  unread_.clear();
  if (!is_finished_) {
    connection_->Later(
        [self = shared_from_this()] { self->options_.cancellation.Cancel(GivenUp()); });
  }
  ServeReader();
  OnSent();
}

}  // namespace tensord
