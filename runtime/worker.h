#ifndef TENSORD_RUNTIME_WORKER_H_
#define TENSORD_RUNTIME_WORKER_H_

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tensord/platform/completion.h"
#include "tensord/runtime/collective/group_leader.h"
#include "tensord/runtime/collective/mailboxes.h"
#include "tensord/runtime/collective/step_sequences.h"
#include "tensord/runtime/core/request_id.h"
#include "tensord/runtime/session_mgr.h"
#include "tensord/runtime/worker/partial_run_mgr.h"
#include "tensord/runtime/worker/step_suspension.h"

namespace tensord {

// This task's worker: it runs the partitions that masters register, and serves their tensors.
class Worker final : public WorkerInterface {
 public:
  struct Options {
    TaskAddresses cluster;
    std::string task;
    int num_cpu_devices = 1;
    WorkerCache::Dial dial;
    WorkerCache::Options workers;
    FaultOptions faults;
    // For a task that leaves its state to a successor: what it says of that, and its devices'
    // incarnations if it goes on as its predecessor.
    std::optional<tensorflow::TensordRestarts> restarts;
    std::vector<Incarnation> incarnations;
  };

  Worker(const TaskEnv& env, Options options);
  ~Worker() override { Shutdown(); }

  // Fails all steps, waits for them, and drops the sessions. Later calls give UNAVAILABLE.
  void Shutdown();
  // From now on other tasks get UNAVAILABLE for new sessions and steps.
  void StartDraining() { draining_ = true; }
  // The same for a task that will have a successor, for which they are left. A step that comes by a
  // link still runs: its master stops sending them when the link tells it to.
  void StartLeaving() { leaving_ = true; }
  // Whether another task has ever sent a step otherwise than by a link.
  bool has_plain_callers() const { return has_plain_callers_; }
  // `has_client` answers GetStatus's question about a session. Set it before any call.
  void AskAboutSessions(std::function<bool(const std::string&)> has_client) {
    has_client_ = std::move(has_client);
  }

  const std::vector<Device>& devices() const { return devices_; }
  const std::shared_ptr<WorkerCache>& workers() const { return workers_; }
  RendezvousMgr& steps() { return steps_; }
  SessionMgr& sessions() { return sessions_; }
  StepSuspension& suspension() { return suspension_; }
  StepSequences& step_sequences() { return step_sequences_; }

  TENSORD_PLAIN_WORKER_METHODS(TENSORD_OVERRIDE_METHOD)

  void RunGraph(const CallOptions& options, const RunGraphRequestWrapper& request,
                RunGraphResponseWrapper& response, Done done) override;
  void RecvTensor(const CallOptions& options, tensorflow::RecvTensorRequest request,
                  DoneWith<ReceivedTensor> done) override;

 private:
  template <typename Request>
  absl::StatusOr<std::shared_ptr<WorkerSession>> SessionFor(const CallOptions& options,
                                                            const Request& request) const;
  absl::Status CheckTakesNewWork(const CallOptions& options) const;
  // These two are for a task that keeps its state.
  void NoteUseOf(const std::string& handle) const;
  void WatchRun(std::shared_ptr<WorkerSession> session, const RegisteredGraph& graph, Done& done);
  void Register(const CallOptions& options, tensorflow::RegisterGraphRequest request,
                DoneWith<tensorflow::RegisterGraphResponse> done);
  // Takes `done` unless it refuses the call.
  absl::Status StartRun(const CallOptions& options, const RunGraphRequestWrapper& request,
                        RunGraphResponseWrapper& response, Done& done);
  absl::StatusOr<TensorKey> CheckRecv(const tensorflow::RecvTensorRequest& request);

  const TaskEnv env_;
  const std::vector<Device> devices_;
  const std::shared_ptr<WorkerCache> workers_;
  const Cancellation shutdown_;
  const std::optional<tensorflow::TensordRestarts> restarts_;
  std::function<bool(const std::string&)> has_client_;
  std::atomic<bool> draining_ = false;
  std::atomic<bool> leaving_ = false;
  std::atomic<bool> has_plain_callers_ = false;
  InFlight calls_;
  RecentRequestIds recent_ids_{100'000};
  StepSequences step_sequences_;
  const std::shared_ptr<GroupLeader> group_leader_ = std::make_shared<GroupLeader>();
  const std::shared_ptr<Mailboxes> mailboxes_ = std::make_shared<Mailboxes>();
  RpcLog rpc_log_;
  StepSuspension suspension_;
  RendezvousMgr steps_;
  SessionMgr sessions_;
  PartialRunMgr partial_runs_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_WORKER_H_
