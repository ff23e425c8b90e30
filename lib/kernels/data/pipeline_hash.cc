#include "tensord/lib/kernels/data/pipeline_hash.h"

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "tensord/lib/framework/canonical_bytes.h"
#include "tensord/lib/graph/functions/function_body.h"
#include "tensord/lib/kernels/data/dataset_graph.h"
#include "tensord/platform/hash.h"

namespace tensord {
namespace {

constexpr int kMaxCallDepth = 256;

// Makes the graph what TensorFlow would hash. There `enumerate` leaves no RewriteDataset, only a
// mark on its range. The device of a handle is dropped, so that all workers agree.
void Normalize(tensorflow::GraphDef& graph) {
  absl::flat_hash_map<std::string, tensorflow::NodeDef*> nodes;
  for (tensorflow::NodeDef& node : *graph.mutable_node()) {
    for (std::string& input : *node.mutable_input()) {
      const auto source = nodes.find(input);
      if (source != nodes.end()) input = source->second->name();
    }
    nodes[node.name()] = &node;
    if (node.op() == "RewriteDataset" && nodes[node.input(0)]->op() == "RangeDataset") {
      tensorflow::NodeDef* const range = nodes[node.input(0)];
      (*range->mutable_attr())["replicate_on_split"].set_b(true);
      nodes[node.name()] = range;
    } else if (node.op() == "Const") {
      tensorflow::TensorProto& value = *(*node.mutable_attr())["value"].mutable_tensor();
      for (auto& handle : *value.mutable_resource_handle_val()) handle.clear_device();
    }
  }
}

// They often differ from run to run of one program.
bool IsShuffleSeed(const Node& node, int input) {
  return absl::StartsWith(node.op(), "Shuffle") && input < node.signature->input_arg_size() &&
         absl::StartsWith(node.signature->input_arg(input).name(), "seed");
}

class Hasher {
 public:
  // The graph's last node is its result.
  absl::StatusOr<uint64_t> HashGraph(const Graph& graph) {
    absl::flat_hash_map<NodeId, uint64_t> hashes;
    RETURN_IF_ERROR(HashAncestors(graph, graph.size() - 1, hashes));
    return hashes[graph.size() - 1];
  }

  uint64_t other_edges() const { return other_edges_; }

 private:
  // A node with the edges that count: those to nodes which come later in a breadth-first search.
  struct Visit {
    NodeId id;
    Outputs inputs;
    NodeIds controls;
  };

  std::vector<Visit> Search(const Graph& graph, NodeId root) {
    std::vector<Visit> visits;
    absl::flat_hash_map<NodeId, uint64_t> ranks;
    std::vector<NodeId> queue = {root};
    for (size_t next = 0; next < queue.size(); ++next) {
      if (!ranks.try_emplace(queue[next], visits.size()).second) continue;
      const Node& node = graph[queue[next]];
      Visit visit{queue[next], {}, {}};
      for (int i = 0; i < static_cast<int>(node.inputs.size()); ++i) {
        const Output input = node.inputs[i];
        if (IsShuffleSeed(node, i)) continue;
        if (const auto met = ranks.find(input.node); met != ranks.end()) {
          const std::string edge =
              absl::StrCat(visits.size(), ":", i, "<", met->second, ":", input.index);
          other_edges_ = Hash64Combine(other_edges_, Hash64(edge));
          continue;
        }
        visit.inputs.push_back(input);
        queue.push_back(input.node);
      }
      for (const NodeId control : node.controls) {
        if (!ranks.contains(control)) visit.controls.push_back(control);
      }
      visits.push_back(std::move(visit));
    }
    return visits;
  }

  absl::Status HashAncestors(const Graph& graph, NodeId root,
                             absl::flat_hash_map<NodeId, uint64_t>& hashes) {
    const std::vector<Visit> visits = Search(graph, root);
    for (auto visit = visits.rbegin(); visit != visits.rend(); ++visit) {
      if (hashes.contains(visit->id)) continue;
      ASSIGN_OR_RETURN(const uint64_t own, HashAlone(graph, visit->id, /*with_functions=*/true));
      ASSIGN_OR_RETURN(const uint64_t controls, HashControls(graph, visit->controls));
      uint64_t inputs = 0;
      for (const Output input : visit->inputs) {
        const uint64_t port = Hash64(input.index == 0 ? "" : absl::StrCat(input.index));
        inputs = Hash64Combine(inputs, Hash64Combine(hashes[input.node], port));
      }
      hashes[visit->id] = Hash64Combine(own, Hash64Combine(controls, inputs));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<uint64_t> HashControls(const Graph& graph, absl::Span<const NodeId> controls) {
    uint64_t sum = 0;
    for (const NodeId control : controls) {
      ASSIGN_OR_RETURN(const uint64_t hash, HashAlone(graph, control, /*with_functions=*/false));
      sum += hash;
    }
    return sum;
  }

  // Without its inputs.
  absl::StatusOr<uint64_t> HashAlone(const Graph& graph, NodeId id, bool with_functions) {
    const Node& node = graph[id];
    const auto hash_function = [&](const tensorflow::NameAttrList& function) {
      return with_functions ? HashFunction(graph, function) : uint64_t{0};
    };
    uint64_t op = Hash64(node.op());
    if (node.kind == OpKind::kDirectCall) {
      ASSIGN_OR_RETURN(op, hash_function(CalleeOf(node)));
    }
    uint64_t attrs = 0;
    for (const tensorflow::OpDef::AttrDef& attr : node.signature->attr()) {
      if (attr.name() == "metadata" && absl::StrContains(node.op(), "Dataset")) continue;
      const tensorflow::AttrValue& value = node.attr(attr.name());
      uint64_t hash = 0;
      if (value.has_func()) {
        ASSIGN_OR_RETURN(hash, hash_function(value.func()));
      } else if (value.list().func().empty()) {
        hash = Hash64(CanonicalBytes(value));
      } else if (with_functions) {
        for (const tensorflow::NameAttrList& function : value.list().func()) {
          ASSIGN_OR_RETURN(const uint64_t one, HashFunction(graph, function));
          hash = Hash64Combine(hash, one);
        }
      }
      attrs = Hash64Combine(attrs, Hash64Combine(Hash64(attr.name()), hash));
    }
    return Hash64Combine(op, Hash64Combine(attrs, Hash64(node.def->device())));
  }

  absl::StatusOr<uint64_t> HashFunction(const Graph& caller,
                                        const tensorflow::NameAttrList& function) {
    const std::string key = CanonicalBytes(function);
    // A function that calls itself meets the zero.
    if (const auto [known, is_new] = functions_.try_emplace(key, 0); !is_new) return known->second;
    if (++depth_ > kMaxCallDepth) return ResourceExhausted("The functions nest too deeply to hash");
    ASSIGN_OR_RETURN(const FunctionBody body,
                     FunctionBody::Instantiate(function, caller.library(), caller.ops()));
    absl::flat_hash_map<NodeId, uint64_t> hashes;
    uint64_t results = 0;
    for (const NodeId result : body.results) {
      RETURN_IF_ERROR(HashAncestors(body.graph, result, hashes));
      results = Hash64Combine(results, hashes[result]);
    }
    ASSIGN_OR_RETURN(const uint64_t effects, HashControls(body.graph, body.control_outputs));
    --depth_;
    return functions_[key] = Hash64Combine(results, effects);
  }

  absl::flat_hash_map<std::string, uint64_t> functions_;
  uint64_t other_edges_ = 0;
  int depth_ = 0;
};

}  // namespace

absl::StatusOr<PipelineHash> HashPipeline(const Device& device, const OpRegistry& ops,
                                          const Dataset& dataset) {
  tensorflow::GraphDef def;
  {
    ASSIGN_OR_RETURN(const std::string bytes,
                     DatasetToGraph(device, dataset, /*strip_devices=*/false));
    if (!def.ParseFromString(bytes)) return InvalidArgument("The dataset's graph nests too deeply");
  }
  Normalize(def);
  ASSIGN_OR_RETURN(const Graph graph, Graph::FromGraphDef(std::move(def), ops));
  Hasher hasher;
  ASSIGN_OR_RETURN(const uint64_t fingerprint, hasher.HashGraph(graph));
  return PipelineHash{fingerprint, hasher.other_edges()};
}

}  // namespace tensord
