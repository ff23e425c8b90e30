#include "tensord/platform/socket_testing.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

namespace tensord {
namespace {

bool AwaitEvent(const Socket& socket, int16_t event, int timeout_millis) {
  pollfd wait = {socket.descriptor(), event, 0};
  return TEMP_FAILURE_RETRY(poll(&wait, 1, timeout_millis)) != 0;
}

}  // namespace

absl::StatusOr<Socket> ConnectTo(std::string_view address) {
  ASSIGN_OR_RETURN(Socket socket, Socket::BeginConnect(address));
  AwaitSendable(socket);
  RETURN_IF_ERROR(socket.IsConnected().status());
  return socket;
}

bool AwaitSendable(const Socket& socket) { return AwaitEvent(socket, POLLOUT, -1); }

bool AwaitReceivable(const Socket& socket, int timeout_millis) {
  return AwaitEvent(socket, POLLIN, timeout_millis);
}

SocketPair SocketPair::Connect() {
  const Socket port = Socket::Listen("127.0.0.1:0").value();
  Socket near = ConnectTo(absl::StrCat("127.0.0.1:", port.port())).value();
  AwaitReceivable(port);
  return {std::move(near), port.Accept().value()};
}

void SendAll(const Socket& socket, std::string_view bytes) {
  while (!bytes.empty() && AwaitSendable(socket)) {
    const absl::StatusOr<size_t> sent =
        socket.Send({{const_cast<char*>(bytes.data()), bytes.size()}});
    if (!sent.ok()) return;
    bytes.remove_prefix(*sent);
  }
}

std::string ReceiveAll(const Socket& socket, size_t limit) {
  std::string bytes;
  std::array<char, 16384> piece = {};
  while (bytes.size() < limit && AwaitReceivable(socket)) {
    const absl::StatusOr<size_t> size =
        socket.Receive({{piece.data(), std::min(piece.size(), limit - bytes.size())}});
    if (!size.ok()) break;
    bytes.append(piece.data(), *size);
  }
  return bytes;
}

}  // namespace tensord
