#ifndef TENSORD_RUNTIME_EAGER_EAGER_CONTEXT_H_
#define TENSORD_RUNTIME_EAGER_EAGER_CONTEXT_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "tensord/protobuf/eager_service.pb.h"
#include "tensord/runtime/core/eager_peer.h"
#include "tensord/runtime/eager/handle_table.h"
#include "tensord/runtime/eager/operands.h"
#include "tensord/runtime/eager/operation_cache.h"
#include "tensord/runtime/worker/worker_session.h"

namespace tensord {

// Whether it only gives another task a tensor: a client's _Send, or the Identity of operands.h.
bool HandsOutATensor(const tensorflow::eager::Operation& operation);

// What one TensorFlow 2 client has on this task: its tensors and functions, and a worker session,
// in which other tasks run their parts of its functions. No call blocks. Thread-safe.
class EagerContext {
 public:
  EagerContext(uint64_t id, std::shared_ptr<WorkerSession> session);
  ~EagerContext();

  WorkerSession& session() const { return *session_; }
  const OperationCache& operations() const { return operations_; }
  HandleTable& handles() { return handles_; }

  // As OperationCache::Register, and it keeps the task's roster.
  absl::Status RegisterFunction(tensorflow::eager::RegisterFunctionOp registration);

  // This object and `item`, which is consumed, must last until `done` is called.
  void Run(tensorflow::eager::QueueItem& item, const Cancellation& cancellation,
           DoneWith<tensorflow::eager::QueueResponse> done);
  // Likewise. If `output_numbers` is not empty, the outputs' handles take them.
  void RunOperation(tensorflow::eager::Operation& operation, std::vector<int32_t> output_numbers,
                    const Cancellation& cancellation,
                    DoneWith<tensorflow::eager::QueueResponse> done);

  // The values of handles that this task holds.
  absl::StatusOr<std::vector<Tensor>> FindHandles(const EagerPeer::Handles& handles);

  // Call it when the session's cluster has changed.
  void ForgetOtherTasks();

  // From now on operations give UNAVAILABLE, but for those that take a tensor to another task.
  void StartDraining() { draining_ = true; }
  // Whether work that has ended here lately still needs a call from its caller: to fetch a result,
  // or to clean up after a component.
  bool ExpectsACall(HandleTable::Clock::time_point now = HandleTable::Clock::now()) const;

 private:
  using Tensors = std::vector<Tensor>;

  // The full name of the first device of this task that fits.
  absl::StatusOr<std::string> FindDevice(const std::string& name) const;
  void Gather(const google::protobuf::RepeatedPtrField<tensorflow::eager::Operation::Input>& inputs,
              const Cancellation& cancellation, DoneWith<Operands> done);

  void Execute(tensorflow::eager::Operation& operation, std::string device, Operands operands,
               const Cancellation& cancellation, DoneWith<Tensors> done);
  void Launch(std::shared_ptr<const CompiledOperation> compiled,
              const tensorflow::eager::Operation& operation, Tensors args,
              const Cancellation& cancellation, DoneWith<Tensors> done);
  absl::StatusOr<tensorflow::eager::QueueResponse> Deliver(
      const tensorflow::eager::Operation& operation, absl::Span<const int32_t> output_numbers,
      const std::string& device, Tensors outputs);

  void ExpectCleanup(StepId step);
  void CleanUp(StepId step, Done done);
  absl::Status RunAtOnce(tensorflow::eager::QueueItem& item);
  absl::Status RemoveFunction(const std::string& name);
  absl::Status Store(const tensorflow::eager::SendTensorOp& sent);
  void StorePacked(const tensorflow::eager::SendPackedHandleOp& sent,
                   const Cancellation& cancellation, Done done);

  const uint64_t id_;
  const std::shared_ptr<WorkerSession> session_;
  const OpRegistry& ops_;
  // The client copies tensors between tasks in an endless step whose id is the context's.
  RemoteRendezvous copies_;
  HandleTable handles_;
  OperationCache operations_;
  std::atomic<bool> draining_ = false;

  mutable Mutex mu_;
  // For each component that has ended lately and not been cleaned up: when, and in which step.
  std::deque<std::pair<HandleTable::Clock::time_point, StepId>> cleanups_due_ ABSL_GUARDED_BY(mu_);
  // The steps, not yet cleaned up, of functions that write and merge a sharded checkpoint.
  absl::flat_hash_set<StepId> saves_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_EAGER_EAGER_CONTEXT_H_
