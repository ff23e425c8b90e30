#ifndef TENSORD_RUNTIME_RPC_HTTP2_CONNECTION_H_
#define TENSORD_RUNTIME_RPC_HTTP2_CONNECTION_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "tensord/runtime/net/connection.h"
#include "tensord/runtime/net/strangers.h"
#include "tensord/runtime/rpc/http2/grpc_headers.h"
#include "tensord/runtime/rpc/http2/message_framing.h"

struct nghttp2_session;

namespace tensord {

// Whether the server refused the call before it did anything for it, so that it may be made again.
bool IsRefusedStream(const absl::Status& status);

// One call on an Http2Connection. All of it is guarded by the connection's lock.
class Http2Stream {
 public:
  virtual ~Http2Stream() = default;

 private:
  friend class Http2Connection;

  virtual void OnHeader(std::string_view name, std::string_view value) = 0;
  // At a server, the headers are complete.
  virtual void OnRequested() {}
  // No message follows an error.
  virtual void OnMessage(absl::StatusOr<FramedMessage> message) = 0;
  // The peer has sent all that it will.
  virtual void OnPeerEnd() = 0;
  // What was given to Send is on its way.
  virtual void OnSent() {}
  // The last event. `why` is OK if both ends finished.
  virtual void OnClosed(const absl::Status& why) = 0;

  int32_t id_ = 0;  // While it is open.

  MessageAssembler assembler_;
  bool ignores_input_ = false;
  bool is_paused_ = false;
  size_t unacknowledged_bytes_ = 0;
  // What waits for memory, or a stranger has sent beyond one small message; and whether that was
  // all.
  std::string withheld_;
  bool withholds_end_ = false;
  bool has_had_message_ = false;

  std::vector<grpc::Slice> unsent_;
  size_t next_slice_ = 0;
  size_t sent_of_slice_ = 0;
  size_t unsent_bytes_ = 0;
  bool is_finishing_ = false;
  OwnedHeaders trailers_;
};

// Either end of a connection that carries gRPC calls, with nghttp2 for HTTP/2 itself. Thread-safe.
class Http2Connection : public Connection {
 public:
  using Headers = absl::Span<const std::pair<std::string_view, std::string_view>>;

  // Holds the connection's lock. At its end it sends what was queued meanwhile, and runs what was
  // given to Later.
  class ABSL_SCOPED_LOCKABLE Lock {
   public:
    explicit Lock(Http2Connection& connection) ABSL_EXCLUSIVE_LOCK_FUNCTION(connection.mu_);
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() ABSL_UNLOCK_FUNCTION();

   private:
    const std::shared_ptr<Http2Connection> connection_;
  };

  ~Http2Connection() override;

  // Sends GOAWAY if the socket has room, and ends every stream with `why`.
  void Close(const absl::Status& why) override;
  // For a server whose open calls may all be made again. It tells the caller that none has been
  // seen, so that gRPC repeats them on a new connection, and waits for the caller to hang up.
  void ReferToSuccessor();
  // Lifts the limits on a stranger.
  void Admit();

  // For the annotations of those whose state the lock guards too.
  Mutex& mu() ABSL_LOCK_RETURNED(mu_) { return mu_; }
  void AssertHeld() const ABSL_ASSERT_EXCLUSIVE_LOCK(mu_) {}

  // Runs `work` once the lock is released.
  void Later(absl::AnyInvocable<void()> work) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    later_.push_back(std::move(work));
  }

  // The next five do nothing once their stream has closed.

  // For a server. With `has_body`, Send and Finish follow.
  void Respond(Http2Stream& stream, Headers headers, bool has_body)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // One at a time: the next must wait for OnSent.
  void Send(Http2Stream& stream, const grpc::ByteBuffer& message)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // Ends this direction after what was sent.
  void Finish(Http2Stream& stream, OwnedHeaders trailers = {}) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void Reset(Http2Stream& stream) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // While a stream is paused, the peer gets no more room to send on it.
  void SetPaused(Http2Stream& stream, bool is_paused) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  // Also once it has been decompressed.
  size_t max_message_bytes() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  // Whether a message waits for the peer's flow control, or for the socket.
  bool is_flushed() override;

 protected:
  enum class Role { kClient, kServer };

  // While a server's caller is a `stranger`, it may have 100 calls at a time, which may send 64 KiB
  // in all. Each call is given no more than one small message.
  Http2Connection(Role role, Network& network, std::unique_ptr<Stream> stream,
                  Strangers::Place stranger = nullptr);

  std::shared_ptr<Http2Connection> self() {
    return std::static_pointer_cast<Http2Connection>(shared_from_this());
  }

  // A server's stream for a call that begins.
  virtual std::shared_ptr<Http2Stream> Accept() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    return nullptr;
  }
  // The peer has shown that it speaks HTTP/2.
  virtual void OnSettings() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {}
  // The server has called ReferToSuccessor. The calls are refused next.
  virtual void OnReferred() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {}
  void OnClosed(const absl::Status& why) override;
  void Ping() override;

  // For a client. False once the connection is closed, is going away or has used up its ids.
  bool can_request() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // Whether a request would have to wait for another to end.
  bool is_at_stream_limit() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void Request(const std::shared_ptr<Http2Stream>& stream, Headers headers)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void SetNextStreamId(int32_t id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  using Streams = absl::flat_hash_map<int32_t, std::shared_ptr<Http2Stream>>;
  const Streams& streams() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) { return streams_; }

  Mutex mu_;

 private:
  struct Callbacks;

  // Null if there is no memory.
  nghttp2_session* NewSession(Role role);
  static absl::Status ErrorOf(int64_t result);

  absl::StatusOr<ReadResult> Read(Stream& stream) final;
  absl::Status FillQueue(SendQueue& queue) final;
  bool has_work() final;
  void RunWork() final { const Lock sends_and_runs(*this); }

  // Whether FillQueue has something to do.
  bool wants_write() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool is_spent() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // A failure closes the connection at its next write.
  void Check(int64_t nghttp2_result) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // Only the reader `may_pause`.
  void Deliver(Http2Stream& stream, std::string_view bytes, bool may_pause)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void DeliverWithheld(bool may_pause) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  absl::StatusOr<std::optional<grpc::Slice>> AllocateMessage(size_t bytes, bool may_pause)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void EndInput(Http2Stream& stream) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // Gives the peer room for more bytes on the connection.
  void AcknowledgeBytes() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void OpenWindow() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  Http2Stream* Find(int32_t id) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const Role role_;
  nghttp2_session* const session_ ABSL_PT_GUARDED_BY(mu_);
  Streams streams_ ABSL_GUARDED_BY(mu_);
  std::vector<absl::AnyInvocable<void()>> later_ ABSL_GUARDED_BY(mu_);
  absl::Status failure_ ABSL_GUARDED_BY(mu_);
  bool is_closed_ ABSL_GUARDED_BY(mu_) = false;
  bool has_referred_ ABSL_GUARDED_BY(mu_) = false;

  Strangers::Place stranger_ ABSL_GUARDED_BY(mu_);
  size_t unacknowledged_bytes_ ABSL_GUARDED_BY(mu_) = 0;
  int num_resets_as_stranger_ ABSL_GUARDED_BY(mu_) = 0;

  // The DATA frame that is being received, and how much of it has yet to come.
  int32_t arriving_stream_ ABSL_GUARDED_BY(mu_) = 0;
  size_t arriving_bytes_ ABSL_GUARDED_BY(mu_) = 0;
  bool has_message_awaiting_memory_ ABSL_GUARDED_BY(mu_) = false;

  SendQueue* queue_ ABSL_GUARDED_BY(mu_) = nullptr;  // During FillQueue.
  // Large messages go a frame at a time, and whatever else is ready goes between the frames.
  bool sent_large_frame_ ABSL_GUARDED_BY(mu_) = false;
  std::vector<int32_t> held_back_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_HTTP2_CONNECTION_H_
