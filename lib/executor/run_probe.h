#ifndef TENSORD_LIB_EXECUTOR_RUN_PROBE_H_
#define TENSORD_LIB_EXECUTOR_RUN_PROBE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "tensord/lib/executor/async_node.h"
#include "tensord/lib/executor/busy_node.h"

namespace tensord {

// One run of a partition or of a function, at one moment.
struct RunSnapshot {
  struct Node : BusyNode {
    int64_t ready_nanos = 0;  // As AsyncNode::ready_nanos.
  };

  StepId step = 0;
  std::string function;  // Empty for a partition.
  absl::Duration age;    // To within a few milliseconds.
  // Zero while a thread works on the run itself, which is then not waiting for anything.
  size_t num_busy_nodes = 0;
  std::vector<Node> busy_nodes;  // The first few, in the order of their states.
};

// Lets any thread see what a run waits for. The run takes no lock for that and keeps no record:
// an idle run is read in place, while its FinishedNodeQueue is locked. Thread-safe.
class RunProbe {
 public:
  static constexpr size_t kMaxDescribedRuns = 256;
  static constexpr size_t kMaxNodesPerRun = 8;

  // The runs that use `pool`, oldest first. Only the first kMaxDescribedRuns have `busy_nodes`.
  static std::vector<RunSnapshot> Inspect(const ThreadPool& pool);

  // The arguments belong to one run, and outlive this.
  RunProbe(const Plan& plan, std::string_view function, FinishedNodeQueue& finished_queue,
           const std::deque<AsyncNode>& nodes, const std::vector<AsyncNode*>& spare_nodes);
  RunProbe(const RunProbe&) = delete;
  RunProbe& operator=(const RunProbe&) = delete;
  ~RunProbe();

  void Begin(const StepContext& step);
  void End() { pool_.store(nullptr, std::memory_order_relaxed); }

 private:
  RunSnapshot Snapshot(size_t max_nodes) const;

  const Plan& plan_;
  const std::string_view function_;
  FinishedNodeQueue& finished_queue_;
  const std::deque<AsyncNode>& async_nodes_;
  const std::vector<AsyncNode*>& spare_nodes_;
  std::list<const RunProbe*>::iterator place_;

  // Null between runs. It is stored last, so whoever sees it also sees the two below.
  std::atomic<const ThreadPool*> pool_ = nullptr;
  std::atomic<StepId> step_ = 0;
  std::atomic<int64_t> begun_nanos_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_RUN_PROBE_H_
