#include "tensord/runtime/rpc/grpc_remote_worker.h"

#include <utility>

#include "tensord/runtime/rpc/linked_worker.h"

namespace tensord {

GrpcRemoteWorkers::GrpcRemoteWorkers(Network& network, const TaskAddresses& cluster)
    : network_(network) {
  for (const auto& [task, address] : cluster) tasks_by_address_[address] = task;
}

std::shared_ptr<WorkerInterface> GrpcRemoteWorkers::Dial(const std::string& address, LinkHub& hub) {
  MutexLock lock(mu_);
  if (std::shared_ptr<WorkerInterface> known = workers_[address].lock()) return known;
  if (workers_.size() >= next_sweep_) {
    absl::erase_if(workers_, [](const auto& worker) { return worker.second.expired(); });
    next_sweep_ = 2 * workers_.size();
  }
  const auto listed = tasks_by_address_.find(address);
  auto worker = LinkedWorker::Create({std::make_shared<Dialer>(network_, address), calls_},
                                     listed == tasks_by_address_.end() ? "" : listed->second, hub);
  workers_[address] = worker;
  return worker;
}

void GrpcRemoteWorkers::OnLinkLost(Incarnation device, const absl::Status& why,
                                   absl::AnyInvocable<void(bool)> done) {
  for (const auto& worker : InUse()) {
    if (worker->LinkedDevice() == device) return worker->OnLinkLost(device, why, std::move(done));
  }
  done(false);
}

std::vector<PeerHealth> GrpcRemoteWorkers::Health() {
  std::vector<PeerHealth> peers;
  for (const auto& worker : InUse()) peers.push_back(worker->Health());
  return peers;
}

std::vector<std::shared_ptr<LinkedWorker>> GrpcRemoteWorkers::InUse() {
  std::vector<std::shared_ptr<LinkedWorker>> in_use;
  MutexLock lock(mu_);
  for (const auto& [address, weak] : workers_) {
    if (auto worker = weak.lock()) in_use.push_back(std::move(worker));
  }
  return in_use;
}

}  // namespace tensord
