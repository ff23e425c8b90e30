#include "tensord/runtime/rpc/http2/server.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/log/log.h"
#include "tensord/platform/thread_loan.h"
#include "tensord/runtime/core/fault_options.h"
#include "tensord/runtime/core/peer_errors.h"

namespace tensord {

class Http2Server::Connection final : public Http2Connection {
 public:
  Connection(Http2Server& server, Socket socket, std::string caller,
             Http2ServerCall::Handler handler)
      : Http2Connection(Role::kServer, server.poller_, std::move(socket)),
        server_(server),
        caller_{std::move(caller)},
        handler_(std::move(handler)) {}

  void Beat() {
    std::vector<std::shared_ptr<Http2ServerCall>> calls;
    int silent_beats = 0;
    bool is_eager = false;
    Locked([&] {
      if (!TakeSignOfLife()) calls = CallsUnderWay();
      silent_beats = caller_.silent_beats = calls.empty() ? 0 : caller_.silent_beats + 1;
      is_eager = caller_.is_eager;
      if (silent_beats == 1) Ping();
    });
    if (silent_beats <= kHeartbeatsPerTimeout) return;
    const absl::Status why = AsPeerStillRunning(
        Unavailable("The task ended the call because its caller, which may have been paused or cut "
                    "off, was silent for longer than --peer_timeout_seconds"));
    for (const auto& call : calls) call->Abort(why);
    if (!is_eager) Close(why);
  }

  bool is_flushed() {
    bool has_more = false;
    Locked([&] { has_more = has_unsent_bytes(); });
    return !has_more;
  }

 private:
  std::shared_ptr<Http2Stream> Accept() override {
    return std::make_shared<Http2ServerCall>(shared_from_this(), caller_, handler_, server_.timer_,
                                             server_.calls_.Enter());
  }

  std::vector<std::shared_ptr<Http2ServerCall>> CallsUnderWay() const {
    std::vector<std::shared_ptr<Http2ServerCall>> calls;
    for (const std::shared_ptr<Http2Stream>& stream : OpenStreams()) {
      auto call = std::static_pointer_cast<Http2ServerCall>(stream);
      if (call->is_under_way()) calls.push_back(std::move(call));
    }
    return calls;
  }

  Http2Server& server_;  // Only until the connection closes.
  Http2Caller caller_;
  const Http2ServerCall::Handler handler_;
};

void Http2Server::Accept(Socket socket, std::string caller, Http2ServerCall::Handler handler) {
  if (!handler) handler = handler_;
  const auto connection =
      std::make_shared<Connection>(*this, std::move(socket), std::move(caller), std::move(handler));
  MutexLock lock(mu_);
  if (is_shut_down_) return;
  if (connections_.size() == connections_.capacity()) {
    const auto has_gone = [](const std::weak_ptr<Connection>& each) { return each.expired(); };
    connections_.erase(std::remove_if(connections_.begin(), connections_.end(), has_gone),
                       connections_.end());
  }
  connections_.push_back(connection);
  const absl::Status status = connection->Start();
  LOG_IF_EVERY_N_SEC(WARNING, !status.ok(), 10)
      << "Cannot serve a connection: " << status.message();
}

std::vector<std::shared_ptr<Http2Server::Connection>> Http2Server::Connections() {
  std::vector<std::shared_ptr<Connection>> open;
  MutexLock lock(mu_);
  for (const std::weak_ptr<Connection>& each : connections_) {
    if (auto connection = each.lock()) open.push_back(std::move(connection));
  }
  return open;
}

void Http2Server::Beat() {
  const NoThreadLoans only_pings;
  for (const auto& connection : Connections()) connection->Beat();
}

bool Http2Server::is_flushed() {
  return absl::c_all_of(Connections(), [](const auto& each) { return each->is_flushed(); });
}

void Http2Server::Shutdown() {
  {
    MutexLock lock(mu_);
    is_shut_down_ = true;
  }
  for (const auto& connection : Connections()) {
    connection->Close(Unavailable("The task is shutting down"));
  }
  calls_.CloseAndWait();
}

}  // namespace tensord
