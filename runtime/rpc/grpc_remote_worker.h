#ifndef TENSORD_RUNTIME_RPC_GRPC_REMOTE_WORKER_H_
#define TENSORD_RUNTIME_RPC_GRPC_REMOTE_WORKER_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensord/runtime/core/cluster_spec.h"
#include "tensord/runtime/core/peer_health.h"
#include "tensord/runtime/core/worker_interface.h"
#include "tensord/runtime/link/link.h"
#include "tensord/runtime/link/socket_links.h"
#include "tensord/runtime/rpc/transport/grpc_channel.h"

namespace tensord {

class LinkedWorker;

// A task's connections to other workers: one for each address that a session uses. Steps go by a
// link to a worker that is tensord, and by WorkerService to any other. Thread-safe.
class GrpcRemoteWorkers {
 public:
  // Call it before Dial. Without it, connections are in plain text.
  void Secure(std::shared_ptr<grpc::ChannelCredentials> credentials) {
    calls_->credentials = std::move(credentials);
  }

  // Instead of Secure. Calls to stock workers then take an Http2Client. `env` must last until
  // Shutdown.
  void UseHttp2Clients(Http2Env env) { calls_->http2.emplace(env); }

  // Call it before Dial. Another task at one of these addresses is then not taken for the right
  // one.
  void Expect(const TaskAddresses& cluster);

  // `hub` and `sockets` must last until Shutdown. Without the second, every link is a gRPC stream.
  std::shared_ptr<WorkerInterface> Dial(const std::string& address, LinkHub& hub,
                                        SocketLinks* sockets = nullptr);

  // A LinkHub::Probe.
  void ProbeLostPeer(Incarnation device, absl::AnyInvocable<void(bool)> done);

  // Beats each address's GrpcHeartbeat.
  void Beat(absl::Duration timeout);
  // Of each address in use, in no order.
  std::vector<PeerHealth> Health();

  // Cancels the calls and links under way and waits for them. Later calls fail.
  void Shutdown() { calls_->Shutdown(); }

 private:
  std::vector<std::shared_ptr<LinkedWorker>> InUse();

  const std::shared_ptr<OutgoingCalls> calls_ = std::make_shared<OutgoingCalls>();
  absl::flat_hash_map<std::string, std::string> tasks_by_address_;
  Mutex mu_;
  absl::flat_hash_map<std::string, std::weak_ptr<LinkedWorker>> workers_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_GRPC_REMOTE_WORKER_H_
