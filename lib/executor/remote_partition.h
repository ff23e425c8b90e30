#ifndef TENSORD_LIB_EXECUTOR_REMOTE_PARTITION_H_
#define TENSORD_LIB_EXECUTOR_REMOTE_PARTITION_H_

#include <memory>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/executor/remote_functions.h"
#include "tensord/lib/framework/op_registry.h"
#include "tensord/lib/framework/resource_handle.h"
#include "tensord/platform/mutex.h"

namespace tensord {

// The partition of a function that another task runs. Thread-safe.
//
// Nearly every function gets the same resource handles at each call: those of the variables that it
// has captured. So the first call's handles are registered as constants of the partition, which a
// stock task can run too, and later calls send none. When a call brings other handles, the
// partition is registered anew with those arguments as feeds. The constants only name resources,
// and keep none alive.
class RemotePartition {
 public:
  using Prepared = std::shared_ptr<RemoteFunctions::Partition>;

  // The references must outlive the result. Fails for a task that is not in the cluster.
  static absl::StatusOr<std::unique_ptr<RemotePartition>> Create(
      RemoteFunctions& tasks, StepGraph::Partition partition, const OpRegistry& ops,
      const tensorflow::GraphOptions& options);

  // What a call with these arguments, whose number and types have been checked, is to run.
  absl::StatusOr<Prepared> For(absl::Span<const Tensor> args);

 private:
  // By feed: the address that is a constant, or nothing if the argument is fed.
  using Constants = std::vector<std::optional<ResourceHandle::Address>>;

  RemotePartition(RemoteFunctions& tasks, const tensorflow::GraphOptions& options)
      : tasks_(tasks), options_(options) {}

  bool Fits(size_t feed, absl::Span<const Tensor> args) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  absl::StatusOr<StepGraph::Partition> With(const Constants& constants) const;

  RemoteFunctions& tasks_;
  const tensorflow::GraphOptions& options_;
  StepGraph::Partition original_;  // With every feed. Empty if none can become a constant.

  Mutex mu_;
  Prepared prepared_ ABSL_GUARDED_BY(mu_);
  Constants constants_ ABSL_GUARDED_BY(mu_);
  int versions_ ABSL_GUARDED_BY(mu_) = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_REMOTE_PARTITION_H_
