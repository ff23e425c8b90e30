#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_OPTIMIZER_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_OPTIMIZER_H_

#include <cstdint>

#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"
#include "tensord/lib/graph/optimizer/constant_folding.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

struct OptimizerOptions {
  ThreadPool* folding_pool = nullptr;  // Null turns constant folding off.
  int64_t max_folded_bytes = kSmallConstantBytes;
  bool merge_common_subexpressions = true;
  bool prune_dependencies = true;  // Identity nodes, NoOps and control edges.
  bool args_are_ready = true;      // False for a partial run.
};

// Shrinks a placed graph to what its kept nodes need. They, and all stateful nodes, see the same
// values in the same order. Adds only Const nodes.
absl::Status Optimize(Graph& graph, const OptimizerOptions& options, NameSource& names);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_OPTIMIZER_H_
