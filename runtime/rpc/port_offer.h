#ifndef TENSORD_RUNTIME_RPC_PORT_OFFER_H_
#define TENSORD_RUNTIME_RPC_PORT_OFFER_H_

#include <optional>
#include <string_view>
#include <utility>

#include "tensord/platform/socket.h"

namespace tensord {

// Keeps a task's port open between two of its processes on one host. Stock gRPC fails a call at
// once if its connection is refused, but waits 20 s for a port that accepts and says nothing.
class PortOffer {
 public:
  // `interface` is what `port` was made to listen on. Nothing if it cannot be offered.
  static std::optional<PortOffer> Make(Socket port, std::string_view interface);
  // The port that this user's last process there has offered, if any.
  static std::optional<Socket> Take(std::string_view interface);

  // Forks a process that does nothing but hold the port, until it is taken or for those 20 s. Free
  // the task's memory first.
  void LeaveToChild() const;

 private:
  PortOffer(Socket port, Socket meeting) : port_(std::move(port)), meeting_(std::move(meeting)) {}

  Socket port_;
  Socket meeting_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_PORT_OFFER_H_
