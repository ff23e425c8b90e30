#ifndef TENSORD_RUNTIME_RENDEZVOUS_REMOTE_RENDEZVOUS_H_
#define TENSORD_RUNTIME_RENDEZVOUS_REMOTE_RENDEZVOUS_H_

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensord/runtime/core/worker_cache.h"
#include "tensord/runtime/rendezvous/rendezvous_mgr.h"
#include "tensord/runtime/rendezvous/rpc_log.h"

namespace tensord {

// The rendezvous of one run of a graph. What it sends waits in the step's table. What it receives
// comes from there, by a link from another tensord task, or by RecvTensor.
class RemoteRendezvous final : public Rendezvous {
 public:
  // A worker session's way to the other tasks. The references outlive every run.
  struct Network {
    RendezvousMgr& steps;
    RpcLog& log;
    std::shared_ptr<WorkerCache> workers;
    RendezvousMgr::Owner owner;
  };

  // As RendezvousMgr::Begin. Tensors that `caller` has offered are found on that link.
  RemoteRendezvous(Network network, StepId step, std::shared_ptr<TensorLink> caller = nullptr,
                   const void* collective_graph = nullptr);
  ~RemoteRendezvous() override { End(/*may_clean_up=*/false); }

  // As RendezvousMgr::End, once no receive is waiting. Later calls do nothing.
  bool End(bool may_clean_up);

  StepId step() const { return step_; }
  StepTable& table() const { return *table_; }
  // Give this to the executor.
  const Cancellation& cancellation() const { return table_->cancellation(); }

  // Whether a receive waits in a RecvTensor call, which the task's successor could not take over.
  bool has_calls();
  // From now on such a receive makes no call, and waits until the step is cancelled.
  void StopCalling();

  absl::Status Send(const Edge& edge, Context::Position position, Tensor value) override;
  void Recv(const Edge& edge, Context::Position position, DoneWith<Tensor> done) override;

 private:
  struct Sender {
    std::shared_ptr<WorkerInterface> worker;  // Used only if there is no link.
    std::shared_ptr<TensorLink> link;
    Cancellation::Subscription abandon_link;
  };

  struct Receive {
    const Edge& edge;
    Context::Position position;
    int64_t* sent_micros = nullptr;
    bool has_awaited_link = false;
  };

  absl::StatusOr<const Sender*> FindSender(const Edge& edge);
  void RecvFromPeer(const Receive& receive, DoneWith<Tensor> done);
  // For a sender that restarts, or may. `spent` is what has been tried.
  void RecvAfterReturn(const Receive& receive, const Sender* spent, DoneWith<Tensor> done);
  void RecvByCall(const Receive& receive, WorkerInterface& sender, DoneWith<Tensor> done);

  const Network network_;
  const StepId step_;
  const std::shared_ptr<TensorLink> caller_;
  const std::shared_ptr<StepTable> table_;
  bool ended_ = false;

  Mutex mu_;
  absl::flat_hash_map<std::pair<uint64_t, Incarnation>, std::unique_ptr<Sender>> senders_
      ABSL_GUARDED_BY(mu_);
  std::vector<std::unique_ptr<Sender>> spent_senders_ ABSL_GUARDED_BY(mu_);
  int num_calls_ ABSL_GUARDED_BY(mu_) = 0;
  bool may_call_ ABSL_GUARDED_BY(mu_) = true;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RENDEZVOUS_REMOTE_RENDEZVOUS_H_
