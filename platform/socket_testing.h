#ifndef TENSORD_PLATFORM_SOCKET_TESTING_H_
#define TENSORD_PLATFORM_SOCKET_TESTING_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "tensord/platform/socket.h"

namespace tensord {

// The two ends of a connection on loopback.
struct SocketPair {
  static SocketPair Connect();

  Socket near;
  Socket far;
};

// These block. The last two return whether the socket is ready.
absl::StatusOr<Socket> ConnectTo(std::string_view address);
bool AwaitSendable(const Socket& socket);
bool AwaitReceivable(const Socket& socket, int timeout_millis = -1);

// These block, and stop early if the connection ends.
void SendAll(const Socket& socket, std::string_view bytes);
std::string ReceiveAll(const Socket& socket, size_t limit = std::string::npos);

}  // namespace tensord

#endif  // TENSORD_PLATFORM_SOCKET_TESTING_H_
