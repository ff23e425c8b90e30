#include "tensord/lib/graph/graph_passes.h"

#include "tensord/lib/graph/optimizer/control_pruning.h"
#include "tensord/lib/graph/optimizer/densified_gradients.h"
#include "tensord/lib/graph/optimizer/distinct_ids.h"
#include "tensord/lib/graph/optimizer/gradient_gates.h"
#include "tensord/lib/graph/optimizer/pooled_lookups.h"
#include "tensord/lib/graph/optimizer/safe_lookups.h"
#include "tensord/lib/graph/optimizer/sharded_saves.h"
#include "tensord/lib/graph/optimizer/sparse_gradients.h"
#include "tensord/lib/graph/optimizer/table_reads.h"

namespace tensord {
namespace {

void RewriteLookups(Graph& graph, const DeviceSet& devices, const PassOptions& options,
                    NameSource& names) {
  if (options.rewrite_lookups) {
    ReuseDistinctIds(graph, names);
    PoolLookupsAtTables(graph, devices, names);
    ShortenSafeLookups(graph, devices, names);
  }
  SumSparseGradientsAtSource(graph, devices, names);
  if (options.rewrite_lookups) FetchDistinctRows(graph, devices, names);
}

}  // namespace

bool IsOn(const tensorflow::RewriterConfig& rewrites, tensorflow::RewriterConfig::Toggle toggle) {
  return !rewrites.disable_meta_optimizer() && toggle != tensorflow::RewriterConfig::OFF;
}

PassOptions PassOptions::FromOptimizerSwitches(const tensorflow::ConfigProto& config,
                                               ThreadPool* pool) {
  const tensorflow::OptimizerOptions& classic = config.graph_options().optimizer_options();
  const tensorflow::RewriterConfig& rewrites = config.graph_options().rewrite_options();
  const bool is_l0 = classic.opt_level() == tensorflow::OptimizerOptions::L0;
  const bool folds = !is_l0 && IsOn(rewrites, rewrites.constant_folding());
  PassOptions options;
  options.optimizer.folding_pool = folds ? pool : nullptr;
  if (const int64_t bytes = classic.max_folded_constant_in_bytes(); bytes > 0) {
    options.optimizer.max_folded_bytes = bytes;
  }
  options.optimizer.merge_common_subexpressions =
      !is_l0 && IsOn(rewrites, rewrites.common_subgraph_elimination()) &&
      IsOn(rewrites, rewrites.arithmetic_optimization());
  options.optimizer.prune_dependencies = IsOn(rewrites, rewrites.dependency_optimization());
  options.rewrite_lookups = options.optimizer.merge_common_subexpressions;
  options.partition.copying.copy_constants = folds;
  return options;
}

absl::Status OptimizePlacedGraph(Graph& graph, const DeviceSet& devices, const PassOptions& options,
                                 NameSource& names) {
  RETURN_IF_ERROR(Optimize(graph, options.optimizer, names));
  // A partial run gives its fetches before its partitions have ended.
  const bool is_partial = !options.optimizer.args_are_ready;
  if (options.optimizer.prune_dependencies && !is_partial) {
    // Truncating a table or a gradient in another form would change the values.
    if (!options.partition.truncate_floats) {
      RETURN_IF_ERROR(GatherAtVariables(graph, devices, names));
      RETURN_IF_ERROR(DensifyAtVariables(graph, devices, names));
    }
    OpenGradientGates(graph, devices, names);
    // A sum of truncated terms differs from the truncated sum.
    if (!options.partition.truncate_floats) RewriteLookups(graph, devices, options, names);
    RETURN_IF_ERROR(DropFinalRemoteWaits(graph));
  }
  if (!is_partial) AwaitMergeOfParts(graph, names);
  if (!options.collective_order || CollectiveGraphKey(graph) == 0) return absl::OkStatus();
  return OrderCollectives(graph, *options.collective_order, names);
}

}  // namespace tensord
