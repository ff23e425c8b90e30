#include "tensord/lib/graph/partition/control_loops.h"

#include <set>
#include <string_view>
#include <vector>

namespace tensord {
namespace {

// By frame, the devices that have a node in it or in a loop inside it.
std::vector<std::set<DeviceId>> FindDevices(const Graph& graph, const Frames& frames) {
  std::vector<std::set<DeviceId>> devices(frames.frames.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    devices[frames.input_frame[id]].insert(graph[id].device);
    devices[frames.output_frame[id]].insert(graph[id].device);
  }
  for (auto frame = static_cast<FrameId>(devices.size()) - 1; frame != kRootFrame; --frame) {
    devices[frames.frames[frame].parent].insert(devices[frame].begin(), devices[frame].end());
  }
  return devices;
}

NodeId AddControlLoop(Graph& graph, Frames& frames, FrameId frame, DeviceId device,
                      NodeId loop_cond, const ControlLoops& outer_loops, NameSource& names) {
  const Frames::Frame& loop = frames.frames[frame];
  const std::string scope = names.Next("control_loop/");
  const auto begin = [&](std::string_view op, Output input) {
    NodeBuilder node(absl::StrCat(scope, op), op);
    node.Type("T", DataType::kFloat).Input(input);
    return node;
  };
  const auto add = [&](NodeBuilder node, FrameId input_frame, FrameId output_frame) {
    frames.input_frame.push_back(input_frame);
    frames.output_frame.push_back(output_frame);
    return node.On(device).AddTo(graph);
  };
  const NodeId start = loop.parent == kRootFrame
                           ? add(EmptyConstant(scope + "Const"), kRootFrame, kRootFrame)
                           : outer_loops.at({loop.parent, device});
  const NodeId enter = add(begin("Enter", {start, 0})
                               .String("frame_name", loop.name)
                               .Int("parallel_iterations", loop.parallel_iterations),
                           loop.parent, frame);
  const NodeId merge = add(begin("Merge", {enter, 0}).Int("N", 2), frame, frame);
  const NodeId fork = add(begin("Switch", {merge, 0}).Input({loop_cond, 0}), frame, frame);
  const NodeId next = add(begin("NextIteration", {fork, 1}), frame, frame);
  graph[merge].inputs.push_back({next, 0});
  return merge;
}

}  // namespace

absl::StatusOr<ControlLoops> AddControlLoops(Graph& graph, Frames& frames, NameSource& names) {
  ControlLoops loops;
  if (frames.frames.size() == 1) return loops;
  const std::vector<std::set<DeviceId>> devices = FindDevices(graph, frames);
  std::vector<NodeIds> loop_conds(frames.frames.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].kind == OpKind::kLoopCond) loop_conds[frames.input_frame[id]].push_back(id);
  }
  for (FrameId frame = kRootFrame + 1; frame < frames.frames.size(); ++frame) {
    if (devices[frame].size() < 2) continue;
    if (loop_conds[frame].size() != 1) {
      return InvalidArgument("The loop '", frames.frames[frame].name,
                             "' spans devices, so it needs one LoopCond, but has ",
                             loop_conds[frame].size());
    }
    for (const DeviceId device : devices[frame]) {
      const NodeId merge =
          AddControlLoop(graph, frames, frame, device, loop_conds[frame][0], loops, names);
      loops[{frame, device}] = merge;
    }
  }
  return loops;
}

NodeBuilder EmptyConstant(std::string name) {
  tensorflow::TensorProto value;
  value.set_dtype(tensorflow::DT_FLOAT);
  value.mutable_tensor_shape()->add_dim()->set_size(0);
  NodeBuilder node(std::move(name), "Const");
  node.Value(std::move(value));
  return node;
}

}  // namespace tensord
