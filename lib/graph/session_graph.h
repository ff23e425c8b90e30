#ifndef TENSORD_LIB_GRAPH_SESSION_GRAPH_H_
#define TENSORD_LIB_GRAPH_SESSION_GRAPH_H_

#include <memory>
#include <string>
#include <vector>

#include "tensord/lib/framework/op_registry.h"
#include "tensord/lib/graph/ir/step_graph.h"

namespace tensorflow {
class ConfigProto;
}  // namespace tensorflow

namespace tensord {

// A client's whole graph, checked and placed, from which each step's graph is pruned. Thread-safe.
class SessionGraph {
 public:
  struct Options {
    const OpRegistry* ops = nullptr;  // Outlives the graph, as does `pool`.
    ThreadPool* pool = nullptr;       // For constant folding.
    // The session's devices, the master's CPU:0 first. They have no resources.
    std::vector<Device> devices;
  };

  static absl::StatusOr<std::unique_ptr<SessionGraph>> Create(tensorflow::GraphDef graph,
                                                              const tensorflow::ConfigProto& config,
                                                              Options options);
  ~SessionGraph();

  // Adds nodes and functions. A failure changes nothing. A stateful node never moves.
  absl::Status Extend(tensorflow::GraphDef more);

  // Prunes, inlines, optimizes and partitions. The names of the nodes that this adds mean one thing
  // throughout the session.
  absl::StatusOr<StepGraph> BuildStep(const StepSignature& signature) const;

 private:
  struct State;
  explicit SessionGraph(std::unique_ptr<State> state);

  const std::unique_ptr<State> state_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_SESSION_GRAPH_H_
