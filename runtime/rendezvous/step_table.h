#ifndef TENSORD_RUNTIME_RENDEZVOUS_STEP_TABLE_H_
#define TENSORD_RUNTIME_RENDEZVOUS_STEP_TABLE_H_

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "tensord/platform/mutex.h"
#include "tensord/runtime/core/tensor_link.h"

namespace tensord {

// Where the tensors that one step makes on this task wait for their readers, here or elsewhere.
// Either side may come first. Thread-safe.
class StepTable {
 public:
  // Identifies who waits, so that the wait can be withdrawn. Null for this task's own nodes.
  using Reader = const void*;

  static std::shared_ptr<StepTable> Create();

  // The step's signal on this task. Cancelling drops the tensors and fails every waiting and later
  // call with the reason, which other tasks get as a derived error.
  const Cancellation& cancellation() const { return cancellation_; }

  absl::Status Send(const TensorKey& key, Tensor value);

  // Gives the outcome if it is known. Otherwise moves `done` away, to call it later.
  std::optional<absl::StatusOr<Tensor>> TakeOrWait(const TensorKey& key, Reader reader,
                                                   DoneWith<Tensor>& done);
  void Recv(const TensorKey& key, DoneWith<Tensor> done);
  // Gives nothing if the tensor has not been sent.
  std::optional<Tensor> Take(const TensorKey& key);

  // Removes the reader's waits, for one key or all, and returns their callbacks.
  std::vector<DoneWith<Tensor>> Withdraw(Reader reader, const std::optional<TensorKey>& key);

  // Those that wait for their readers.
  std::vector<std::pair<TensorKey, Tensor>> Tensors() const;
  // Readers keep waiting.
  void DropTensors();

  // Whether it holds no tensor and no waiting reader.
  bool empty() const;

 private:
  // A sent tensor or, if it has `done`, a waiting reader.
  struct Party {
    Tensor value;
    Reader reader = nullptr;
    DoneWith<Tensor> done;
  };
  // All of one kind. There are several only when sessions share a step id.
  using Queue = absl::InlinedVector<Party, 1>;
  using Queues = absl::flat_hash_map<TensorKey, Queue>;

  Party PopFront(Queues::iterator queue) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void FailAll(const absl::Status& why);

  const Cancellation cancellation_;
  Cancellation::Subscription on_cancel_;
  mutable Mutex mu_;
  Queues queues_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RENDEZVOUS_STEP_TABLE_H_
