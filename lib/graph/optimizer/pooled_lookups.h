#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_POOLED_LOOKUPS_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_POOLED_LOOKUPS_H_

#include "tensord/lib/graph/ir/device_set.h"
#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"

namespace tensord {

// embedding_lookup_sparse fetches a row for each distinct id, sums the rows of each segment on the
// worker, and sends a gradient back for each row. This has each device that holds shards sum its
// own rows, and spread the gradient of those sums. So a row crosses for each segment, and not each
// id.
//
//   worker                  each device with shards
//   _PlanPooling   ------>  groups = SparseSegmentSum(Gather(shards, ids), picks, group ids)
//   _SumRows       <------
//   ...
//   _SumRows       ------>  UnsortedSegmentSum(Gather(gradient, group ids), picks), and the update
//
// The plan is made in each step, and leaves the rows as they are where sums would be no fewer. The
// worker must be in the default device's task, which gets private ops. The other devices get stock
// ops, marked for lookup_fusion.h. The gradient stays on the worker if something there reads it.
void PoolLookupsAtTables(Graph& graph, const DeviceSet& devices, NameSource& names);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_POOLED_LOOKUPS_H_
