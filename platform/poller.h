#ifndef TENSORD_PLATFORM_POLLER_H_
#define TENSORD_PLATFORM_POLLER_H_

#include <cstdint>
#include <deque>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "tensord/platform/blocking_threads.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/socket.h"

namespace tensord {

// Waits for many sockets at once. The thread that an event wakes also handles it, and another
// waits meanwhile. There are about two threads for each core, however many sockets there are, and
// more only while all of those are stuck in their handlers. Thread-safe.
class Poller {
 public:
  struct Events {
    bool is_readable = false;
    bool is_writable = false;
    bool has_ended = false;  // A read will fail after the bytes that have come.
  };
  // Which events to report. The end always is.
  struct Interest {
    bool reads = true;
    bool writes = true;
  };

  class Watcher {
   public:
    virtual ~Watcher() = default;
    // Only changes are reported, so read or write until the socket has no more bytes or room.
    // Calls may overlap, and be needless.
    virtual void OnReady(Events events) = 0;
  };

  Poller();
  ~Poller();

  // Keeps `watcher`, which must keep `socket`, until Forget. Its first event gives the socket's
  // present state.
  absl::Status Watch(const Socket& socket, std::shared_ptr<Watcher> watcher);
  // Reports one more event, at once if the socket is ready, and then none until the next call.
  void WatchOnce(const Socket& socket, Interest interest) const;
  void Forget(const Socket& socket);

  // Runs `work` on another of the poller's threads. Call it only after a Watch.
  void Post(absl::AnyInvocable<void()> work);

  // Waits for the handlers that are running. Afterwards Watch fails, and posted work never runs.
  void Stop();

 private:
  void KeepAThreadWaiting() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // Returns false once the other threads have kept up for a while.
  bool AwaitStall() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void Serve() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const int epoll_;
  const int stop_signal_;
  const int post_signal_;
  const int usual_threads_;
  Mutex mu_;
  CondVar stopped_;
  absl::flat_hash_map<int, std::shared_ptr<Watcher>> watchers_ ABSL_GUARDED_BY(mu_);
  std::deque<absl::AnyInvocable<void()>> posted_ ABSL_GUARDED_BY(mu_);
  uint64_t num_events_ ABSL_GUARDED_BY(mu_) = 0;
  int num_threads_ ABSL_GUARDED_BY(mu_) = 0;
  int num_waiting_ ABSL_GUARDED_BY(mu_) = 0;
  bool has_standby_ ABSL_GUARDED_BY(mu_) = false;
  bool is_stopped_ ABSL_GUARDED_BY(mu_) = false;
  BlockingThreads threads_;
};

}  // namespace tensord

#endif  // TENSORD_PLATFORM_POLLER_H_
