#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_GROWING_TABLES_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_GROWING_TABLES_H_

#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// Puts native kernels in the place of what `tensord.embedding` builds from stock ops. The result
// has private ops, so it is for this task's own partition alone.
//
// - A MutableHashTable whose shared name starts with "tensord.embedding:" becomes a _GrowingTable.
// - A call of a function that is marked "tensord.embedding:Find;..." becomes a _GrowingTableFind,
//   and so on.
// - Parts that go straight from an export to a SaveV2, or from a RestoreV2 to an import, become
//   variants that stream them (lib/kernels/storage/streamed_tensor.h).
absl::Status UseGrowingTableKernels(Graph& partition);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_GROWING_TABLES_H_
