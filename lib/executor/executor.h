#ifndef TENSORD_LIB_EXECUTOR_EXECUTOR_H_
#define TENSORD_LIB_EXECUTOR_EXECUTOR_H_

#include <memory>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/executor/executor_env.h"
#include "tensord/lib/framework/rendezvous.h"

namespace tensorflow {
class ConfigProto;
class CostGraphDef;
class DebugOptions;
class GraphDef;
class StepStats;
}  // namespace tensorflow

namespace tensord {

class RunSuspender;

// One task's partition of a graph, compiled once and run by any number of steps. Thread-safe.
class Executor {
 public:
  struct Options {
    const tensorflow::ConfigProto* config = nullptr;
    const tensorflow::DebugOptions* debug_options = nullptr;
    std::string_view name = {};  // As in KernelCache::StableNames.
  };

  // What the pointers lead to must last until `done` is called.
  struct Step {
    StepId id = 0;
    // The executor cancels it with the first error, and stops when anyone else does.
    Cancellation cancellation;
    Rendezvous* rendezvous = nullptr;
    Collectives* collectives = nullptr;  // In place of the env's.
    // Filled in before `done` is called, if not null, even when the step fails.
    tensorflow::StepStats* timeline = nullptr;
    tensorflow::CostGraphDef* costs = nullptr;
    bool report_allocations_upon_oom = false;
    RunSuspender* suspender = nullptr;  // If the step may move to another process, or has.
  };

  // Every node must be on a device of `env`. Ops without kernels are listed in one error.
  static absl::StatusOr<std::shared_ptr<const Executor>> Create(
      std::shared_ptr<const ExecutorEnv> env, tensorflow::GraphDef partition, Options options);

  virtual ~Executor() = default;

  // Cheap nodes run on this thread, so a small step may be over on return. `done` gets the step's
  // first error, once no node is running or waiting. The executor stays alive until then. A step
  // that is started from another's callback or kernel may not begin until that has returned, so
  // never block on it there.
  virtual void Run(Step step, Done done) const = 0;

  // The edges of the partition's _Recv nodes.
  virtual absl::Span<const Edge* const> receives() const = 0;

  // What each device runs.
  virtual std::vector<tensorflow::GraphDef> DeviceGraphs() const = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_EXECUTOR_H_
