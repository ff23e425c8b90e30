#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_GRADIENT_SPREADING_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_GRADIENT_SPREADING_H_

#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// After FuseLookups. Most rows of a pooled lookup are in one group, so their gradient is a copy of
// that group's. Where only sparse optimizer ops read it, this has them read the group's in place.
//
//   _SumRows    -> SplitV, Identity -> SparseApply...(grad, indices)
//   _SpreadRows -> the same, on `picks` -> _SparseApplyPicked(rows, indices, picks)
absl::Status SpreadGradientsInPlace(Graph& graph);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_GRADIENT_SPREADING_H_
