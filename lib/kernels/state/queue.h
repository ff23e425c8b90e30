#ifndef TENSORD_LIB_KERNELS_STATE_QUEUE_H_
#define TENSORD_LIB_KERNELS_STATE_QUEUE_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/resource_state.h"
#include "tensord/lib/kernels/random/philox.h"
#include "tensord/lib/kernels/state/queue_spec.h"
#include "tensord/lib/kernels/state/resource_with_waiters.h"

namespace tensord {

// An enqueue, a dequeue or a close, which may go on bit by bit.
struct QueueCall : WaitingCall {
  enum class Kind { kEnqueue, kClose, kDequeue };

  void Finish();

  Kind kind;
  DoneWith<std::vector<Tuple>> done;
  // For an enqueue those still to enter, the next one last. For a dequeue those gathered so far.
  std::vector<Tuple> tuples = {};
  int64_t wanted = 0;
  bool accepts_short_batch = false;
  // For an enqueue: its step, and how many tuples it came with.
  StepId step = 0;
  int64_t num_brought = 0;
};

// A bounded queue of tuples, owned by a shared_ptr. Thread-safe.
//
// Calls never block, and are served in their order. One that has to wait finishes on its step's
// pool: when it can, or when its step is cancelled, or when the queue is destroyed. A dequeue that
// fails puts back what it had gathered.
class Queue : public ResourceWithWaiters<QueueCall> {
 public:
  static constexpr std::string_view kTypeName = "N10tensorflow14QueueInterfaceE";

  // What a dequeue does when the closed queue has some tuples, but too few.
  enum class ShortBatch { kFail, kAccept };

  // `spec` must be valid.
  Queue(std::string name, QueueSpec spec);
  ~Queue() override;

  const QueueSpec& spec() const { return spec_; }
  int64_t size() const;
  bool closed() const;

  // The tuples must fit the spec. They enter one by one as there is room, so there may be more of
  // them than the capacity. CANCELLED if the queue is closed.
  void Enqueue(const StepContext& step, std::vector<Tuple> tuples, Done done);
  // Gathers tuples as they come, so `count` may exceed the capacity, except in a priority queue.
  // OUT_OF_RANGE if the queue is closed and has too few.
  void Dequeue(const StepContext& step, int64_t count, ShortBatch short_batch,
               DoneWith<std::vector<Tuple>> done);
  // Takes back what a dequeue gave to a caller that could not use it, even if the queue is full or
  // closed by now. The tuples leave first again.
  void Return(std::vector<Tuple> tuples);

  // Closes the queue after the enqueues that are waiting. CANCELLED if it is closed by then.
  void Close(const StepContext& step, Done done);
  // Closes it at once, and fails those enqueues.
  void CloseAndCancelEnqueues();

  // As in ResourceCodec. The calls that wait may be made again of the new queue: it has what the
  // dequeues have gathered, and does not take twice what an enqueue has begun to bring.
  ResourceState Capture() const;
  static absl::StatusOr<std::shared_ptr<Queue>> Load(StateReader& state);

 private:
  using Call = QueueCall;
  struct BegunEnqueue {
    StepId step = 0;
    int64_t num_brought = 0;
    int64_t num_entered = 0;
  };

  // Only the first writer and the first reader can go on.
  void Serve(Calls& ended) override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool Advance(Call& call) override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool AdvanceEnqueue(Call& call) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool AdvanceDequeue(Call& call) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void AddOne(Tuple&& tuple) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  Tuple TakeOne() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void PutBack(std::vector<Tuple>& taken) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const std::string name_;
  const QueueSpec spec_;

  std::deque<Tuple> tuples_ ABSL_GUARDED_BY(mu_);
  bool closed_ ABSL_GUARDED_BY(mu_) = false;
  PhiloxWords random_ ABSL_GUARDED_BY(mu_);
  int64_t num_draws_ ABSL_GUARDED_BY(mu_) = 0;
  BegunEnqueue inherited_ ABSL_GUARDED_BY(mu_);
  // Both are guarded by `mu_`.
  Calls writers_;  // Enqueues and closes.
  Calls readers_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_QUEUE_H_
