// The form in which every pass sees a graph: checked nodes, linked by their positions.
#ifndef TENSORD_LIB_GRAPH_IR_GRAPH_H_
#define TENSORD_LIB_GRAPH_IR_GRAPH_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "tensord/lib/framework/node_def.h"
#include "tensord/lib/framework/op_registry.h"
#include "tensord/lib/graph/ir/function_library.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {

// A node's position in its graph.
using NodeId = int;
using NodeIds = absl::InlinedVector<NodeId, 4>;

// A device's position in a DeviceSet.
using DeviceId = int;
inline constexpr DeviceId kNoDevice = -1;

// One tensor of a graph.
struct Output {
  friend bool operator==(Output a, Output b) { return a.node == b.node && a.index == b.index; }
  friend bool operator!=(Output a, Output b) { return !(a == b); }
  template <typename H>
  friend H AbslHashValue(H state, Output output) {
    return H::combine(std::move(state), output.node, output.index);
  }

  NodeId node = 0;
  int index = 0;
};
using Outputs = absl::InlinedVector<Output, 2>;

// The ops whose meaning passes must know. Each kind includes the Ref, _Host and Stateless forms.
enum class OpKind : uint8_t {
  kOther,
  kConst,
  kPlaceholder,
  kNoOp,
  kIdentity,
  kSwitch,  // And _SwitchN.
  kMerge,
  kEnter,
  kExit,
  kNextIteration,
  kLoopCond,
  kControlTrigger,
  kSend,
  kRecv,
  kArg,
  kRetval,
  kDirectCall,       // The op is the name of a function.
  kPartitionedCall,  // And StatefulPartitionedCall.
  kIf,
  kCase,
  kWhile,
};

struct Node {
  const std::string& name() const { return def->name(); }
  const std::string& op() const { return def->op(); }
  // The node's value, else the op's default, else an empty value.
  const tensorflow::AttrValue& attr(std::string_view name) const;
  // Copies the NodeDef first if another node shares it. The op and types must stay as they are.
  tensorflow::NodeDef& MutableDef();

  // Without its inputs, and with the device that was asked for. Copies of a node share it.
  std::shared_ptr<const tensorflow::NodeDef> def;
  const tensorflow::OpDef* signature = nullptr;
  NodeTypes types;
  Outputs inputs;
  NodeIds controls;
  DeviceId device = kNoDevice;  // Set by placement.
  OpKind kind = OpKind::kOther;
  bool is_inlined = false;  // It comes from inlining a call, branch or loop.
  bool is_kept = false;     // It must run, under its name, whatever is optimized away.
};

// Adding a node invalidates references to the others. Thread-compatible.
class Graph {
 public:
  // `ops` outlives the graph.
  Graph(const OpRegistry& ops, FunctionLibrary library)
      : ops_(&ops), library_(std::move(library)) {}

  // A graph with the nodes and the functions of `def`.
  static absl::StatusOr<Graph> FromGraphDef(tensorflow::GraphDef def, const OpRegistry& ops);

  // Appends the nodes and functions of `def`. The nodes keep their order, which may be any, and may
  // read those of earlier imports. Checks names, ops, attrs, edges and cycles. After a failure,
  // Truncate undoes the nodes.
  absl::Status Import(tensorflow::GraphDef def);

  // Checks the op and the attrs of a node that is yet to get its edges, and appends it.
  absl::StatusOr<NodeId> AddUnconnected(tensorflow::NodeDef def);
  // For the nodes from `first` on: checks the number and types of inputs, and for cycles.
  absl::Status CheckEdges(NodeId first = 0) const;
  // Appends a node as it is.
  NodeId Add(Node node);
  // Drops the nodes from `first` on, which no earlier node may read.
  void Truncate(NodeId first);

  // Makes the node a NoOp that waits for `controls`. Those who read its outputs must read
  // `outputs` instead: see Resolve.
  void Replace(NodeId id, Outputs outputs, NodeIds controls);
  // The tensor that stands for `output` now. Null if the node never had such an output.
  std::optional<Output> Resolve(Output output) const;
  // Resolves each input of a node.
  void ResolveInputs(NodeId id);

  int size() const { return static_cast<int>(nodes_.size()); }
  const Node& operator[](NodeId id) const { return nodes_[id]; }
  Node& operator[](NodeId id) { return nodes_[id]; }
  const std::vector<Node>& nodes() const { return nodes_; }
  EdgeType type(Output output) const { return nodes_[output.node].types.outputs[output.index]; }
  // Knows imported nodes only.
  std::optional<NodeId> Find(std::string_view name) const;

  // Whether an input of `node` carries a value to the next iteration of a loop.
  bool IsBackEdge(Output input, const Node& node) const {
    return node.kind == OpKind::kMerge && nodes_[input.node].kind == OpKind::kNextIteration;
  }
  // The nodes from `first` on, each after its inputs and controls, back edges aside. Fails on a
  // cycle.
  absl::StatusOr<std::vector<NodeId>> TopologicalOrder(NodeId first = 0) const;
  // For each node, whether it is one of `roots` or they depend on it.
  std::vector<bool> Ancestors(std::vector<NodeId> roots) const;
  // Drops each node that no kept node depends on. The rest are renumbered, and Find and Resolve
  // forget what they knew.
  void RemoveUnused();

  const OpRegistry& ops() const { return *ops_; }
  const FunctionLibrary& library() const { return library_; }
  void set_library(FunctionLibrary library) { library_ = std::move(library); }

 private:
  absl::Status Connect(NodeId id, std::string_view input);

  const OpRegistry* ops_;
  FunctionLibrary library_;
  std::vector<Node> nodes_;
  absl::flat_hash_map<std::string, NodeId> imported_;
  absl::flat_hash_map<NodeId, Outputs> replaced_;
};

// "x:1" is {"x", 1}, and "x" is {"x", 0}.
std::pair<std::string_view, int> ParseTensorName(std::string_view name);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_IR_GRAPH_H_
