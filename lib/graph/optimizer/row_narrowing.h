#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_ROW_NARROWING_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_ROW_NARROWING_H_

#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"

namespace tensord {

// Has nodes of a partition work on the rows that a batch names, where the rest of a table could not
// change their result. The result has private ops, so it is not for a stock task.
//
// - To divide a sparse gradient by sqrt(slot + epsilon), Keras 3 computes that for the whole slot,
//   looks for a zero or a NaN in it, and if there is none gathers some rows. The read of the slot
//   becomes a _ReadDivisorRows, which gives just those rows if it knows that there is none.
// - A sparse gradient that is made dense only to be summed, as for its norm, gets its rows numbered
//   anew by a _RenumberSegments.
absl::Status NarrowToRows(Graph& graph, NameSource& names);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_ROW_NARROWING_H_
