#include "tensord/lib/graph/optimizer/lookup_fusion.h"

#include <optional>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/ir/node_origin.h"
#include "tensord/lib/graph/optimizer/edge_index.h"
#include "tensord/lib/graph/optimizer/rewiring.h"

namespace tensord {
namespace {

bool IsMarked(const Node& node) { return node.def->attr().contains(kFusableSumAttr); }

// Any graph may bear the mark, so nothing is taken for granted.
class SumFuser {
 public:
  SumFuser(Graph& graph, const EdgeIndex& edges, NodeId sum)
      : graph_(graph), edges_(edges), sum_(sum), origin_(sum) {}

  absl::Status Run() && {
    const Node& sum = graph_[sum_];
    if (sum.op() == "SparseSegmentSum") {
      return FuseWithTables(sum.inputs[0], sum.inputs[1], sum.inputs[2]);
    }
    if (sum.op() != "SegmentSum" && sum.op() != "UnsortedSegmentSum") return absl::OkStatus();
    Output terms = sum.inputs[0];
    if (graph_[terms.node].op() == "Mul" && Absorb(terms)) {
      factors_ = graph_[terms.node].inputs[1];
      terms = graph_[terms.node].inputs[0];
    }
    if (graph_[terms.node].op() != "Gather" || !Absorb(terms)) return absl::OkStatus();
    const Output rows = graph_[terms.node].inputs[0];
    const Output picks = graph_[terms.node].inputs[1];
    if (sum.op() == "SegmentSum") return FuseWithTables(rows, picks, sum.inputs[1]);
    SetType("Tpicks", picks);
    SetType("Ttargets", sum.inputs[1]);
    SetType("Tcount", sum.inputs[2]);
    return Finish("_SumRows", {rows, picks, sum.inputs[1], sum.inputs[2]});
  }

 private:
  // Takes in the node that makes `tensor`, unless others need it too.
  bool Absorb(Output tensor) {
    if (edges_.ReadersOf(tensor).size() != 1 || !edges_.waiters(tensor.node).empty()) return false;
    absorbed_.push_back(tensor.node);
    return true;
  }

  void SetType(std::string_view attr, Output tensor) {
    (*def_.mutable_attr())[attr].set_type(ToProto(graph_.type(tensor).dtype));
  }

  absl::Status FuseWithTables(Output rows, Output picks, Output targets) {
    Outputs gathers = {rows};
    if (const Node* const concat = MadeBy(graph_, rows, "ConcatV2")) {
      if (!IsConstant(graph_, concat->inputs.back(), {0}) || !Absorb(rows)) return absl::OkStatus();
      gathers.assign(concat->inputs.begin(), concat->inputs.end() - 1);
    }
    Outputs inputs(2 * gathers.size());
    for (size_t i = 0; i < gathers.size(); ++i) {
      const Node& gather = graph_[gathers[i].node];
      if (!IsRowGather(graph_, gather) || !Absorb(gathers[i])) return absl::OkStatus();
      inputs[i] = gather.inputs[0];
      inputs[gathers.size() + i] = gather.inputs[1];
      if (graph_.type(inputs[i]).dtype != graph_.type(inputs[0]).dtype) return absl::OkStatus();
    }
    origin_ = gathers[0].node;  // What may fail is an id.
    (*def_.mutable_attr())["N"].set_i(static_cast<int64_t>(gathers.size()));
    SetType("Ttables", inputs.front());
    SetType("Tids", inputs.back());
    inputs.push_back(picks);
    inputs.push_back(targets);
    return Finish("_SumTableRows", std::move(inputs));
  }

  absl::Status Finish(std::string_view op, Outputs inputs) {
    def_.set_name(graph_[sum_].name());
    def_.set_op(op);
    def_.set_device(graph_[sum_].def->device());
    (*def_.mutable_attr())["num_factors"].set_i(factors_ ? 1 : 0);
    InheritOrigin(def_, *graph_[origin_].def);
    if (factors_) inputs.push_back(*factors_);
    ASSIGN_OR_RETURN(const NodeId id, graph_.AddUnconnected(std::move(def_)));
    Node& fused = graph_[id];
    fused.inputs = std::move(inputs);
    fused.controls = graph_[sum_].controls;
    for (const NodeId member : absorbed_) {
      const NodeIds& controls = graph_[member].controls;
      fused.controls.insert(fused.controls.end(), controls.begin(), controls.end());
      graph_.Replace(member, {}, {});
    }
    std::swap(graph_[sum_], fused);
    graph_.Truncate(id);
    return absl::OkStatus();
  }

  Graph& graph_;
  const EdgeIndex& edges_;
  const NodeId sum_;
  NodeId origin_;
  NodeIds absorbed_;
  std::optional<Output> factors_;
  tensorflow::NodeDef def_;
};

}  // namespace

absl::Status FuseLookups(Graph& graph) {
  // A registry need not have the built-in kernels.
  if (absl::c_none_of(graph.nodes(), IsMarked) || !graph.ops().FindSignature("_SumRows")) {
    return absl::OkStatus();
  }
  const EdgeIndex edges(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (IsMarked(graph[id])) RETURN_IF_ERROR(SumFuser(graph, edges, id).Run());
  }
  return graph.CheckEdges();
}

}  // namespace tensord
