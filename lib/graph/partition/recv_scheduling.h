#ifndef TENSORD_LIB_GRAPH_PARTITION_RECV_SCHEDULING_H_
#define TENSORD_LIB_GRAPH_PARTITION_RECV_SCHEDULING_H_

#include "absl/types/span.h"
#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"
#include "tensord/lib/graph/partition/transfers.h"

namespace tensord {

// A stock worker wants it on every node of a session that has enable_recv_scheduling.
inline constexpr char kStartTimeAttr[] = "_start_time";

// Estimates when each node starts, and holds a _Recv back until shortly before its tensor is
// needed, so that tensors do not all arrive at once. A _Recv waits only for what its reader waits
// for anyway, so this cannot deadlock, whatever blocks in the graph.
absl::Status ScheduleReceives(Graph& graph, absl::Span<const Transfer> transfers,
                              NameSource& names);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_PARTITION_RECV_SCHEDULING_H_
