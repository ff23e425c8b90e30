// Passes that find the distinct ids of an embedding lookup once, and use them for all that they
// can.
#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_DISTINCT_IDS_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_DISTINCT_IDS_H_

#include "tensord/lib/graph/ir/device_set.h"
#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"

namespace tensord {

// embedding_lookup_sparse looks up only distinct ids, and its optimizer then searches them for
// duplicates again. This drops that search and its sum. The update takes the very tensor of ids
// that the lookup took, so they cross to the ps once.
void ReuseDistinctIds(Graph& graph, NameSource& names);

// A plain lookup fetches a row for each use of an id. Where the default device's task finds the
// distinct ids anyway, for the gradient, this has it fetch each row once and repeat it there. That
// task gets private ops, which decide in each step whether enough ids repeat.
void FetchDistinctRows(Graph& graph, const DeviceSet& devices, NameSource& names);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_DISTINCT_IDS_H_
