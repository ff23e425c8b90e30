#include "tensord/runtime/net/connection.h"

#include <utility>

#include "tensord/platform/batch.h"
#include "tensord/platform/exception_status.h"

namespace tensord {
namespace {

// After this much, the writer sees to the work that its writes have left.
constexpr size_t kBytesPerTurn = size_t{4} << 20;

}  // namespace

Connection::Connection(Network& network, std::unique_ptr<Stream> stream, size_t max_inline_bytes)
    : network_(network),
      stream_(std::move(stream)),
      max_inline_bytes_(max_inline_bytes),
      peer_timeout_(network.peer_timeout()),
      heartbeat_(peer_timeout_) {}

void Connection::Start(const Cancellation& closing) {
  on_closing_ = closing.OnCancel([weak = weak_from_this()](const absl::Status& why) {
    if (const auto self = weak.lock()) self->Close(why);
  });
  absl::Status status = network_.Add(shared_from_this());
  {
    MutexLock lock(mu_);
    if (!closed_.ok()) return;
    if (status.ok()) status = network_.poller().Watch(stream_->socket(), shared_from_this());
  }
  status.ok() ? Flush() : Connection::Close(status);
}

void Connection::Close(const absl::Status& why) {
  const std::shared_ptr<Connection> self = shared_from_this();
  SendQueue unsent;  // It may share variables, and is freed after the lock is released.
  {
    MutexLock lock(mu_);
    if (!closed_.ok()) return;
    closed_ = why;
    stream_->socket().Break();
    network_.poller().Forget(stream_->socket());
    if (std::exchange(awaits_room_, false)) std::swap(unsent, queue_);
    if (std::exchange(is_paused_, false)) {
      resume_ = {};
      sender_.Leave();
    } else if (is_reading_) {
      return;  // The reader will see to it.
    }
  }
  OnClosed(why);
}

void Connection::OnReady(Poller::Events events) {
  bool reads = false;
  bool writes = false;
  {
    MutexLock lock(mu_);
    if (!closed_.ok()) return;
    peer_has_ended_ |= events.has_ended;
    must_read_ |= events.is_readable;
    reads = must_read_ && !std::exchange(is_reading_, true);
    writes = events.is_writable && std::exchange(awaits_room_, false);
    if (!is_reading_ || awaits_room_) AwaitEvent();
    if (reads && writes) PostWrite();
  }
  if (reads) return ReadOn();
  if (writes) Write(/*is_inline=*/false);
}

void Connection::AwaitEvent() {
  network_.poller().WatchOnce(stream_->socket(), {!is_reading_, awaits_room_});
}

void Connection::PostRead() {
  network_.poller().Post([self = shared_from_this()] { self->ReadOn(); });
}

void Connection::PostWrite() {
  network_.poller().Post([self = shared_from_this()] { self->Write(/*is_inline=*/false); });
}

bool Connection::TryAllocate(size_t bytes, absl::FunctionRef<bool()> has_unfinished,
                             absl::FunctionRef<bool()> allocate) {
  const bool is_settled = sender_.TryAllocate(bytes, has_unfinished, allocate);
  must_pause_ |= !is_settled;
  return is_settled;
}

void Connection::PauseReading() {
  is_paused_ = true;
  resume_ = network_.heartbeat_timer().After(sender_.retry_delay(), [weak = weak_from_this()] {
    const std::shared_ptr<Connection> self = weak.lock();
    if (!self) return;
    MutexLock lock(self->mu_);
    if (std::exchange(self->is_paused_, false)) self->PostRead();
  });
}

void Connection::ReadOn() {
  {
    MutexLock lock(mu_);
    must_read_ = false;
  }
  absl::Status closed;
  while (true) {
    const absl::StatusOr<ReadResult> result = CatchExceptions([&] { return Read(*stream_); });
    if (!result.ok()) Connection::Close(result.status());
    if (result.ok() && *result == ReadResult::kReplaced) return;
    const bool is_needed_elsewhere = has_work();
    MutexLock lock(mu_);
    closed = closed_;
    awaits_memory_ = std::exchange(must_pause_, false) && closed.ok();
    if (awaits_memory_) {
      PauseReading();
      break;
    }
    sender_.Leave();
    // After the peer's last bytes, one more read finds the end.
    if (closed.ok() && (std::exchange(must_read_, false) || *result == ReadResult::kMayHaveMore ||
                        std::exchange(peer_has_ended_, false))) {
      if (!is_needed_elsewhere) continue;
      PostRead();
      break;
    }
    is_reading_ = false;
    if (closed.ok()) AwaitEvent();
    break;
  }
  closed.ok() ? RunWork() : OnClosed(closed);
}

void Connection::Flush() {
  {
    MutexLock lock(mu_);
    must_write_ = true;
    if (is_writing_ || !closed_.ok()) return;
    // Another thread's batch may be held up by a kernel, so this one does not rely on it.
    const std::thread::id thread = std::this_thread::get_id();
    if (std::exchange(flush_deferred_by_, thread) == thread) return;
  }
  BatchScope::Defer([self = shared_from_this()] { self->WriteNow(); });
}

void Connection::WriteNow() {
  {
    MutexLock lock(mu_);
    flush_deferred_by_ = {};
    must_write_ = true;
    if (!closed_.ok() || std::exchange(is_writing_, true)) return;
    must_write_ = false;
  }
  Write(/*is_inline=*/true);
}

void Connection::Write(bool is_inline) {
  const size_t budget = is_inline ? max_inline_bytes_ : kBytesPerTurn;
  for (size_t written = 0;;) {
    if (!HasBytesToWrite()) {
      const absl::Status filled = CatchExceptions([&] { return FillQueue(queue_); });
      if (!filled.ok()) Connection::Close(filled);
    }
    const bool has_bytes = HasBytesToWrite();
    const bool hands_over =
        has_bytes && (is_inline || written > 0) && written + queue_.size() > budget;
    written += queue_.size();
    // The reader closes a broken connection, once it has had what the peer sent before.
    const bool is_broken = has_bytes && !hands_over &&
                           !CatchExceptions([&] { return queue_.SendSome(*stream_); }).ok();
    if (is_broken) stream_->socket().Break();
    SendQueue unsent;  // Freed after the lock is released.
    MutexLock lock(mu_);
    if (is_broken || !closed_.ok()) {
      std::swap(unsent, queue_);  // The role stays taken, so no one writes again.
    } else if (hands_over) {
      PostWrite();
    } else if (HasBytesToWrite()) {
      awaits_room_ = true;
      AwaitEvent();
    } else if (std::exchange(must_write_, false) || has_bytes) {
      continue;
    } else {
      is_writing_ = false;
    }
    break;
  }
  RunWork();
}

bool Connection::is_writing() const {
  MutexLock lock(mu_);
  return is_writing_;
}

bool Connection::is_flushed() {
  MutexLock lock(mu_);
  return !closed_.ok() || (!is_writing_ && !must_write_);
}

void Connection::Beat() {
  const bool is_awaited = IsPeerAwaited();
  Heartbeat::Action action = Heartbeat::Action::kNone;
  {
    MutexLock lock(mu_);
    if (!closed_.ok()) return;
    const Socket& socket = stream_->socket();
    action = heartbeat_.Beat({stream_->bytes_received() + socket.unread_bytes(),
                              stream_->bytes_sent(), socket.unacknowledged_bytes()},
                             is_awaited && !awaits_memory_);
    // The peer's own ping is stuck behind what it is sending.
    if (awaits_memory_) action = Heartbeat::Action::kPing;
  }
  if (action == Heartbeat::Action::kPing) Ping();
  if (action == Heartbeat::Action::kGiveUp) OnPeerSilent();
}

std::optional<Connection::Liveness> Connection::liveness() const {
  MutexLock lock(mu_);
  if (!closed_.ok()) return std::nullopt;
  const uint64_t received = stream_->bytes_received();
  return Liveness{heartbeat_.silent_beats(received), heartbeat_.last_heard(received)};
}

}  // namespace tensord
