#include "tensord/platform/socket_testing.h"

#include <algorithm>
#include <array>
#include <utility>

namespace tensord {

SocketPair SocketPair::Connect() {
  const Socket port = Socket::Listen("127.0.0.1:0").value();
  Socket near =
      Socket::Connect(absl::StrCat("127.0.0.1:", port.port()), absl::InfiniteDuration()).value();
  port.AwaitReceivable();
  return {std::move(near), port.Accept().value()};
}

void SendAll(const Socket& socket, std::string_view bytes) {
  while (!bytes.empty() && socket.AwaitSendable()) {
    const absl::StatusOr<size_t> sent =
        socket.Send({{const_cast<char*>(bytes.data()), bytes.size()}});
    if (!sent.ok()) return;
    bytes.remove_prefix(*sent);
  }
}

std::string ReceiveAll(const Socket& socket, size_t limit) {
  std::string bytes;
  std::array<char, 16384> piece = {};
  while (bytes.size() < limit && socket.AwaitReceivable()) {
    const absl::StatusOr<size_t> size =
        socket.Receive({{piece.data(), std::min(piece.size(), limit - bytes.size())}});
    if (!size.ok()) break;
    bytes.append(piece.data(), *size);
  }
  return bytes;
}

}  // namespace tensord
