#include "tensord/runtime/rpc/grpc_remote_worker.h"

#include <utility>

#include "tensord/runtime/rpc/patient_worker.h"

namespace tensord {

GrpcRemoteWorkers::GrpcRemoteWorkers(Network& network, const TaskAddresses& cluster,
                                     Patience patience)
    : network_(network), patience_(patience) {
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
  const std::string name = listed == tasks_by_address_.end() ? "" : listed->second;
  auto worker = PatientWorker::Create(
      LinkedWorker::Create({std::make_shared<Dialer>(network_, address), calls_}, name, hub),
      {patience_.restart_wait, patience_.presumes_state && IsOfJobThatKeepsState(name)});
  workers_[address] = worker;
  return worker;
}

void GrpcRemoteWorkers::OnLinkLost(Incarnation device, const absl::Status& why,
                                   absl::AnyInvocable<void(bool)> done) {
  // A task may be known by several addresses.
  for (const auto& worker : InUse()) {
    if (worker->LinkedDevice() != device) continue;
    worker->OnLinkLost(device, why, std::exchange(done, [](bool /*is_running*/) {}));
  }
  done(false);
}

void GrpcRemoteWorkers::OnLeaving(Incarnation device) {
  for (const auto& worker : InUse()) {
    if (worker->LinkedDevice() == device) worker->OnLeaving();
  }
}

std::vector<PeerHealth> GrpcRemoteWorkers::Health() {
  std::vector<PeerHealth> peers;
  for (const auto& worker : InUse()) peers.push_back(worker->Health());
  return peers;
}

std::vector<std::shared_ptr<PatientWorker>> GrpcRemoteWorkers::InUse() {
  std::vector<std::shared_ptr<PatientWorker>> in_use;
  MutexLock lock(mu_);
  for (const auto& [address, weak] : workers_) {
    if (auto worker = weak.lock()) in_use.push_back(std::move(worker));
  }
  return in_use;
}

}  // namespace tensord
