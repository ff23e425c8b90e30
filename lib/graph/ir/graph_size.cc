#include "tensord/lib/graph/ir/graph_size.h"

#include "tensord/platform/task_limits.h"

namespace tensord {

absl::Status CheckGraphSize(size_t nodes, size_t bytes, std::string_view when) {
  if (nodes > task_limits.max_graph_nodes) {
    return ResourceExhausted("The graph has ", nodes, " nodes", when,
                             ", beyond --max_graph_nodes=", task_limits.max_graph_nodes);
  }
  if (bytes > task_limits.max_graph_mb << 20) {
    return ResourceExhausted("The graph has ", bytes, " bytes", when,
                             ", beyond --max_graph_mb=", task_limits.max_graph_mb);
  }
  return absl::OkStatus();
}

}  // namespace tensord
