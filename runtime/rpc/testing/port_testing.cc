#include "tensord/runtime/rpc/testing/port_testing.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

namespace tensord {

// Sockets with SO_REUSEADDR may share a port as long as only one of them listens.
absl::StatusOr<std::string> ReserveLoopbackAddress() {
  const int holder = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (holder < 0) return absl::ErrnoToStatus(errno, "Cannot open a socket");
  const int on = 1;
  sockaddr_in address = {};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  if (setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
      bind(holder, generic, size) != 0 || getsockname(holder, generic, &size) != 0) {
    const int error = errno;
    close(holder);
    return absl::ErrnoToStatus(error, "Cannot reserve a port");
  }
  return absl::StrCat("127.0.0.1:", ntohs(address.sin_port));
}

}  // namespace tensord
