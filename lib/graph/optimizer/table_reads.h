#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_TABLE_READS_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_TABLE_READS_H_

#include "tensord/lib/graph/ir/device_set.h"
#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"

namespace tensord {

// Keras 3's Embedding reads its whole table and then gathers from it, so the table would cross the
// network at each step. Where a read serves only one gather of rows, on another task or behind
// elementwise ops with constant scalars, this gathers at the variable instead. Whatever waited for
// the read waits for that. A read whose value nothing uses is dropped, as stock drops it.
absl::Status GatherAtVariables(Graph& graph, const DeviceSet& devices, NameSource& names);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_TABLE_READS_H_
