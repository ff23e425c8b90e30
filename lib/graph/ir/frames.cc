#include "tensord/lib/graph/ir/frames.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "absl/container/flat_hash_map.h"

namespace tensord {
namespace {

std::optional<NodeId> AnySource(const Graph& graph, const Node& node) {
  for (const Output input : node.inputs) {
    if (!graph.IsBackEdge(input, node)) return input.node;
  }
  if (node.controls.empty()) return std::nullopt;
  return node.controls.front();
}

absl::Status CheckSources(const Graph& graph, const Frames& frames, NodeId id) {
  const auto check = [&](NodeId source) {
    if (frames.output_frame[source] == frames.input_frame[id]) return absl::OkStatus();
    return InvalidArgument(
        "{{node ", graph[id].name(), "}} has inputs from different frames. The input {{node ",
        graph[source].name(), "}} is in frame '", frames.frames[frames.output_frame[source]].name,
        "', another in '", frames.frames[frames.input_frame[id]].name, "'.");
  };
  for (const Output input : graph[id].inputs) RETURN_IF_ERROR(check(input.node));
  for (const NodeId control : graph[id].controls) RETURN_IF_ERROR(check(control));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Frames> Frames::Analyze(const Graph& graph) {
  ASSIGN_OR_RETURN(const std::vector<NodeId> order, graph.TopologicalOrder());
  Frames result{std::vector<Frame>(1), std::vector<FrameId>(graph.size()),
                std::vector<FrameId>(graph.size())};
  absl::flat_hash_map<std::string_view, FrameId> by_name;
  for (const NodeId id : order) {
    const Node& node = graph[id];
    const std::optional<NodeId> source = AnySource(graph, node);
    const FrameId frame = source ? result.output_frame[*source] : kRootFrame;
    result.input_frame[id] = result.output_frame[id] = frame;
    if (node.kind == OpKind::kEnter) {
      const std::string& name = node.attr("frame_name").s();
      if (name.empty()) return AtNode(InvalidArgument("Enter needs a frame name"), node.name());
      const auto [child, is_new] = by_name.try_emplace(name, result.frames.size());
      if (is_new) {
        const int64_t parallel_iterations = node.attr("parallel_iterations").i();
        result.frames.push_back({name, frame, std::max<int64_t>(parallel_iterations, 1)});
      } else if (result.frames[child->second].parent != frame) {
        return AtNode(InvalidArgument("The frame '", name, "' is entered from different frames"),
                      node.name());
      }
      result.output_frame[id] = child->second;
    } else if (node.kind == OpKind::kExit || node.kind == OpKind::kNextIteration) {
      if (frame == kRootFrame) {
        return AtNode(InvalidArgument(node.op(), " is outside every loop"), node.name());
      }
      if (node.kind == OpKind::kExit) result.output_frame[id] = result.frames[frame].parent;
    }
  }
  for (const NodeId id : order) RETURN_IF_ERROR(CheckSources(graph, result, id));
  return result;
}

}  // namespace tensord
