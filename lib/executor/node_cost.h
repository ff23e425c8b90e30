#ifndef TENSORD_LIB_EXECUTOR_NODE_COST_H_
#define TENSORD_LIB_EXECUTOR_NODE_COST_H_

#include <atomic>
#include <cstdint>

namespace tensord {

// Learns from timed runs of one node whether it pays to hand the next to another thread. Sizes are
// counts of elements. A node that was never timed is not cheap. Thread-safe.
class NodeCost {
 public:
  // About what it takes to wake a thread and get its answer.
  static constexpr int64_t kCheapNanos = 50'000;

  bool IsCheap(int64_t input_size) const {
    return input_size <= cheap_input_.load(std::memory_order_relaxed);
  }

  // A lower bound on the time of a run, for a size that is cheap.
  int64_t EstimateNanos(int64_t input_size) const {
    return kCheapNanos * input_size / (int64_t{cheap_input_.load(std::memory_order_relaxed)} + 2);
  }

  void RecordTimedRun(int64_t input_size, int64_t output_size, int64_t nanos);

  // Catches an op such as Fill, whose work does not show in the size of its inputs.
  void RecordUntimedRun(int64_t output_size) {
    if (output_size > cheap_output_.load(std::memory_order_relaxed)) {
      cheap_input_.store(-1, std::memory_order_relaxed);
    }
  }

 private:
  // The largest sizes that should take kCheapNanos. Threads may overwrite each other's estimates.
  std::atomic<int32_t> cheap_input_ = -1;
  std::atomic<int32_t> cheap_output_ = -1;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_NODE_COST_H_
