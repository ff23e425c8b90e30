#include "tensord/lib/graph/optimizer/row_narrowing.h"

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/ir/node_origin.h"
#include "tensord/lib/graph/optimizer/edge_index.h"
#include "tensord/lib/graph/optimizer/rewiring.h"
#include "tensord/lib/graph/optimizer/table_nodes.h"

namespace tensord {
namespace {

constexpr std::string_view kReadRowsOp = "_ReadDivisorRows";
constexpr std::string_view kRenumberOp = "_RenumberSegments";
// Bounds each search.
constexpr size_t kMaxVisited = 256;
constexpr int kMaxDepth = 4;

using NodeSet = absl::flat_hash_set<NodeId>;

// What becomes of a divisor, supposing that it has no zero and no NaN.
class DivisorUses {
 public:
  DivisorUses(const Graph& graph, const EdgeIndex& edges, NodeId divisor)
      : graph_(graph), edges_(edges), divisor_(divisor) {
    FindTests();
    FindDeadNodes();
  }

  // The gathers from it. Empty if anything else that runs would notice fewer rows.
  NodeIds FindGathers() const {
    const auto is_unaffected = [&](EdgeIndex::Reader reader) {
      return tests_.contains(reader.node) || dead_.contains(reader.node);
    };
    for (const NodeId test : tests_) {
      if (!predicates_.contains(test) && !absl::c_all_of(edges_.readers(test), is_unaffected))
        return {};
    }
    NodeIds gathers;
    for (const EdgeIndex::Reader reader : edges_.readers(divisor_)) {
      if (is_unaffected(reader)) continue;
      if (reader.slot != 0 || !IsRowGather(graph_, graph_[reader.node])) return {};
      gathers.push_back(reader.node);
    }
    return gathers;
  }

 private:
  bool IsTest(const Node& node) const {
    const auto is_test = [&](Output input) { return tests_.contains(input.node); };
    if (node.op() == "LogicalOr") return absl::c_all_of(node.inputs, is_test);
    if (node.op() == "Any") return is_test(node.inputs[0]);
    if (node.op() == "IsNan") return node.inputs[0].node == divisor_;
    return node.op() == "Equal" && absl::c_any_of(node.inputs, [&](Output input) {
             return ScalarConstant(graph_[input.node]) == 0;
           });
  }

  void FindTests() {
    for (NodeIds pending = {divisor_}; !pending.empty() && tests_.size() < kMaxVisited;) {
      const NodeId id = pending.back();
      pending.pop_back();
      for (const auto [reader, slot, output] : edges_.readers(id)) {
        const Node& node = graph_[reader];
        if (node.op() == "Switch" && slot == 1) {
          predicates_.insert(id);
          switches_.insert(reader);
        } else if (IsTest(node) && tests_.insert(reader).second) {
          pending.push_back(reader);
        }
      }
    }
  }

  void FindDeadNodes() {
    NodeIds pending;
    absl::flat_hash_map<NodeId, size_t> dead_inputs;  // Of each Merge.
    const auto reach = [&](NodeId id, bool is_data) {
      const Node& node = graph_[id];
      if (node.kind == OpKind::kControlTrigger) return;
      if (node.kind == OpKind::kMerge && (!is_data || ++dead_inputs[id] < node.inputs.size()))
        return;
      if (dead_.insert(id).second) pending.push_back(id);
    };
    for (const NodeId id : switches_) {
      for (const auto [reader, slot, output] : edges_.readers(id)) {
        if (graph_[reader].inputs[slot].index == 1) reach(reader, /*is_data=*/true);
      }
    }
    for (size_t i = 0; i < pending.size() && i < kMaxVisited; ++i) {
      const NodeId id = pending[i];
      if (switches_.contains(id)) continue;  // Its dead edges must not count twice.
      for (const EdgeIndex::Reader reader : edges_.readers(id)) reach(reader.node, true);
      for (const NodeId waiter : edges_.waiters(id)) reach(waiter, /*is_data=*/false);
    }
  }

  const Graph& graph_;
  const EdgeIndex& edges_;
  const NodeId divisor_;
  NodeSet tests_;       // False in every element.
  NodeSet predicates_;  // The tests that a Switch reads, which are therefore scalars.
  NodeSet switches_;
  NodeSet dead_;
};

// Whether `value` is there, and alive, whenever the node runs. It can then wait for it at no cost.
bool AlwaysPrecedes(const Graph& graph, Output value, NodeId id) {
  NodeSet seen;
  NodeIds pending = {id};
  for (size_t i = 0; i < pending.size() && i < kMaxVisited; ++i) {
    const Node& node = graph[pending[i]];
    if (node.kind != OpKind::kOther && node.kind != OpKind::kIdentity &&
        node.kind != OpKind::kNoOp) {
      continue;
    }
    for (const Output input : node.inputs) {
      if (input == value) return true;
      if (seen.insert(input.node).second) pending.push_back(input.node);
    }
    for (const NodeId control : node.controls) {
      if (seen.insert(control).second) pending.push_back(control);
    }
  }
  return false;
}

bool ListsFirstAxis(const Node& axes) {
  const std::optional<Tensor> value = TinyConstant(axes);
  return value &&
         (value->dtype() == DataType::kInt32 ? absl::c_linear_search(value->span<int32_t>(), 0)
                                             : absl::c_linear_search(value->span<int64_t>(), 0));
}

class RowNarrower {
 public:
  RowNarrower(Graph& graph, NameSource& names) : graph_(graph), edges_(graph), names_(names) {}

  absl::Status NarrowDivisor(NodeId divisor) {
    const NodeId sum = graph_[divisor].inputs[0].node;
    const Node& add = graph_[sum];
    if ((add.op() != "AddV2" && add.op() != "Add") || !edges_.SoleReader(sum)) {
      return absl::OkStatus();
    }
    const int slot = ScalarConstant(graph_[add.inputs[0].node]) ? 1 : 0;
    const NodeId read = add.inputs[slot].node;
    const NodeId epsilon = add.inputs[1 - slot].node;
    if (graph_[read].op() != "ReadVariableOp" || !edges_.SoleReader(read) ||
        !ScalarConstant(graph_[epsilon])) {
      return absl::OkStatus();
    }
    const NodeIds gathers = DivisorUses(graph_, edges_, divisor).FindGathers();
    if (gathers.empty()) return absl::OkStatus();
    const Output ids = graph_[gathers.front()].inputs[1];
    const auto fits = [&](NodeId gather) { return graph_[gather].inputs[1] == ids; };
    if (!absl::c_all_of(gathers, fits) || !AlwaysPrecedes(graph_, ids, read)) {
      return absl::OkStatus();
    }

    tensorflow::NodeDef def = Beside(read, kReadRowsOp);
    (*def.mutable_attr())["dtype"] = graph_[read].attr("dtype");
    (*def.mutable_attr())["Tindices"].set_type(ToProto(graph_.type(ids).dtype));
    (*def.mutable_attr())["epsilon"] = graph_[epsilon].attr("value");
    ASSIGN_OR_RETURN(const NodeId rows,
                     Add(std::move(def), {graph_[read].inputs[0], ids}, graph_[read].controls));
    edges_.SetInput({sum, slot}, {rows, 0});
    for (const NodeId gather : gathers) edges_.SetInput({gather, 1}, {rows, 1});
    replaced_reads_.emplace_back(read, rows);
    return absl::OkStatus();
  }

  absl::Status NarrowDensification(NodeId id) {
    if (!IsOnlySummed(id, kMaxDepth)) return absl::OkStatus();
    const Output ids = graph_[id].inputs[1];
    const Output count = graph_[id].inputs[2];
    if (graph_.type(ids).is_ref || graph_.type(count).is_ref) return absl::OkStatus();
    tensorflow::NodeDef def = Beside(id, kRenumberOp);
    (*def.mutable_attr())["Tindices"].set_type(ToProto(graph_.type(ids).dtype));
    (*def.mutable_attr())["Tnumsegments"].set_type(ToProto(graph_.type(count).dtype));
    ASSIGN_OR_RETURN(const NodeId renumbered, Add(std::move(def), {ids, count}, {}));
    edges_.SetInput({id, 1}, {renumbered, 0});
    edges_.SetInput({id, 2}, {renumbered, 1});
    return absl::OkStatus();
  }

  // Last, since the index does not follow it.
  void DropReplacedReads() {
    for (const auto& [read, rows] : replaced_reads_) graph_.Replace(read, {}, {rows});
  }

 private:
  // Whether neither the order of the node's rows matters, nor those that are zero.
  bool IsOnlySummed(NodeId id, int depth) const {
    const auto sums = [&](EdgeIndex::Reader reader) {
      const Node& node = graph_[reader.node];
      const std::string& op = node.op();
      if (op == "L2Loss") return true;
      if (op == "Sum") return ListsFirstAxis(graph_[node.inputs[1].node]);
      const bool keeps_zeros = op == "Identity" || op == "Square" || op == "Abs" ||
                               (op == "Mul" && node.inputs[0] == node.inputs[1]);
      return keeps_zeros && IsOnlySummed(reader.node, depth - 1);
    };
    return depth > 0 && !edges_.readers(id).empty() && absl::c_all_of(edges_.readers(id), sums);
  }

  tensorflow::NodeDef Beside(NodeId id, std::string_view op) {
    tensorflow::NodeDef def;
    def.set_name(names_.Next(graph_[id].name()));
    def.set_op(op);
    def.set_device(graph_[id].def->device());
    InheritOrigin(def, *graph_[id].def);
    return def;
  }

  absl::StatusOr<NodeId> Add(tensorflow::NodeDef def, Outputs inputs, NodeIds controls) {
    ASSIGN_OR_RETURN(const NodeId id, graph_.AddUnconnected(std::move(def)));
    graph_[id].inputs = std::move(inputs);
    graph_[id].controls = std::move(controls);
    edges_.NoteNewNodes();
    return id;
  }

  Graph& graph_;
  EdgeIndex edges_;
  NameSource& names_;
  std::vector<std::pair<NodeId, NodeId>> replaced_reads_;
};

bool IsRoot(const Node& node) { return node.op() == "Sqrt" && GivesFloats(node); }

}  // namespace

absl::Status NarrowToRows(Graph& graph, NameSource& names) {
  // A registry need not have the built-in kernels.
  if (graph.ops().FindSignature(kReadRowsOp) == nullptr ||
      (absl::c_none_of(graph.nodes(), IsRoot) && absl::c_none_of(graph.nodes(), IsDensification))) {
    return absl::OkStatus();
  }
  RowNarrower narrower(graph, names);
  for (NodeId id = 0, end = graph.size(); id < end; ++id) {
    if (IsDensification(graph[id])) RETURN_IF_ERROR(narrower.NarrowDensification(id));
  }
  for (NodeId id = 0, end = graph.size(); id < end; ++id) {
    if (IsRoot(graph[id])) RETURN_IF_ERROR(narrower.NarrowDivisor(id));
  }
  narrower.DropReplacedReads();
  return absl::OkStatus();
}

}  // namespace tensord
