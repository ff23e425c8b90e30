#include "tensord/runtime/rpc/http2/server.h"

#include <utility>
#include <vector>

#include "tensord/runtime/core/peer_errors.h"
#include "tensord/runtime/core/shutting_down.h"

namespace tensord {

class Http2Server::ServerConnection final : public Http2Connection {
 public:
  ServerConnection(Http2Server& server, InFlight::Ticket ticket, std::unique_ptr<Stream> stream,
                   Http2ServerCall::Handler handler, Strangers::Place stranger)
      : Http2Connection(Role::kServer, server.network_, std::move(stream), std::move(stranger)),
        server_(server),
        timer_(server.network_.timer()),
        handler_(std::move(handler)),
        ticket_(std::move(ticket)) {}

  void CloseWith(const Cancellation& signal) {
    on_eviction_ = signal.OnCancel([weak = weak_from_this()](const absl::Status& why) {
      if (const auto self = weak.lock()) self->Close(why);
    });
  }

 private:
  using Calls = std::vector<std::shared_ptr<Http2ServerCall>>;

  std::shared_ptr<Http2Stream> Accept() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    return std::make_shared<Http2ServerCall>(self(), caller_, handler_, timer_, ticket_);
  }

  void OnClosed(const absl::Status& why) override {
    caller_.connection->is_open = false;
    {
      MutexLock lock(server_.mu_);
      server_.connections_.erase(this);
    }
    Http2Connection::OnClosed(why);
    InFlight::Ticket released_after_the_lock;
    MutexLock lock(mu_);
    released_after_the_lock.swap(ticket_);
  }

  Calls CallsUnderWay() {
    Calls calls;
    MutexLock lock(mu_);
    for (const auto& [id, stream] : streams()) {
      auto call = std::static_pointer_cast<Http2ServerCall>(stream);
      if (call->is_under_way()) calls.push_back(std::move(call));
    }
    return calls;
  }

  bool IsPeerAwaited() override { return !CallsUnderWay().empty(); }

  void OnPeerSilent() override {
    const absl::Status why = AsPeerStillRunning(
        Unavailable("The task ended the call because its caller, which may have been paused or cut "
                    "off, was silent for longer than --peer_timeout_seconds"));
    for (const auto& call : CallsUnderWay()) call->Abort(why);
    if (!caller_.is_eager) Close(why);
  }

  Http2Server& server_;
  Timer& timer_;
  const Http2ServerCall::Handler handler_;
  Http2Caller caller_;
  Cancellation::Subscription on_eviction_;
  InFlight::Ticket ticket_ ABSL_GUARDED_BY(mu_);  // Until it closes. Its calls share it.
};

void Http2Server::Accept(std::unique_ptr<Stream> stream, Http2ServerCall::Handler handler,
                         Strangers::Place stranger) {
  InFlight::Ticket ticket = work_.Enter();
  if (!ticket) return;
  const std::optional<Cancellation> eviction = stranger ? std::optional(*stranger) : std::nullopt;
  const auto connection = std::make_shared<ServerConnection>(
      *this, std::move(ticket), std::move(stream), std::move(handler), std::move(stranger));
  {
    MutexLock lock(mu_);
    connections_[connection.get()] = connection;
  }
  if (eviction) connection->CloseWith(*eviction);
  connection->Start(shutdown_);
}

std::vector<std::shared_ptr<Http2Connection>> Http2Server::Connections() {
  std::vector<std::shared_ptr<Http2Connection>> open;
  MutexLock lock(mu_);
  for (const auto& [key, weak] : connections_) {
    if (auto connection = weak.lock()) open.push_back(std::move(connection));
  }
  return open;
}

bool Http2Server::ReferCallersToSuccessor() {
  bool has_told_all = true;
  for (const std::shared_ptr<Http2Connection>& connection : Connections()) {
    if (connection->is_flushed()) {
      connection->ReferToSuccessor();
    } else {
      has_told_all = false;
    }
  }
  return has_told_all;
}

void Http2Server::Shutdown() {
  shutdown_.Cancel(ShuttingDown());
  work_.CloseAndWait();
}

}  // namespace tensord
