// A constant's kernel keeps its tensor for as long as the graph is registered. That is wrong for a
// variable's initial value, such as Adagrad's slot of one repeated number: the task would hold it
// twice, and the first update would have to copy it.
#ifndef TENSORD_LIB_EXECUTOR_INITIAL_VALUES_H_
#define TENSORD_LIB_EXECUTOR_INITIAL_VALUES_H_

#include <memory>

#include "absl/container/flat_hash_set.h"
#include "tensord/lib/framework/kernel.h"
#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// The large constants whose elements may become a variable's.
absl::flat_hash_set<NodeId> FindInitialValues(const Graph& graph);

// A kernel for one of those, which makes its tensor anew on each run.
std::shared_ptr<const Kernel> MakeInitialValueKernel(const Node& constant);

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_INITIAL_VALUES_H_
