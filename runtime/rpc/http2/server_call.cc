#include "tensord/runtime/rpc/http2/server_call.h"

#include <iterator>
#include <utility>
#include <vector>

namespace tensord {
namespace {

constexpr std::pair<std::string_view, std::string_view> kResponseHeaders[] = {
    {":status", "200"},
    {"content-type", "application/grpc"},
};

absl::Status GivenUp() {
  return Cancelled("The caller cancelled the call, or its deadline passed");
}

}  // namespace

Http2ServerCall::Http2ServerCall(std::shared_ptr<Http2Connection> connection,
                                 const std::string& caller, const Handler& handler,
                                 InFlight::Ticket ticket)
    : ticket_(std::move(ticket)), connection_(std::move(connection)), handler_(handler) {
  options_.caller = caller;
}

void Http2ServerCall::Read(DoneWith<Request> done) {
  connection_->Locked([&] {
    reader_ = std::move(done);
    ServeReader();
  });
}

void Http2ServerCall::Write(const grpc::ByteBuffer& message, Done done) {
  connection_->Locked([&] {
    writer_ = std::move(done);
    is_closed_ || is_finished_ ? OnSent() : Send(message);
  });
}

void Http2ServerCall::Finish(const grpc::Status& status, const grpc::ByteBuffer* message) {
  OwnedHeaders trailers = HeadersOf(status);
  connection_->Locked([&] {
    if (std::exchange(is_finished_, true)) return;
    if (message != nullptr) Send(*message);
    if (has_responded_) return connection_->Finish(*this, std::move(trailers));
    std::vector all(std::begin(kResponseHeaders), std::end(kResponseHeaders));
    all.insert(all.end(), trailers.begin(), trailers.end());
    connection_->Respond(*this, all, /*has_body=*/false);
  });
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
                          message = std::move(unread_.front())]() mutable {
        absl::StatusOr<grpc::ByteBuffer> bytes =
            message.ok() ? std::exchange(*message, {}).Unpack(self->encoding_) : message.status();
        bytes.ok() ? reader(Request(*bytes)) : reader(bytes.status());
      });
      unread_.pop_front();
    }
  }
  connection_->SetPaused(*this, !unread_.empty());
}

void Http2ServerCall::OnHeader(std::string_view name, std::string_view value) {
  if (is_requested_) return;  // Other threads read these by now.
  if (name == ":path") path_ = value;
  if (name == "grpc-encoding") encoding_ = value;
}

void Http2ServerCall::OnRequested() {
  is_requested_ = true;
  connection_->Later([self = shared_from_this()] { self->handler_(self); });
}

void Http2ServerCall::OnMessage(absl::StatusOr<FramedMessage> message) {
  unread_.push_back(std::move(message));
  ServeReader();
}

void Http2ServerCall::OnPeerEnd() {
  caller_has_ended_ = true;
  ServeReader();
}

void Http2ServerCall::OnSent() {
  if (!writer_) return;
  connection_->Later([writer = std::exchange(writer_, nullptr), failed = is_closed_]() mutable {
    writer(failed ? GivenUp() : absl::OkStatus());
  });
}

void Http2ServerCall::OnClosed(const absl::Status& /*why*/) {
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
