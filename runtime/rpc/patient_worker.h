#ifndef TENSORD_RUNTIME_RPC_PATIENT_WORKER_H_
#define TENSORD_RUNTIME_RPC_PATIENT_WORKER_H_

#include <memory>
#include <optional>
#include <utility>

#include "tensord/runtime/core/restarting_peer.h"
#include "tensord/runtime/rpc/absence.h"
#include "tensord/runtime/rpc/linked_worker.h"

namespace tensord {

// Another task's worker, whose calls outlast its restart if it leaves its state to a successor.
// While it is away they wait. Then those are made again that had not begun, or that the successor
// takes over. Calls to any other task go straight through. Thread-safe.
class PatientWorker final : public WorkerInterface,
                            public EagerPeer,
                            public RestartingPeer,
                            public std::enable_shared_from_this<PatientWorker> {
 public:
  struct Options {
    absl::Duration restart_wait;
    // Whether to take the task for one that keeps its state, until it has said.
    bool presumes_state = false;
  };
  static std::shared_ptr<PatientWorker> Create(std::shared_ptr<LinkedWorker> task,
                                               const Options& options);

  // As in LinkedWorker.
  std::optional<Incarnation> LinkedDevice() const { return task_->LinkedDevice(); }
  void OnLinkLost(Incarnation device, const absl::Status& why, absl::AnyInvocable<void(bool)> done);
  PeerHealth Health() const;
  // As Link::Observer::OnLeaving.
  void OnLeaving() { absence_->Begin(Absence::Stage::kLeaving); }

  TENSORD_PLAIN_WORKER_METHODS(TENSORD_OVERRIDE_METHOD)
  void RunGraph(const CallOptions& options, const RunGraphRequestWrapper& request,
                RunGraphResponseWrapper& response, Done done) override;
  void RecvTensor(const CallOptions& options, tensorflow::RecvTensorRequest request,
                  DoneWith<ReceivedTensor> done) override;
  void AwaitDevice(Incarnation device, Done done) override {
    task_->AwaitDevice(device, std::move(done));
  }
  void PrepareLink(Incarnation device, Done done) override;
  std::shared_ptr<TensorLink> FindLink(Incarnation device) override;
  EagerPeer* eager() override { return this; }
  RestartingPeer* restarts() override { return is_patient() ? this : nullptr; }

  void FetchHandles(const CallOptions& options, uint64_t context_id, Handles handles,
                    DoneWith<std::vector<Tensor>> done) override;
  void HasComponentFunctions(const CallOptions& options, DoneWith<bool> done) override;

  void AwaitLink(Incarnation device, const Cancellation& cancellation, Done done) override;
  std::optional<Life> life() override;
  Cancellation EndOfLife() override { return absence_->EndOfLife(); }
  void CheckResumedSince(Life life, const Cancellation& cancellation,
                         absl::AnyInvocable<void(bool)> done) override;

 private:
  enum class CallKind {
    kStep,        // It also waits while the task is leaving.
    kOnce,        // It is repeated only if it is left for the successor.
    kRepeatable,  // Also if a kill has cut it short.
  };
  using Attempt = absl::AnyInvocable<void(const CallOptions&, bool is_repeat, Done)>;
  struct Call;

  PatientWorker(std::shared_ptr<LinkedWorker> task, const Options& options);

  bool is_patient() const;
  bool is_away() const { return absence_->state().stage == Absence::Stage::kAway; }
  // For a method of the task that takes a request and gives a Response.
  template <typename Response, typename Send>
  void Make(CallKind kind, const CallOptions& options, Send send, DoneWith<Response> done);
  void Begin(CallKind kind, const CallOptions& options, Attempt attempt, Done done);
  void Continue(const std::shared_ptr<Call>& call);
  bool ShouldRepeat(Call& call, uint64_t changes, const absl::Status& outcome);

  const std::shared_ptr<LinkedWorker> task_;
  const bool presumes_state_;
  const std::shared_ptr<Absence> absence_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_PATIENT_WORKER_H_
