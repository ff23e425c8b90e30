#include "tensord/runtime/worker/worker_session.h"

#include <utility>

#include "absl/strings/match.h"
#include "tensord/lib/executor/kernel_cache.h"
#include "tensord/lib/executor/node_state.h"
#include "tensord/runtime/core/devices.h"
#include "tensord/runtime/core/roster.h"
#include "tensord/runtime/worker/cluster_function_library_runtime.h"

namespace tensord {
namespace {

// The legacy session never closes, so it would keep a kernel for every node name that it has seen.
constexpr size_t kMaxUnusedLegacyKernels = 1024;

std::shared_ptr<const ExecutorEnv> NewExecutorEnv(const TaskEnv& task,
                                                  const RemoteRendezvous::Network& network,
                                                  std::shared_ptr<Collectives> collectives,
                                                  WorkerSession::Options options) {
  auto env = std::make_shared<ExecutorEnv>();
  env->ops = &task.ops;
  env->pool = &task.pool;
  env->devices = std::move(options.devices);
  env->remote_devices = std::move(options.remote_devices);
  env->kernels = std::make_shared<KernelCache>(options.handle.empty() ? kMaxUnusedLegacyKernels
                                                                      : KernelCache::kUnbounded);
  if (task.roster != nullptr) env->kernels->NameResourcesStably(OwnerOfResources(options.handle));
  env->remote_functions = std::make_shared<ClusterFunctionLibraryRuntime>(
      task, options.handle, env->devices.front().incarnation, network);
  env->collectives = std::move(collectives);
  return env;
}

}  // namespace

WorkerSession::WorkerSession(const TaskEnv& env, RendezvousMgr& steps, RpcLog& log,
                             std::shared_ptr<Mailboxes> mailboxes, Options options)
    : task_(env),
      handle_(options.handle),
      is_isolated_(options.is_isolated),
      network_{steps, log, options.workers, this},
      collectives_(std::make_shared<SessionCollectives>(
          env.timer, SessionCollectives::Options{handle_, options.workers, std::move(mailboxes)})),
      executor_env_(NewExecutorEnv(env, network_, collectives_, std::move(options))),
      graphs_(steps) {}

RemoteRendezvous::Network WorkerSession::network() const {
  MutexLock lock(mu_);
  return {network_.steps, network_.log, current_workers_, network_.owner};
}

std::shared_ptr<const ExecutorEnv> WorkerSession::executor_env() const {
  MutexLock lock(mu_);
  return current_env_;
}

absl::StatusOr<std::string> WorkerSession::RegisterGraph(tensorflow::RegisterGraphRequest request,
                                                         std::string handle) {
  if (!owns_state_ && OwnsData(request.graph_def(), *executor_env_->ops, is_isolated_)) {
    owns_state_ = true;
  }
  std::string kept = task_.roster != nullptr ? request.SerializeAsString() : "";
  ASSIGN_OR_RETURN(handle, graphs_.Register(executor_env(), std::move(request), std::move(handle)));
  if (task_.roster != nullptr) {
    task_.roster->Put({handle_, Roster::Kind::kGraph, handle}, std::move(kept));
  }
  return handle;
}

absl::Status WorkerSession::DeregisterGraph(const std::string& handle) {
  if (task_.roster != nullptr) task_.roster->Erase({handle_, Roster::Kind::kGraph, handle});
  return graphs_.Deregister(handle);
}

absl::Status WorkerSession::Explain(absl::Status outcome) const {
  if (!went_back_ || outcome.ok() || IsDerived(outcome)) return outcome;
  const auto says = [&](std::string_view text) {
    return absl::StrContains(outcome.message(), text);
  };
  const bool misses_state = (absl::IsFailedPrecondition(outcome) && says("initialized")) ||
                            (absl::IsNotFound(outcome) && says("Resource ")) ||
                            (absl::IsInvalidArgument(outcome) && says("tensor remote_handle"));
  if (!misses_state) return outcome;
  return AsPossiblyRestarted(Aborted(
      "The task was killed, and has gone back to a snapshot that lacks what the step needs: ",
      outcome.message()));
}

void WorkerSession::ChangeCluster(std::shared_ptr<WorkerCache> workers,
                                  std::vector<Device> remote_devices) {
  auto env = std::make_shared<ExecutorEnv>(*executor_env_);
  env->remote_devices = std::move(remote_devices);
  env->remote_functions = std::make_shared<ClusterFunctionLibraryRuntime>(
      task_, handle_, env->devices.front().incarnation,
      RemoteRendezvous::Network{network_.steps, network_.log, workers, network_.owner});
  collectives_->ChangeCluster(workers);
  absl::flat_hash_set<Incarnation> gone;
  {
    MutexLock lock(mu_);
    for (const Device& device : DevicesOnlyIn(current_env_->remote_devices, env->remote_devices)) {
      gone.insert(device.incarnation);
    }
    current_workers_ = std::move(workers);
    current_env_ = std::move(env);
  }
  for (const std::string& graph : graphs_.CalledBy(gone)) DeregisterGraph(graph).IgnoreError();
}

void WorkerSession::Close(const absl::Status& why) {
  AbortSteps(why);
  graphs_.DeregisterAll();
  if (task_.roster != nullptr) task_.roster->EraseSession(handle_);
}

}  // namespace tensord
