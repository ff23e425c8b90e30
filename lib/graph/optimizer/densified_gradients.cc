#include "tensord/lib/graph/optimizer/densified_gradients.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "tensord/lib/graph/ir/node_origin.h"
#include "tensord/lib/graph/optimizer/table_nodes.h"

namespace tensord {
namespace {

// So few rows are sent as they are.
constexpr double kMaxDenseRows = 1024;
// Bounds the recursion.
constexpr int kMaxDepth = 16;

bool IsDenseUpdate(const Node& node) {
  std::string_view op = node.op();
  absl::ConsumePrefix(&op, "Resource");
  return absl::StartsWith(op, "Assign") || absl::StartsWith(op, "Apply");
}

bool IsSum(const Node& node) {
  return node.op() == "Add" || node.op() == "AddV2" || node.op() == "AddN" || node.op() == "Sub";
}

bool KeepsShape(const Node& node) {
  return IsElementwise(node) || node.op() == "AddN" || node.op() == "IdentityN";
}

// For each node, whether its value becomes that of a variable on another task's CPU.
std::vector<bool> FindRemoteUpdates(const Graph& graph, const DeviceSet& devices,
                                    const std::vector<NodeId>& order) {
  std::vector<bool> reaches_update(graph.size());
  std::vector<bool> is_remote(graph.size());
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    const Node& node = graph[*id];
    if (!IsDenseUpdate(node) && !(reaches_update[*id] && KeepsShape(node))) continue;
    for (const Output input : node.inputs) {
      reaches_update[input.node] = true;
      if (is_remote[*id] || devices.task(graph[input.node].device) != devices.task(node.device)) {
        is_remote[input.node] = true;
      }
    }
  }
  return is_remote;
}

// Here a node is sparse if it is a densification, or is computed from such on the same device.
class Densifier {
 public:
  Densifier(Graph& graph, const DeviceSet& devices, NameSource& names)
      : graph_(graph), devices_(devices), names_(names) {}

  void Run(const std::vector<NodeId>& order) {
    const std::vector<bool> goes_to_update = FindRemoteUpdates(graph_, devices_, order);
    for (const NodeId id : order) {
      graph_.ResolveInputs(id);
      if (!goes_to_update[id]) continue;
      if (graph_[id].op() == "IdentityN") {
        Dissolve(id);
      } else {
        Classify(id);
      }
    }
    if (depths_.empty()) return;
    for (NodeId id = 0, end = graph_.size(); id < end; ++id) {
      const DeviceId device = graph_[id].device;
      if (devices_.name(device).type != "CPU") continue;
      for (size_t i = 0; i < graph_[id].inputs.size(); ++i) {
        const NodeId source = graph_[id].inputs[i].node;
        if (!IsSparse(source) || devices_.task(graph_[source].device) == devices_.task(device)) {
          continue;
        }
        const NodeId copy = CopyTo(source, device);
        graph_[id].inputs[i].node = copy;
      }
    }
    graph_.RemoveUnused();
  }

 private:
  bool IsSparse(NodeId id) const { return depths_.contains(id); }

  void Classify(NodeId id) {
    const Node& node = graph_[id];
    const auto is_reference = [&](Output input) { return graph_.type(input).is_ref; };
    if (absl::c_any_of(node.inputs, is_reference) || devices_.name(node.device).type != "CPU") {
      return;
    }
    if (IsDensification(node)) {
      const std::optional<double> rows = ScalarConstant(graph_[node.inputs[2].node]);
      if (!rows || *rows > kMaxDenseRows) depths_[id] = 1;
      return;
    }
    if (!KeepsShape(node)) return;
    int depth = 0;
    for (const Output input : node.inputs) {
      if (IsSparse(input.node) && graph_[input.node].device == node.device) {
        depth = std::max(depth, depths_[input.node]);
      } else if (IsSum(node)) {
        return;  // The other term is as large, where a factor or a bound is as a rule a scalar.
      }
    }
    if (depth > 0 && depth < kMaxDepth) depths_[id] = depth + 1;
  }

  // An IdentityN, as around a replica's all-reduce, would have the worker compute what it no longer
  // sends. Its outputs wait for what the sparse inputs are made of instead.
  void Dissolve(NodeId id) {
    const Node all = graph_[id];
    const auto is_sparse = [&](Output input) { return IsSparse(input.node); };
    if (all.is_kept || absl::c_none_of(all.inputs, is_sparse)) return;
    const auto identity = [&](Output input) {
      NodeBuilder node(names_.Next(all.name()), "Identity");
      node.Type("T", graph_.type(input).dtype).Input(input).On(all.device);
      return node;
    };
    NodeIds awaited = all.controls;
    absl::flat_hash_set<Output> seen;
    for (Outputs pending = all.inputs; !pending.empty();) {
      const Output value = pending.back();
      pending.pop_back();
      if (!seen.insert(value).second) continue;
      if (const Node& node = graph_[value.node]; is_sparse(value)) {
        pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
        awaited.insert(awaited.end(), node.controls.begin(), node.controls.end());
      } else {
        awaited.push_back(node.kind == OpKind::kSwitch ? identity(value).AddTo(graph_)
                                                       : value.node);
      }
    }
    Outputs outputs;
    for (const Output input : all.inputs) {
      outputs.push_back({identity(input).After({id}).AddTo(graph_), 0});
      Classify(outputs.back().node);
    }
    graph_.Replace(id, std::move(outputs), std::move(awaited));
  }

  NodeId CopyTo(NodeId id, DeviceId device) {
    if (const auto known = copies_.find({id, device}); known != copies_.end()) return known->second;
    Node copy = graph_[id];
    if (IsDensification(copy)) {
      SumDistinctRows(copy);
    } else {
      for (Output& input : copy.inputs) {
        if (IsSparse(input.node)) input.node = CopyTo(input.node, device);
      }
    }
    Rename(copy.MutableDef(), names_.Next(copy.name()));
    copy.device = device;
    copy.is_kept = false;
    return copies_[{id, device}] = graph_.Add(std::move(copy));
  }

  // Gives `dense` each row once, so that it never gets more than its own size. A row's terms are
  // added in the same order.
  void SumDistinctRows(Node& dense) {
    const Output ids = dense.inputs[1];
    const DataType id_type = graph_.type(ids).dtype;
    const auto begin = [&](std::string_view op) {
      NodeBuilder node(names_.Next(dense.name()), op);
      node.On(dense.device);
      return node;
    };
    const auto on_ids = [&](std::string_view op, DataType type, Output input) {
      NodeBuilder node = begin(op);
      node.Type("T", type).Input(input);
      return node;
    };
    const auto add = [&](NodeBuilder& node) {
      const NodeId id = node.AddTo(graph_);
      InheritOrigin(graph_[id].MutableDef(), *dense.def);
      return Output{id, 0};
    };
    tensorflow::TensorProto any_length;
    any_length.set_dtype(tensorflow::DT_INT32);
    any_length.mutable_tensor_shape()->add_dim()->set_size(1);
    any_length.add_int_val(-1);
    const Output shape = add(on_ids("Shape", id_type, ids).After(dense.controls));
    const Output length = add(begin("Const").Value(std::move(any_length)).After({shape.node}));
    const Output flat = add(on_ids("Reshape", id_type, ids).Input(length));
    const Output distinct = add(on_ids("Unique", id_type, flat).Type("out_idx", DataType::kInt32));
    const Output count = add(on_ids("Size", id_type, distinct).Type("out_type", DataType::kInt32));
    const Output places = add(on_ids("Reshape", DataType::kInt32, {distinct.node, 1}).Input(shape));
    dense.inputs[0] = add(on_ids("UnsortedSegmentSum", dense.types.inputs[0].dtype, dense.inputs[0])
                              .Type("Tindices", DataType::kInt32)
                              .Input(places)
                              .Input(count));
    dense.inputs[1] = distinct;
    dense.controls.clear();
  }

  Graph& graph_;
  const DeviceSet& devices_;
  NameSource& names_;
  absl::flat_hash_map<NodeId, int> depths_;  // Of the sparse nodes.
  absl::flat_hash_map<std::pair<NodeId, DeviceId>, NodeId> copies_;
};

}  // namespace

absl::Status DensifyAtVariables(Graph& graph, const DeviceSet& devices, NameSource& names) {
  if (absl::c_none_of(graph.nodes(), IsDensification)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<NodeId> order, graph.TopologicalOrder());
  Densifier(graph, devices, names).Run(order);
  return absl::OkStatus();
}

}  // namespace tensord
