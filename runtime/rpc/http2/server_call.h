#ifndef TENSORD_RUNTIME_RPC_HTTP2_SERVER_CALL_H_
#define TENSORD_RUNTIME_RPC_HTTP2_SERVER_CALL_H_

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tensord/platform/completion.h"
#include "tensord/platform/timer.h"
#include "tensord/runtime/core/call_options.h"
#include "tensord/runtime/rpc/http2/connection.h"

namespace tensord {

// The far end of a server's connection.
struct Http2Caller {
  const std::shared_ptr<CallerConnection> connection = std::make_shared<CallerConnection>();
  std::atomic<bool> is_eager = false;  // It has called EagerService.
};

// A call that a server has received, unary or streaming. Its handler must Finish it. Thread-safe,
// with one Read and one Write under way at most.
class Http2ServerCall final : public Http2Stream,
                              public std::enable_shared_from_this<Http2ServerCall> {
 public:
  using Handler = std::function<void(const std::shared_ptr<Http2ServerCall>&)>;
  using Request = std::optional<grpc::ByteBuffer>;

  // `connection` must keep `caller`. `handler` and `timer` must last as long as `ticket`.
  Http2ServerCall(std::shared_ptr<Http2Connection> connection, Http2Caller& caller,
                  const Handler& handler, Timer& timer, InFlight::Ticket ticket);

  const std::string& path() const { return path_; }
  // What the caller allowed the call when it began. Infinite if it has no deadline.
  absl::Duration timeout() const { return timeout_.value_or(absl::ZeroDuration()); }
  // Cancelled if the caller gives up or goes away, or its deadline passes.
  const CallOptions& options() const { return options_; }

  // Lifts the limits on its connection, if that is a stranger's.
  void AdmitCaller() const { connection_->Admit(); }

  // Gives nothing after the caller's last message.
  void Read(DoneWith<Request> done);
  void Write(const grpc::ByteBuffer& message, Done done);
  // With the last message, if any. Later calls do nothing.
  void Finish(const grpc::Status& status, const grpc::ByteBuffer* message = nullptr);
  // Finishes with `why`, and cancels the handler.
  void Abort(const absl::Status& why);

  // Whether it has a handler at work. An eager client keeps a stream open between its requests.
  // Needs the connection's lock.
  bool is_under_way() const;

 private:
  void OnHeader(std::string_view name, std::string_view value) override;
  void OnRequested() override;
  void OnMessage(absl::StatusOr<FramedMessage> message) override;
  void OnPeerEnd() override;
  void OnSent() override;
  void OnClosed(const absl::Status& why) override;

  void FinishLocked(const grpc::Status& status, const grpc::ByteBuffer* message)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(connection_->mu());
  bool MayMisleadCaller(const grpc::Status& status) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(connection_->mu());
  void Send(const grpc::ByteBuffer& message) ABSL_EXCLUSIVE_LOCKS_REQUIRED(connection_->mu());
  void ServeReader() ABSL_EXCLUSIVE_LOCKS_REQUIRED(connection_->mu());

  const InFlight::Ticket ticket_;
  const std::shared_ptr<Http2Connection> connection_;
  Http2Caller& caller_;
  const Handler& handler_;
  Timer& timer_;
  CallOptions options_;

  // Constant once the handler has the call.
  std::string path_;
  std::string encoding_;
  bool is_grpc_ = false;
  bool is_eager_ = false;
  absl::StatusOr<absl::Duration> timeout_ = absl::InfiniteDuration();
  Timer::Alarm deadline_;

  std::list<absl::StatusOr<FramedMessage>> unread_ ABSL_GUARDED_BY(connection_->mu());
  DoneWith<Request> reader_ ABSL_GUARDED_BY(connection_->mu());
  Done writer_ ABSL_GUARDED_BY(connection_->mu());
  bool is_requested_ ABSL_GUARDED_BY(connection_->mu()) = false;
  bool caller_has_ended_ ABSL_GUARDED_BY(connection_->mu()) = false;
  bool has_responded_ ABSL_GUARDED_BY(connection_->mu()) = false;
  bool is_finished_ ABSL_GUARDED_BY(connection_->mu()) = false;
  bool is_closed_ ABSL_GUARDED_BY(connection_->mu()) = false;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_HTTP2_SERVER_CALL_H_
