// Recognizes the nodes of embedding_lookup_sparse, on which safe_embedding_lookup_sparse and
// feature columns are built, and those of its gradient.
#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_LOOKUP_PATTERNS_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_LOOKUP_PATTERNS_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/optimizer/edge_index.h"
#include "tensord/lib/graph/optimizer/rewiring.h"

namespace tensord {

// distinct, positions = Unique(ids)
// rows = Gather(table, distinct), or a stitch of one gather for each shard
// result = SparseSegmentSum(rows, positions, segment_ids), or its mean or sqrtn
//       or SegmentSum(Gather(rows, positions) * weights, segment_ids)
struct PooledLookup {
  Output positions() const { return {unique, 1}; }

  NodeId result = 0;
  std::string_view combiner;  // "sum", "mean" or "sqrtn".
  NodeId unique = 0;
  Output segment_ids;
  std::optional<Output> weights;
  NodeIds gathers;  // By shard.
  // If it is sharded: the DynamicPartition of each shard's places among the distinct ids.
  std::optional<NodeId> places;
  // Between the gathers and the result: with a row for each distinct id, and for each entry.
  NodeIds distinct_rows;
  NodeIds entry_rows;
  std::optional<int64_t> row_width;  // Only a hint.
};

// Of floats, and with all but the gathers on the result's device.
std::optional<PooledLookup> MatchPooledLookup(const Graph& graph, NodeId result);

struct LookupGradient {
  Output of_result;
  // By shard: the gradient of its gather, which only nodes on that gather's device read.
  NodeIds of_shards;
  NodeIds controls;  // All that the nodes between them wait for.
  std::optional<int64_t> row_width;
};

std::optional<LookupGradient> MatchGradient(const Graph& graph, const EdgeIndex& edges,
                                            const PooledLookup& lookup);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_LOOKUP_PATTERNS_H_
