#include "tensord/runtime/rpc/connection_router.h"

#include <string>
#include <string_view>
#include <utility>

#include "absl/log/log.h"
#include "tensord/runtime/rpc/loopback.h"

namespace tensord {
namespace {

constexpr char kTlsHandshakeRecord = 22;

void HandOver(Socket connection, grpc::experimental::PassiveListener& listener) {
  if (listener.AcceptConnectedFd(connection.descriptor()).ok()) connection.Release();
}

void Refuse(const Socket& connection, std::string_view why) {
  LOG_EVERY_N_SEC(WARNING, 10) << "Refused a connection from " << PeerAddress(connection) << ": "
                               << why;
}

}  // namespace

void ConnectionRouter::Route(Socket connection, char first_byte) const {
  if (first_byte == kTlsHandshakeRecord) {
    if (tls_ != nullptr) return HandOver(std::move(connection), *tls_);
    return Refuse(connection, "it uses TLS, and this task has no certificate");
  }
  if (first_byte == SocketLinks::kGreeting.front()) {
    if (links_ != nullptr) return links_->Accept(std::move(connection));
  } else if (plain_ != nullptr && (tls_ == nullptr || IsFromThisHost(connection))) {
    std::string caller = CallerOf(connection);
    return plain_->Accept(std::move(connection), std::move(caller));
  }
  Refuse(connection, "it is in plain text, and this task requires TLS");
}

}  // namespace tensord
