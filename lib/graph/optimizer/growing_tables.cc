#include "tensord/lib/graph/optimizer/growing_tables.h"

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/functions/function_body.h"
#include "tensord/lib/graph/optimizer/redefine.h"

namespace tensord {
namespace {

using tensorflow::DT_VARIANT;
using tensorflow::NodeDef;

constexpr std::string_view kPrefix = "tensord.embedding:";
constexpr std::string_view kTableOp = "_GrowingTable";
constexpr std::string_view kExportOp = "_GrowingTableExport";
constexpr std::string_view kImportOp = "_GrowingTableImport";
constexpr int kNumSaveArguments = 3;

// Empty for any other node.
std::string_view MarkOf(const Graph& graph, const Node& node) {
  if (node.kind != OpKind::kDirectCall && node.kind != OpKind::kPartitionedCall) return {};
  const tensorflow::FunctionDef* const function = graph.library().Find(CalleeOf(node).name());
  if (function == nullptr) return {};
  const auto attr = function->attr().find("api_implements");
  if (attr == function->attr().end()) return {};
  std::string_view mark = attr->second.s();
  return absl::ConsumePrefix(&mark, kPrefix) ? mark : std::string_view();
}

// The body cannot stand in, since it could not reach a native table.
absl::Status ReplaceCall(Graph& graph, NodeId id, std::string_view mark) {
  const Node& call = graph[id];
  NodeDef def;
  def.set_name(call.name());
  def.set_device(call.def->device());
  def.set_op(absl::StrCat(kTableOp, mark.substr(0, mark.find(';'))));
  if (def.op() == kTableOp || graph.ops().FindSignature(def.op()) == nullptr) {
    return InvalidArgument("This server has no kernel for the embedding table's mark '",
                           absl::CEscape(mark), "'. Use a wheel and a server of the same release.");
  }
  auto& attrs = *def.mutable_attr();
  for (const auto& [name, value] : call.def->attr()) {
    if (absl::StartsWith(name, "_")) attrs[name] = value;
  }
  attrs["mark"].set_s(mark);
  for (const auto& [name, types] : {std::pair("Tin", absl::MakeConstSpan(call.types.inputs)),
                                    std::pair("Tout", absl::MakeConstSpan(call.types.outputs))}) {
    tensorflow::AttrValue::ListValue& list = *attrs[name].mutable_list();
    for (const EdgeType type : types) list.add_type(ToProto(type.dtype));
  }
  return Redefine(graph, id, std::move(def));
}

class PartStreamer {
 public:
  explicit PartStreamer(Graph& graph) : graph_(graph) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      for (const Output input : graph[id].inputs) ++num_readers_[input];
    }
  }

  // All of an export's parts or none, since they share their moment.
  void StreamInto(NodeId save) {
    std::map<NodeId, std::vector<Path>> by_export;
    for (int i = kNumSaveArguments; i < graph_[save].inputs.size(); ++i) {
      const std::optional<Path> path = FindPath(save, i, kExportOp);
      if (path) by_export[path->source.node].push_back(*path);
    }
    for (const auto& [source, paths] : by_export) {
      if (paths.size() != graph_[source].types.outputs.size()) continue;
      Edit(source).set_op("_GrowingTableLend");
      for (const Path& path : paths) {
        MakeVariant(source, "Tout", path.source.index);
        MakeVariant(path);
        MakeVariant(save, "dtypes", path.input - kNumSaveArguments);
      }
    }
  }

  void StreamRestoredParts(NodeId import) {
    for (int i = 0; i < graph_[import].inputs.size(); ++i) {
      const std::optional<Path> path = FindPath(import, i, "RestoreV2");
      if (!path) continue;
      const auto [restore, output] = path->source;
      (*Edit(restore).mutable_attr())["_streamed"].mutable_list()->add_i(output);
      MakeVariant(restore, "dtypes", output);
      MakeVariant(*path);
      MakeVariant(import, "Tin", i);
    }
  }

  absl::Status Finish() {
    for (auto& [id, def] : edited_) RETURN_IF_ERROR(Redefine(graph_, id, std::move(def)));
    return absl::OkStatus();
  }

 private:
  // How a part gets to one input of a node, with no one else to read it.
  struct Path {
    Output source;
    NodeIds identities;
    int input;
  };

  std::optional<Path> FindPath(NodeId reader, int input, std::string_view source_op) const {
    Path path{graph_[reader].inputs[input], {}, input};
    while (num_readers_.at(path.source) == 1) {
      const Node& source = graph_[path.source.node];
      const EdgeType type = graph_.type(path.source);
      if (type.dtype != DataType::kInt32 || type.is_ref) break;
      if (source.op() == source_op) return path;
      if (source.op() != "Identity") break;
      path.identities.push_back(path.source.node);
      path.source = source.inputs[0];
    }
    return std::nullopt;
  }

  NodeDef& Edit(NodeId id) { return edited_.try_emplace(id, *graph_[id].def).first->second; }

  void MakeVariant(NodeId id, const char* list, int index) {
    (*Edit(id).mutable_attr())[list].mutable_list()->set_type(index, DT_VARIANT);
  }

  void MakeVariant(const Path& path) {
    for (const NodeId id : path.identities) (*Edit(id).mutable_attr())["T"].set_type(DT_VARIANT);
  }

  Graph& graph_;
  absl::flat_hash_map<Output, int> num_readers_;
  std::map<NodeId, NodeDef> edited_;
};

bool ChangesTable(const Node& node) {
  return node.op() == kImportOp || node.op() == "_GrowingTableUpdate" ||
         node.op() == "_GrowingTableAssign" || node.op() == "_GrowingTableRemove";
}

// A lent table is read when the save starts, so a change that waits only for the export could
// overtake that.
absl::Status StreamParts(Graph& graph) {
  const bool may_lend = absl::c_none_of(graph.nodes(), ChangesTable);
  PartStreamer streamer(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op() == "SaveV2" && may_lend) streamer.StreamInto(id);
    if (graph[id].op() == kImportOp) streamer.StreamRestoredParts(id);
  }
  return streamer.Finish();
}

}  // namespace

absl::Status UseGrowingTableKernels(Graph& partition) {
  // A registry need not have the built-in kernels.
  if (partition.ops().FindSignature(kTableOp) == nullptr) return absl::OkStatus();
  bool has_parts = false;
  for (NodeId id = 0; id < partition.size(); ++id) {
    const Node& node = partition[id];
    if (node.op() == "MutableHashTableOfTensorsV2" &&
        absl::StartsWith(node.attr("shared_name").s(), kPrefix)) {
      NodeDef def = *node.def;
      def.set_op(kTableOp);
      RETURN_IF_ERROR(Redefine(partition, id, std::move(def)));
    } else if (const std::string_view mark = MarkOf(partition, node); !mark.empty()) {
      RETURN_IF_ERROR(ReplaceCall(partition, id, mark));
      has_parts |= node.op() == kExportOp || node.op() == kImportOp;
    }
  }
  return has_parts ? StreamParts(partition) : absl::OkStatus();
}

}  // namespace tensord
