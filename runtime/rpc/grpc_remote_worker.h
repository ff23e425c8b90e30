#ifndef TENSORD_RUNTIME_RPC_GRPC_REMOTE_WORKER_H_
#define TENSORD_RUNTIME_RPC_GRPC_REMOTE_WORKER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensord/runtime/core/cluster_spec.h"
#include "tensord/runtime/core/fault_options.h"
#include "tensord/runtime/core/peer_health.h"
#include "tensord/runtime/core/worker_interface.h"
#include "tensord/runtime/link/link_hub.h"
#include "tensord/runtime/rpc/transport/subchannel.h"

namespace tensord {

class PatientWorker;

// A task's ways to other workers: one for each address that a session uses. Thread-safe.
class GrpcRemoteWorkers {
 public:
  struct Patience {
    absl::Duration restart_wait = FaultOptions().restart_wait;
    // Whether the cluster is set up for restarts, so that a ps which has yet to answer may be away.
    bool presumes_state = false;
  };

  // `network` must last until Shutdown. Another task at one of the addresses of `cluster` is not
  // taken for the right one.
  explicit GrpcRemoteWorkers(Network& network, const TaskAddresses& cluster = {})
      : GrpcRemoteWorkers(network, cluster, Patience()) {}
  GrpcRemoteWorkers(Network& network, const TaskAddresses& cluster, Patience patience);

  // `hub` must last until Shutdown.
  std::shared_ptr<WorkerInterface> Dial(const std::string& address, LinkHub& hub);

  // A LinkHub::LossHandler.
  void OnLinkLost(Incarnation device, const absl::Status& why, absl::AnyInvocable<void(bool)> done);
  // For LinkHub::OnPeerLeaving.
  void OnLeaving(Incarnation device);
  // Of each address in use, in no order.
  std::vector<PeerHealth> Health();

  // Cancels the calls under way and waits for them. Later calls fail.
  void Shutdown() { calls_->Shutdown(); }

 private:
  std::vector<std::shared_ptr<PatientWorker>> InUse();

  Network& network_;
  const Patience patience_;
  const std::shared_ptr<OutgoingCalls> calls_ = std::make_shared<OutgoingCalls>();
  absl::flat_hash_map<std::string, std::string> tasks_by_address_;
  Mutex mu_;
  absl::flat_hash_map<std::string, std::weak_ptr<PatientWorker>> workers_ ABSL_GUARDED_BY(mu_);
  size_t next_sweep_ ABSL_GUARDED_BY(mu_) = 0;  // The size at which unused entries are removed.
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_GRPC_REMOTE_WORKER_H_
