#include "tensord/runtime/rpc/transport/connection_router.h"

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/log/log.h"
#include "tensord/runtime/rpc/admission/guarded_calls.h"
#include "tensord/runtime/rpc/admission/loopback.h"

namespace tensord {
namespace {

constexpr char kTlsHandshakeRecord = 22;
// Less than its task waits for the greeting.
constexpr absl::Duration kMaxLinkWait = absl::Seconds(1);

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
  const std::optional<Caller> caller = Caller::Of(connection);
  if (!caller) return;
  if (first_byte == SocketLinks::kGreeting.front()) {
    if (links_ != nullptr) return RouteLink(std::move(connection), *caller);
  } else if (plain_ != nullptr && (tls_ == nullptr || IsFromThisHost(connection))) {
    std::string name = CallerOf(connection);
    return plain_->Accept(std::move(connection), std::move(name),
                          GuardedCalls(admission_, *caller, plain_->handler()));
  }
  Refuse(connection, "it is in plain text, and this task requires TLS");
}

// A link has no way to carry a refusal. Its task falls back on a gRPC stream, which has.
void ConnectionRouter::RouteLink(Socket connection, const Caller& caller) const {
  admission_.Check(
      caller, kMaxLinkWait,
      [links = links_, connection = std::move(connection)](const absl::Status& verdict) mutable {
        if (verdict.ok()) links->Accept(std::move(connection));
      });
}

}  // namespace tensord
