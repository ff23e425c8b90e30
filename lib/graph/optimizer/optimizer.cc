#include "tensord/lib/graph/optimizer/optimizer.h"

#include "tensord/lib/graph/optimizer/control_pruning.h"
#include "tensord/lib/graph/optimizer/redundant_nodes.h"

namespace tensord {
namespace {

// Each pass makes work for the others. In the gradient of a loss, two rounds find nearly all of it.
constexpr int kRounds = 2;

}  // namespace

absl::Status Optimize(Graph& graph, const OptimizerOptions& options, NameSource& names) {
  graph.RemoveUnused();
  for (int round = 0; round < kRounds; ++round) {
    const int size_before = graph.size();
    if (options.prune_dependencies) RETURN_IF_ERROR(BypassIdentities(graph));
    if (options.folding_pool != nullptr) {
      RETURN_IF_ERROR(FoldConstants(graph, options.max_folded_bytes, *options.folding_pool, names));
    }
    if (options.merge_common_subexpressions) RETURN_IF_ERROR(BypassCommonSubexpressions(graph));
    if (options.prune_dependencies) {
      RETURN_IF_ERROR(PruneControlEdges(graph, options.args_are_ready));
    }
    graph.RemoveUnused();
    if (graph.size() == size_before) break;
  }
  return absl::OkStatus();
}

}  // namespace tensord
