#ifndef TENSORD_LIB_EXECUTOR_PLAN_H_
#define TENSORD_LIB_EXECUTOR_PLAN_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/executor/node_cost.h"
#include "tensord/lib/framework/kernel.h"
#include "tensord/lib/framework/node_def.h"
#include "tensord/lib/framework/rendezvous.h"

namespace tensord {

class Graph;

// A graph laid out for running: flat arrays, in about the order of use, with every name resolved.
// Only the nodes' costs change once it is compiled.
struct Plan {
  enum class Kind : uint8_t {
    kKernel,
    kAsyncKernel,
    kNoOp,
    kControlTrigger,
    kForward,
    kSwitch,
    kSwitchN,
    kMerge,
    kEnter,
    kExit,
    kNextIteration,
    kSend,
    kRecv,
    kArg,
    kRetval,
  };

  // The far end of an edge. Both numbers count within the frame that it lies in.
  struct Successor {
    int32_t node = 0;
    int32_t slot = 0;    // Where a data edge puts its tensor.
    int32_t output = 0;  // Which tensor that is.
    bool is_last_use = false;
    bool is_merge = false;
  };

  // How far a node is from running, in one iteration.
  struct Progress {
    // Edges yet to arrive. All the data edges of a Merge count as one.
    int32_t pending = 0;
    // For a Merge, how many more dead inputs would make it dead; once it has chosen an input, minus
    // that input's slot. For other nodes, whether a dead edge has arrived.
    int32_t liveness = 0;
  };

  // What errors and statistics need to know of a node, kept out of the hot arrays.
  struct NodeInfo {
    int id = 0;      // In the graph.
    int height = 0;  // The most nodes that must run after it, one after another.
    std::string_view name;
    const Device* device = nullptr;
    const NodeTypes* types = nullptr;
    std::shared_ptr<const Kernel> kernel;
  };

  struct Node {
    absl::Span<const Successor> data_edges() const { return {successors, num_data_edges}; }
    absl::Span<const Successor> control_edges() const {
      return {successors + num_data_edges, num_control_edges};
    }

    Kind kind = Kind::kNoOp;
    bool keeps_refs = false;        // A kernel or forwarder that takes references unread.
    bool is_invariant = false;      // An Enter whose value every iteration gets.
    bool tells_its_choice = false;  // A Merge whose second output is used.
    bool may_defer = false;         // These two are explained in deferred_math.h.
    bool may_read_deferred = false;
    bool computes_values = false;  // It has an output that is no reference or resource handle.
    bool names_frames = false;     // A _Send or _Recv with kNamedFramesAttr.
    // Enter: the frame, among the children of this one. Exit: its place in `Frame::exits`.
    // _Send and _Recv: the edge. _Arg and _Retval: the position.
    int32_t index = 0;
    int32_t first_slot = 0;
    int32_t num_inputs = 0;
    int32_t num_outputs = 0;
    uint32_t num_data_edges = 0;
    uint32_t num_control_edges = 0;
    // The type of the only output, if there is one and it is no reference; else kInvalid.
    DataType plain_output = DataType::kInvalid;
    mutable NodeCost cost;
    const Successor* successors = nullptr;
    const Kernel* kernel = nullptr;
    const Kernel* upcoming_kernel = nullptr;  // That of a node which runs soon after, to prefetch.
    const Device* device = nullptr;
    const NodeInfo* info = nullptr;
  };

  // The nodes of one loop, or those outside all loops. An Enter lies outside the loop that it
  // feeds, and an Exit inside.
  struct Frame {
    std::string name;
    uint64_t name_hash = 0;
    int64_t parallel_iterations = 1;
    int num_enters = 0;
    std::vector<Node> nodes;
    std::vector<Progress> initial_progress;     // For each node.
    std::vector<const NodeInfo*> slot_sources;  // For each input of each node.
    std::vector<const Node*> exits;
    std::vector<const Frame*> children;
  };

  std::shared_ptr<const Graph> graph;  // Owns the names and definitions.
  std::vector<NodeInfo> infos;         // By id.
  std::vector<Frame> frames;           // The outermost first.
  std::vector<const Node*> roots;
  std::vector<Successor> successors;
  std::vector<Edge> edges;
  std::vector<const Edge*> receives;
  int max_outputs = 2;
  int num_results = 0;
  // Whether some node can wait for an event, so that only cancellation would end it.
  bool can_wait = false;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_PLAN_H_
