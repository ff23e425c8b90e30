#ifndef TENSORD_LIB_GRAPH_RECV_SCHEDULING_H_
#define TENSORD_LIB_GRAPH_RECV_SCHEDULING_H_

#include "absl/types/span.h"
#include "tensord/lib/graph/graph.h"
#include "tensord/lib/graph/node_builder.h"
#include "tensord/lib/graph/transfers.h"

namespace tensord {

// Gives each _Recv a `_start_time`, an estimate of when its tensor is first needed, and holds it
// back until shortly before, so that tensors do not all arrive at once. A _Recv waits only for what
// its reader waits for anyway, so this cannot deadlock, whatever blocks in the graph.
absl::Status ScheduleReceives(Graph& graph, absl::Span<const Transfer> transfers,
                              NameSource& names);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_RECV_SCHEDULING_H_
