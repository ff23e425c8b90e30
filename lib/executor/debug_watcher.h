#ifndef TENSORD_LIB_EXECUTOR_DEBUG_WATCHER_H_
#define TENSORD_LIB_EXECUTOR_DEBUG_WATCHER_H_

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "tensord/lib/executor/debug_op.h"
#include "tensord/lib/executor/run_observer.h"

namespace tensorflow {
class DebugOptions;
class DebugTensorWatch;
}  // namespace tensorflow

namespace tensord {

// Dumps the watched tensors of a plan, each before any consumer sees it, as tfdbg requires. One
// watcher serves all the runs of the plan. Thread-safe.
class DebugWatcher final : public RunObserver {
 public:
  // Watches of nodes that the plan lacks are for other partitions, and are ignored. The node "*"
  // stands for every node, and the output -1 for every output.
  static absl::StatusOr<std::unique_ptr<DebugWatcher>> Create(
      const Plan& plan, const tensorflow::DebugOptions& options);

  // All that the options name.
  const std::set<std::string>& directories() const { return directories_; }

  absl::Status NodeFinished(const Plan::NodeInfo& node, const Timing& timing,
                            absl::Span<const Tensor> outputs) override;

 private:
  struct Watch {
    int output;
    DebugOp op;
    const std::string* directory;
  };

  DebugWatcher() = default;

  absl::Status Add(const Plan::NodeInfo& node, const tensorflow::DebugTensorWatch& request,
                   const std::string& directory);

  std::set<std::string> directories_;
  std::vector<std::vector<Watch>> watches_;  // By node.
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_DEBUG_WATCHER_H_
