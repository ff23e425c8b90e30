#ifndef TENSORD_PLATFORM_POLLER_H_
#define TENSORD_PLATFORM_POLLER_H_

#include <memory>

#include "absl/container/flat_hash_map.h"
#include "tensord/platform/blocking_threads.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/socket.h"

namespace tensord {

// Waits for many sockets at once. The thread that an event wakes also handles it, and another
// waits meanwhile, so that a slow handler holds up nothing else. Thread-safe.
class Poller {
 public:
  class Watcher {
   public:
    virtual ~Watcher() = default;
    // Bytes or room have come, so read and write until the socket has no more of either. With
    // `has_ended`, a read will fail after those bytes. Calls may overlap, and be needless.
    virtual void OnReady(bool has_ended) = 0;
  };

  Poller();
  ~Poller();

  // Keeps `watcher`, which must keep `socket`, until Forget.
  absl::Status Watch(const Socket& socket, std::shared_ptr<Watcher> watcher);
  void Forget(const Socket& socket);
  // Has another thread call the watcher, if the socket has bytes or room.
  void Repeat(const Socket& socket) const;

  // Waits for the handlers that are running. Watch fails afterwards.
  void Stop();

 private:
  void StartThread() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void Serve();

  const int epoll_;
  const int stop_signal_;
  Mutex mu_;
  absl::flat_hash_map<int, std::shared_ptr<Watcher>> watchers_ ABSL_GUARDED_BY(mu_);
  int num_threads_ ABSL_GUARDED_BY(mu_) = 0;
  int num_waiting_ ABSL_GUARDED_BY(mu_) = 0;
  bool is_stopped_ ABSL_GUARDED_BY(mu_) = false;
  BlockingThreads threads_;
};

}  // namespace tensord

#endif  // TENSORD_PLATFORM_POLLER_H_
