#ifndef TENSORD_RUNTIME_WORKER_H_
#define TENSORD_RUNTIME_WORKER_H_

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "tensord/platform/completion.h"
#include "tensord/runtime/collective/group_leader.h"
#include "tensord/runtime/collective/mailboxes.h"
#include "tensord/runtime/collective/step_sequences.h"
#include "tensord/runtime/core/request_id.h"
#include "tensord/runtime/session_mgr.h"
#include "tensord/runtime/worker/partial_run_mgr.h"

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
  };

  Worker(const TaskEnv& env, Options options);
  ~Worker() override { Shutdown(); }

  // Fails all steps, waits for them, and drops the sessions. Later calls give UNAVAILABLE.
  void Shutdown();
  // From now on other tasks get UNAVAILABLE for new sessions and steps.
  void StartDraining() { draining_ = true; }

  const std::vector<Device>& devices() const { return devices_; }
  const std::shared_ptr<WorkerCache>& workers() const { return workers_; }
  RendezvousMgr& steps() { return steps_; }
  SessionMgr& sessions() { return sessions_; }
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
  bool RefusesNewWork(const CallOptions& options) const;
  // Takes `done` unless it refuses the call.
  absl::Status StartRun(const CallOptions& options, const RunGraphRequestWrapper& request,
                        RunGraphResponseWrapper& response, Done& done);
  absl::StatusOr<TensorKey> CheckRecv(const tensorflow::RecvTensorRequest& request);

  const TaskEnv env_;
  const std::vector<Device> devices_;
  const std::shared_ptr<WorkerCache> workers_;
  const Cancellation shutdown_;
  std::atomic<bool> draining_ = false;
  InFlight calls_;
  RecentRequestIds recent_ids_{100'000};
  StepSequences step_sequences_;
  const std::shared_ptr<GroupLeader> group_leader_ = std::make_shared<GroupLeader>();
  const std::shared_ptr<Mailboxes> mailboxes_ = std::make_shared<Mailboxes>();
  RpcLog rpc_log_;
  RendezvousMgr steps_;
  SessionMgr sessions_;
  PartialRunMgr partial_runs_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_WORKER_H_
