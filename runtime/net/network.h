#ifndef TENSORD_RUNTIME_NET_NETWORK_H_
#define TENSORD_RUNTIME_NET_NETWORK_H_

#include <memory>
#include <vector>

#include "absl/time/time.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/poller.h"
#include "tensord/platform/timer.h"
#include "tensord/runtime/net/tls_context.h"

namespace tensord {

// What all of a task's connections share: the threads that serve them, their heartbeats, and TLS.
// Thread-safe.
class Network {
 public:
  // A connection, as the network sees it.
  class Member {
   public:
    virtual ~Member() = default;
    virtual void Beat() = 0;
    virtual bool is_flushed() = 0;
    virtual void Close(const absl::Status& why) = 0;
  };

  // `timer` is for deadlines, and must be stopped before this object is destroyed. Without `tls`,
  // connections are in plain text.
  Network(Timer& timer, absl::Duration peer_timeout, std::shared_ptr<TlsContext> tls = nullptr);
  ~Network() { Stop(); }

  Poller& poller() { return poller_; }
  Timer& timer() const { return timer_; }
  // Only for callbacks that are short, so that heartbeats are never late.
  Timer& heartbeat_timer() { return heartbeat_timer_; }
  absl::Duration peer_timeout() const { return peer_timeout_; }
  const TlsContext* tls() const { return tls_.get(); }

  // UNAVAILABLE once stopped.
  absl::Status Add(const std::shared_ptr<Member>& member);
  // Gives every connection a heartbeat. The network does so by itself, once in each period.
  void Beat();
  // Whether all that was written to any connection has left.
  bool is_flushed();

  // Closes the connections, and waits for the threads.
  void Stop();

 private:
  std::vector<std::shared_ptr<Member>> Members();

  Timer& timer_;
  const absl::Duration peer_timeout_;
  const std::shared_ptr<TlsContext> tls_;
  Mutex mu_;
  std::vector<std::weak_ptr<Member>> members_ ABSL_GUARDED_BY(mu_);
  bool is_stopped_ ABSL_GUARDED_BY(mu_) = false;
  Poller poller_;
  Timer heartbeat_timer_;
  Timer::Alarm beats_;
  Timer::Alarm reloads_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_NET_NETWORK_H_
