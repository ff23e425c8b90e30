#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_LOOKUP_FUSION_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_LOOKUP_FUSION_H_

#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// On the segment sums that pooled_lookups.h adds. It promises that a factor scales a whole row.
inline constexpr char kFusableSumAttr[] = "_tensord_fusable_sum";

// Makes one node of each such sum in a partition and the gathers before it, so that rows go from
// the tables into their sums without a copy. The result has private ops, so it is not for a stock
// task, which runs the nodes as they are.
absl::Status FuseLookups(Graph& graph);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_LOOKUP_FUSION_H_
