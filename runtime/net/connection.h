#ifndef TENSORD_RUNTIME_NET_CONNECTION_H_
#define TENSORD_RUNTIME_NET_CONNECTION_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <thread>

#include "tensord/lib/framework/cancellation.h"
#include "tensord/platform/backpressure.h"
#include "tensord/runtime/net/heartbeat.h"
#include "tensord/runtime/net/network.h"
#include "tensord/runtime/net/send_queue.h"

namespace tensord {

// A stream that the poller serves, and whose peer has a heartbeat. Subclasses add a protocol.
//
// One thread at a time reads, and one at a time writes. The thread that the socket wakes reads, and
// acts on what it has read. The thread that makes a message writes it, unless it is large or the
// socket is full: then one of the poller's does. Thread-safe.
class Connection : public Poller::Watcher,
                   public Network::Member,
                   public std::enable_shared_from_this<Connection> {
 public:
  struct Liveness {
    int silent_beats;  // As in Heartbeat.
    absl::Time last_heard;
  };

  // From now on the poller keeps this object, until it closes: by an error, by Close, or when
  // `closing` is cancelled.
  void Start(const Cancellation& closing);
  // The first reason is kept.
  void Close(const absl::Status& why) override;

  // Has FillQueue called, at the end of this thread's BatchScope if it is in one. Hold no lock.
  void Flush();
  // Whether all that FillQueue has had to give has left.
  bool is_flushed() override;
  // Nothing once it has closed.
  std::optional<Liveness> liveness() const;

  void OnReady(Poller::Events events) final;

 protected:
  enum class ReadResult {
    kDrained,
    kMayHaveMore,
    kReplaced,  // Another thread has called ReadOn.
  };

  // `network` must last until this has closed. A thread hands writing over to the poller rather
  // than copy more than `max_inline_bytes`.
  Connection(Network& network, std::unique_ptr<Stream> stream, size_t max_inline_bytes);

  // Each of the next three is called by one thread at a time, and an error closes the connection.
  virtual absl::StatusOr<ReadResult> Read(Stream& stream) = 0;
  // The queue is empty. This is called again for as long as it adds something.
  virtual absl::Status FillQueue(SendQueue& queue) = 0;
  // Once, and never during a Read.
  virtual void OnClosed(const absl::Status& why) = 0;

  // Work that reading or writing has left, and that may be slow. It runs once another thread can
  // read and write in this one's place.
  virtual bool has_work() { return false; }
  virtual void RunWork() {}

  // For the heartbeat. A ping must make a running peer send something.
  virtual bool IsPeerAwaited() = 0;
  virtual void Ping() = 0;
  virtual void OnPeerSilent() = 0;

  // For Read, as Backpressure::Sender::TryAllocate. After false, Read should soon return. It is
  // called again when another try is due, and not before.
  bool TryAllocate(size_t bytes, absl::FunctionRef<bool()> has_unfinished,
                   absl::FunctionRef<bool()> allocate);
  // Makes this thread the reader, in the place of one that is stuck in Read.
  void ReadOn();
  // As Flush, but at once.
  void WriteNow();
  bool is_writing() const;
  absl::Duration peer_timeout() const { return peer_timeout_; }

 private:
  void Beat() final;
  // These two need the writer's role.
  void Write(bool is_inline);
  bool HasBytesToWrite() const { return queue_.size() > 0 || stream_->has_unsent_bytes(); }
  // Hands a role on to a thread of the poller.
  void PostRead() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void PostWrite() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // The reader's role stays taken meanwhile.
  void PauseReading() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // For whichever role is free to be woken. Bytes that came during a read would otherwise wake one
  // thread after another, each for nothing.
  void AwaitEvent() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  Network& network_;
  const std::unique_ptr<Stream> stream_;
  const size_t max_inline_bytes_;
  const absl::Duration peer_timeout_;
  Cancellation::Subscription on_closing_;
  SendQueue queue_;  // The writer's.
  // These two are the reader's.
  Backpressure::Sender sender_;
  bool must_pause_ = false;

  mutable Mutex mu_;
  absl::Status closed_ ABSL_GUARDED_BY(mu_);
  Heartbeat heartbeat_ ABSL_GUARDED_BY(mu_);

  bool is_reading_ ABSL_GUARDED_BY(mu_) = false;
  // At first too, since TLS may hold bytes that the socket no longer has.
  bool must_read_ ABSL_GUARDED_BY(mu_) = true;
  bool peer_has_ended_ ABSL_GUARDED_BY(mu_) = false;
  bool awaits_memory_ ABSL_GUARDED_BY(mu_) = false;  // From a pause until a read that needs none.
  bool is_paused_ ABSL_GUARDED_BY(mu_) = false;
  Timer::Alarm resume_ ABSL_GUARDED_BY(mu_);

  bool is_writing_ ABSL_GUARDED_BY(mu_) = false;
  bool must_write_ ABSL_GUARDED_BY(mu_) = false;
  // The writer's role then goes to the thread that the poller tells of room.
  bool awaits_room_ ABSL_GUARDED_BY(mu_) = false;
  std::thread::id flush_deferred_by_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_NET_CONNECTION_H_
