#ifndef TENSORD_RUNTIME_NET_LISTENER_H_
#define TENSORD_RUNTIME_NET_LISTENER_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>

#include "tensord/runtime/net/network.h"
#include "tensord/runtime/net/strangers.h"

namespace tensord {

// Accepts a port's connections, shakes hands with those that begin with TLS, and hands each on once
// its first byte shows which protocol it speaks. One that has not got so far in two minutes is
// closed.
class Listener {
 public:
  struct Accepted {
    std::unique_ptr<Stream> stream;
    char first_byte;  // Still unread.
    // Null if the caller has shown a good certificate. Otherwise keep it until it is admitted.
    Strangers::Place stranger;
  };
  // Runs on the poller's threads.
  using Handler = std::function<void(Accepted)>;

  // `network` must outlive the result.
  static absl::StatusOr<std::unique_ptr<Listener>> Start(
      Network& network, Socket listening, Handler handler,
      size_t max_strangers = Strangers::DefaultLimit());
  // Closes the port. The handler is not called afterwards.
  ~Listener();

  // Stops as that does, but leaves the port open: the connections that come from now on wait in it.
  Socket Release();

 private:
  class Port;

  Listener() = default;

  std::shared_ptr<Port> port_;
};

// Logs, at a bounded rate, why a connection is not served.
void LogRefusal(const Socket& connection, std::string_view why);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_NET_LISTENER_H_
