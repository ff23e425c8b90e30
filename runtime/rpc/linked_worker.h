#ifndef TENSORD_RUNTIME_RPC_LINKED_WORKER_H_
#define TENSORD_RUNTIME_RPC_LINKED_WORKER_H_

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tensord/runtime/core/restarting_peer.h"
#include "tensord/runtime/link/link_hub.h"
#include "tensord/runtime/rpc/grpc_worker.h"
#include "tensord/runtime/rpc/transport/expected_task.h"
#include "tensord/runtime/rpc/transport/liveness_probe.h"

namespace tensord {

// Another task's worker. If it is tensord, the calls that carry tensors go by a link, which is
// opened when the first is made or a graph is registered. GetStatus tells whether it is, and that
// holds for one incarnation only, as the task may restart as stock. Thread-safe.
class LinkedWorker final : public GrpcWorker, public std::enable_shared_from_this<LinkedWorker> {
 public:
  // `listed_name` is as for ExpectedTask. `hub` must last until the channel's calls are shut down.
  static std::shared_ptr<LinkedWorker> Create(const GrpcChannel& channel, std::string listed_name,
                                              LinkHub& hub);

  // The device by which its link is known, if the task is tensord.
  std::optional<Incarnation> LinkedDevice() const;
  // As Link::Observer::OnLost.
  void OnLinkLost(Incarnation device, const absl::Status& why, absl::AnyInvocable<void(bool)> done);
  // What is known of the task from its latest answer.
  enum class Keeps { kUnknown, kNothing, kState, kSnapshots };
  Keeps keeps() const { return keeps_; }
  RestartingPeer::Life life() const;
  // For a task that has come back as the same incarnation: opens its link now, and waits for that.
  void Relink(Done done);

  PeerHealth Health() const { return channel().Health(OpenLink().get()); }

  TENSORD_METHOD(GetStatus) override;
  TENSORD_METHOD(CreateWorkerSession) override;
  TENSORD_METHOD(RegisterGraph) override;
  TENSORD_METHOD(CleanupGraph) override;
  void RunGraph(const CallOptions& options, const RunGraphRequestWrapper& request,
                RunGraphResponseWrapper& response, Done done) override;
  void RecvTensor(const CallOptions& options, tensorflow::RecvTensorRequest request,
                  DoneWith<ReceivedTensor> done) override;
  void FetchHandles(const CallOptions& options, uint64_t context_id, Handles handles,
                    DoneWith<std::vector<Tensor>> done) override;

  void AwaitDevice(Incarnation device, Done done) override;
  void PrepareLink(Incarnation device, Done done) override;
  std::shared_ptr<TensorLink> FindLink(Incarnation device) override;

 private:
  LinkedWorker(const GrpcChannel& channel, std::string listed_name, LinkHub& hub);

  std::shared_ptr<Link> OpenLink() const;
  bool IsKnown(Incarnation device) const;

  // Calls `then` with the link, or with null if plain calls must serve. Only the first attempt to
  // open one to an incarnation is waited for.
  template <typename Then>
  void WithLink(const Cancellation& cancellation, Then then);
  // Makes an attempt if one is due. Gives the signal of its end, if that is worth waiting for.
  std::optional<Cancellation> TryLink(std::optional<Incarnation> device = std::nullopt);
  void OpenAfterStatus(const Cancellation& attempt);
  void EndAttempt(const Cancellation& attempt);

  // As ExpectedTask::GetStatus, and it learns from the answer.
  void AskStatus(const CallOptions& options, std::optional<Incarnation> device,
                 absl::Duration patience, DoneWith<tensorflow::GetStatusResponse> done);
  void Learn(const tensorflow::GetStatusResponse& status);
  // `restarts` may be null.
  void Learn(std::vector<Incarnation> incarnations, bool speaks_link,
             const tensorflow::TensordRestarts* restarts);
  void ExamineLoss(absl::Status error, Done done);
  void ExamineRefusal(std::string_view method, const Cancellation& cancellation, absl::Status error,
                      Done done);

  LinkHub& hub_;
  const std::shared_ptr<ExpectedTask> expected_;
  const std::shared_ptr<LivenessProbe> liveness_;
  mutable Mutex mu_;
  std::vector<Incarnation> incarnations_ ABSL_GUARDED_BY(mu_);
  uint64_t kills_ ABSL_GUARDED_BY(mu_) = 0;
  std::atomic<Keeps> keeps_ = Keeps::kUnknown;  // Set under the lock.
  bool speaks_link_ ABSL_GUARDED_BY(mu_) = false;
  std::optional<Cancellation> attempt_ ABSL_GUARDED_BY(mu_);  // While one is under way.
  bool has_tried_ ABSL_GUARDED_BY(mu_) = false;               // To this incarnation.
  Deadline next_attempt_ ABSL_GUARDED_BY(mu_){absl::ZeroDuration()};
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_LINKED_WORKER_H_
