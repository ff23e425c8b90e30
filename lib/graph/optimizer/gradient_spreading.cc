#include "tensord/lib/graph/optimizer/gradient_spreading.h"

#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/strip.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/optimizer/edge_index.h"
#include "tensord/lib/graph/optimizer/rewiring.h"

namespace tensord {
namespace {

using Reader = EdgeIndex::Reader;

// Listed, since a custom op or a function may be called SparseApply... too.
constexpr std::string_view kOptimizers[] = {"Adadelta",
                                            "Adagrad",
                                            "AdagradDA",
                                            "AdagradV2",
                                            "CenteredRMSProp",
                                            "Ftrl",
                                            "FtrlV2",
                                            "KerasMomentum",
                                            "Momentum",
                                            "ProximalAdagrad",
                                            "ProximalGradientDescent",
                                            "RMSProp"};

bool IsUnweightedSum(const Node& node) {
  const auto is_int32 = [](EdgeType input) { return input.dtype == DataType::kInt32; };
  return node.op() == "_SumRows" && node.attr("num_factors").i() == 0 &&
         absl::c_count_if(node.types.inputs, is_int32) == 3;
}

bool IsGradientOfUpdate(const Graph& graph, const EdgeIndex& edges, Reader reader) {
  const Node& node = graph[reader.node];
  std::string_view op = node.op();
  absl::ConsumePrefix(&op, "Resource");
  return absl::ConsumePrefix(&op, "SparseApply") && absl::c_linear_search(kOptimizers, op) &&
         edges.readers(reader.node).empty() &&
         node.signature->input_arg(reader.slot).name() == "grad";
}

bool PassesRowsOn(const Graph& graph, Reader reader) {
  const Node& node = graph[reader.node];
  return node.op() == "Identity" ||
         (node.op() == "SplitV" && IsConstant(graph, node.inputs[2], {0}));
}

// All that a sum goes through, and into.
struct Route {
  NodeIds passes;
  std::vector<Reader> updates;
};

std::optional<Route> FindRoute(const Graph& graph, const EdgeIndex& edges, NodeId sum) {
  Route route{{sum}, {}};
  for (size_t i = 0; i < route.passes.size(); ++i) {
    for (const Reader reader : edges.readers(route.passes[i])) {
      if (PassesRowsOn(graph, reader)) {
        route.passes.push_back(reader.node);
      } else if (IsGradientOfUpdate(graph, edges, reader)) {
        route.updates.push_back(reader);
      } else {
        return std::nullopt;
      }
    }
  }
  route.passes.erase(route.passes.begin());
  return route;
}

// The node keeps its name and its edges.
absl::Status Retype(Graph& graph, NodeId id, tensorflow::NodeDef def) {
  ASSIGN_OR_RETURN(const NodeId added, graph.AddUnconnected(std::move(def)));
  graph[id].def = graph[added].def;
  graph[id].signature = graph[added].signature;
  graph[id].types = std::move(graph[added].types);
  graph.Truncate(added);
  return absl::OkStatus();
}

tensorflow::NodeDef AsPickedUpdate(const Node& update) {
  tensorflow::NodeDef def = *update.def;
  def.set_op("_SparseApplyPicked");
  auto& attrs = *def.mutable_attr();
  attrs.erase("Tindices");
  attrs.erase("use_locking");
  attrs["op"].set_s(update.op());
  int num_refs = 0;
  auto& types = *attrs["Tinputs"].mutable_list();
  for (int i = 0; i < update.signature->input_arg_size(); ++i) {
    if (update.signature->input_arg(i).is_ref()) {
      ++num_refs;
    } else {
      types.add_type(ToProto(update.types.inputs[i].dtype));
    }
  }
  attrs["num_refs"].set_i(num_refs);
  return def;
}

absl::Status Rewrite(Graph& graph, NodeId sum, const Route& route) {
  tensorflow::NodeDef spread = *graph[sum].def;
  spread.set_op("_SpreadRows");
  for (const char* attr : {"Tpicks", "Ttargets", "Tcount", "num_factors"}) {
    spread.mutable_attr()->erase(attr);
  }
  RETURN_IF_ERROR(Retype(graph, sum, std::move(spread)));
  const auto picks_for = [&](Output sums) { return sums.node == sum ? Output{sum, 1} : sums; };
  for (const NodeId id : route.passes) {
    tensorflow::NodeDef def = *graph[id].def;
    (*def.mutable_attr())["T"].set_type(tensorflow::DT_INT32);
    RETURN_IF_ERROR(Retype(graph, id, std::move(def)));
    graph[id].inputs[0] = picks_for(graph[id].inputs[0]);
  }
  for (const Reader update : route.updates) {
    RETURN_IF_ERROR(Retype(graph, update.node, AsPickedUpdate(graph[update.node])));
    Outputs& inputs = graph[update.node].inputs;
    inputs.push_back(picks_for(std::exchange(inputs[update.slot], {sum, 0})));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SpreadGradientsInPlace(Graph& graph) {
  // A registry need not have the built-in kernels.
  if (absl::c_none_of(graph.nodes(), IsUnweightedSum) ||
      !graph.ops().FindSignature("_SparseApplyPicked")) {
    return absl::OkStatus();
  }
  const EdgeIndex edges(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!IsUnweightedSum(graph[id])) continue;
    if (const std::optional<Route> route = FindRoute(graph, edges, id)) {
      RETURN_IF_ERROR(Rewrite(graph, id, *route));
    }
  }
  return graph.CheckEdges();
}

}  // namespace tensord
