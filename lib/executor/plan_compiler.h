#ifndef TENSORD_LIB_EXECUTOR_PLAN_COMPILER_H_
#define TENSORD_LIB_EXECUTOR_PLAN_COMPILER_H_

#include <memory>

#include "tensord/lib/executor/executor_env.h"
#include "tensord/lib/executor/plan.h"

namespace tensorflow {
class GraphDef;
}  // namespace tensorflow

namespace tensord {

// Whether a debugger looks at the outputs of nodes, each of which must then compute its own.
enum class NodeValues { kUnwatched, kWatched };

// Checks a partition, makes its kernels and lays it out. Every node must be on a device of `env`,
// which outlives the plan. Stateful kernels come from `shared_kernels`, or if that is null belong
// to the plan. Ops without kernels are listed in one error.
absl::StatusOr<std::unique_ptr<const Plan>> CompilePlan(tensorflow::GraphDef partition,
                                                        const ExecutorEnv& env,
                                                        KernelCache* shared_kernels,
                                                        NodeValues values = NodeValues::kUnwatched);

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_PLAN_COMPILER_H_
