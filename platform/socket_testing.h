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

// These block, and stop early if the connection ends.
void SendAll(const Socket& socket, std::string_view bytes);
std::string ReceiveAll(const Socket& socket, size_t limit = std::string::npos);

}  // namespace tensord

#endif  // TENSORD_PLATFORM_SOCKET_TESTING_H_
