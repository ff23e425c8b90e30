#include "tensord/lib/graph/partition/node_copying.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "tensord/lib/graph/ir/node_origin.h"
#include "tensord/lib/graph/optimizer/constant_folding.h"

namespace tensord {
namespace {

class NodeCopier {
 public:
  NodeCopier(Graph& graph, const NodeCopyingOptions& options, NameSource& names)
      : graph_(graph), options_(options), names_(names) {}

  // New nodes go to the end, where the loop comes to them too.
  void Run() {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const DeviceId device = graph_[id].device;
      for (const Output input : graph_[id].inputs) {
        if (graph_[input.node].device != device) crossings_.insert({input, device});
      }
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const DeviceId device = graph_[id].device;
      for (size_t i = 0; i < graph_[id].inputs.size(); ++i) {
        Output input = graph_[id].inputs[i];
        input.node = Nearest(input.node, device);
        if (IsOrderedRemoteRead(input, id, i)) input = ReadAfter(input, graph_[id].controls);
        graph_[id].inputs[i] = input;
      }
      for (size_t i = 0; i < graph_[id].controls.size(); ++i) {
        const NodeId control = Nearest(graph_[id].controls[i], device);
        graph_[id].controls[i] = control;
      }
    }
    graph_.RemoveUnused();
  }

 private:
  bool IsViewOfCrossing(const Node& node, DeviceId device) const {
    if (!options_.copy_constants || !node.controls.empty()) return false;
    if (node.op() != "Reshape" && node.op() != "ExpandDims" && node.op() != "Squeeze") return false;
    const auto is_free = [&](Output input) {
      return graph_[input.node].controls.empty() && graph_[input.node].kind == OpKind::kConst &&
             IsSmallConstant(graph_[input.node]);
    };
    return !graph_.type(node.inputs[0]).is_ref && crossings_.contains({node.inputs[0], device}) &&
           std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_free);
  }

  bool IsCopied(const Node& node, DeviceId device) const {
    switch (node.kind) {
      case OpKind::kArg:
        return options_.copy_args;
      case OpKind::kConst:  // Its one control input costs no more than it would itself.
        return options_.copy_constants && node.controls.size() <= 1 && IsSmallConstant(node);
      case OpKind::kEnter:
      case OpKind::kNextIteration:
        return !node.types.outputs[0].is_ref;
      default:
        return IsViewOfCrossing(node, device);
    }
  }

  NodeId Nearest(NodeId id, DeviceId device) {
    if (graph_[id].device == device || !IsCopied(graph_[id], device)) return id;
    // A device must not get two copies: a feed's key would have two receivers.
    if (const auto original = originals_.find(id); original != originals_.end()) {
      id = original->second;
      if (graph_[id].device == device) return id;
    }
    const auto [copy, is_new] = copies_.try_emplace({id, device}, graph_.size());
    if (is_new) {
      Node node = graph_[id];
      Rename(node.MutableDef(), names_.Next(node.name()));
      node.device = device;
      node.is_kept = false;
      originals_[graph_.Add(std::move(node))] = id;
    }
    return copy->second;
  }

  bool IsOrderedRemoteRead(Output input, NodeId reader, size_t position) const {
    const Node& node = graph_[reader];
    return graph_.type(input).is_ref && !node.types.inputs[position].is_ref &&
           graph_[input.node].device != node.device && !node.controls.empty() &&
           node.kind != OpKind::kMerge;
  }

  Output ReadAfter(Output reference, const NodeIds& controls) {
    std::vector<NodeId> sorted(controls.begin(), controls.end());
    std::sort(sorted.begin(), sorted.end());
    const auto [read, is_new] = reads_.try_emplace({reference, sorted});
    if (is_new) {
      read->second = NodeBuilder(names_.Next(graph_[reference.node].name()), "Identity")
                         .Type("T", graph_.type(reference).dtype)
                         .Input(reference)
                         .After(sorted)
                         .On(graph_[reference.node].device)
                         .AddTo(graph_);
    }
    return {read->second, 0};
  }

  Graph& graph_;
  const NodeCopyingOptions options_;
  NameSource& names_;
  absl::flat_hash_set<std::pair<Output, DeviceId>> crossings_;
  absl::flat_hash_map<std::pair<NodeId, DeviceId>, NodeId> copies_;
  absl::flat_hash_map<NodeId, NodeId> originals_;
  absl::flat_hash_map<std::pair<Output, std::vector<NodeId>>, NodeId> reads_;
};

}  // namespace

void CopyNodesToReaders(Graph& graph, const NodeCopyingOptions& options, NameSource& names) {
  NodeCopier(graph, options, names).Run();
}

}  // namespace tensord
