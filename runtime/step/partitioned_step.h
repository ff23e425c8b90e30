#ifndef TENSORD_RUNTIME_STEP_PARTITIONED_STEP_H_
#define TENSORD_RUNTIME_STEP_PARTITIONED_STEP_H_

#include <atomic>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "tensord/runtime/step/registered_partition.h"
#include "tensord/runtime/step/run_many_graphs.h"

namespace tensord {

// One step of some registered partitions: it makes the calls for RunManyGraphs, reads their
// answers and cleans up. Once destroyed, it leaves nothing on any task. Thread-safe.
class PartitionedStep {
 public:
  // `partitions` must outlive this object. `ticket` is kept until the cleanup has been answered.
  PartitionedStep(StepId id, const RegisteredPartitions& partitions, InFlight::Ticket ticket)
      : id_(id), partitions_(partitions), ticket_(std::move(ticket)) {}
  ~PartitionedStep() { CleanUp(); }

  StepId id() const { return id_; }

  // One call for each partition. Tensors are in the positions that the partitions' endpoints give.
  // A partial run leaves out the feeds that have no value, and the fetches that are not `wanted`.
  absl::StatusOr<std::vector<GraphCall>> NewCalls(absl::Span<const Tensor> feeds,
                                                  const std::vector<bool>& wanted = {}) const;
  // After the calls have succeeded. `fetches` grows as needed.
  absl::Status ReadFetches(absl::Span<const GraphCall> calls, std::vector<Tensor>& fetches,
                           const std::vector<bool>& wanted = {}) const;

  // Tells the tasks to drop the step, but for those that say in the `last_calls` of a successful
  // step that they have. `done`, if not null, waits for them. Only the first call has any effect.
  void CleanUp(absl::Span<const GraphCall> last_calls = {}, Done done = nullptr);

 private:
  const StepId id_;
  const RegisteredPartitions& partitions_;
  const InFlight::Ticket ticket_;
  std::atomic<bool> is_cleaned_up_ = false;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_STEP_PARTITIONED_STEP_H_
