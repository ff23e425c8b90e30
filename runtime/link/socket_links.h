#ifndef TENSORD_RUNTIME_LINK_SOCKET_LINKS_H_
#define TENSORD_RUNTIME_LINK_SOCKET_LINKS_H_

#include <atomic>
#include <string>
#include <string_view>

#include "tensord/lib/framework/cancellation.h"
#include "tensord/platform/completion.h"
#include "tensord/platform/socket.h"
#include "tensord/platform/thread_pool.h"
#include "tensord/platform/timer.h"
#include "tensord/runtime/core/fault_options.h"
#include "tensord/runtime/link/link.h"

namespace tensord {

// Links over plain sockets, which spare gRPC's copy and its hand-overs between threads. Each has a
// thread that waits for its messages and runs small steps. Thread-safe.
class SocketLinks {
 public:
  // What each end sends first. Neither HTTP/2 nor TLS begins with this letter.
  static constexpr std::string_view kGreeting = "tensord link\r\n\r\n";
  // Further peers use gRPC streams, which need no thread each.
  static constexpr int kMaxLinks = 1024;

  SocketLinks(LinkHub& hub, ThreadPool& pool) : hub_(hub), pool_(pool) {}
  ~SocketLinks() { Shutdown(); }

  // Makes each link ping its peer, and break if that falls silent while the link is in use. Call it
  // before there is any. `timer` must last until Shutdown.
  void WatchPeers(Timer& timer, const FaultOptions& faults) {
    timer_ = &timer;
    faults_ = faults;
  }

  // For a connection whose first byte is the greeting's.
  void Accept(Socket connection);
  // On success the hub lists the link. It fails where a proxy or an older task has the address.
  void Open(std::string address, LinkEnd peer, Done done);

  // Breaks the links and waits until they have closed. Later ones fail.
  void Shutdown();

 private:
  class End;

  // Null past the limit, or once shut down.
  InFlight::Ticket Admit();

  LinkHub& hub_;
  ThreadPool& pool_;
  Timer* timer_ = nullptr;
  FaultOptions faults_{absl::InfiniteDuration()};
  Cancellation shutdown_;
  InFlight links_;
  std::atomic<int> num_links_ = 0;  // Only enforces the limit; it orders nothing.
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_LINK_SOCKET_LINKS_H_
