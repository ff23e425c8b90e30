#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_TABLE_UPDATES_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_TABLE_UPDATES_H_

#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"

namespace tensord {

// Keras writes an optimizer as reads, arithmetic and assignments over a whole table and its slots,
// with a sparse gradient that is scattered into them or made dense. This puts one _UpdateTables
// node before each such group in a partition, which does all their work in place and in one pass.
// The group stays, and runs only if that node declines, as it does for whatever would be an error.
// The result has a private op, so it is not for a stock task.
absl::Status FuseTableUpdates(Graph& graph, NameSource& names);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_TABLE_UPDATES_H_
