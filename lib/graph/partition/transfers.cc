#include "tensord/lib/graph/partition/transfers.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/graph/ir/frames.h"
#include "tensord/lib/graph/ir/transfer_nodes.h"
#include "tensord/lib/graph/partition/control_loops.h"

namespace tensord {
namespace {

class SendRecvInserter {
 public:
  SendRecvInserter(Graph& graph, const DeviceSet& devices, bool truncate_floats, NameSource& names,
                   Frames frames, ControlLoops loops)
      : graph_(graph),
        devices_(devices),
        truncate_floats_(truncate_floats),
        names_(names),
        frames_(std::move(frames)),
        loops_(std::move(loops)) {}

  // Data edges come first, so that a control edge from the same node needs no transfer of its own.
  std::vector<Transfer> Run() && {
    const NodeId end = graph_.size();
    for (NodeId id = 0; id < end; ++id) TransferInputs(id);
    for (NodeId id = 0; id < end; ++id) TransferControls(id);
    return std::move(transfers_);
  }

 private:
  void TransferInputs(NodeId id) {
    const DeviceId device = graph_[id].device;
    for (size_t i = 0; i < graph_[id].inputs.size(); ++i) {
      const Output input = graph_[id].inputs[i];
      if (graph_[input.node].device == device) continue;
      const auto [received, is_new] = received_.try_emplace({input, device});
      if (is_new) received->second = SendData(input, device, frames_.input_frame[id]);
      graph_[id].inputs[i] = received->second;
    }
  }

  void TransferControls(NodeId id) {
    const DeviceId device = graph_[id].device;
    NodeIds controls;
    std::map<DeviceId, std::vector<NodeId>> remote;
    for (const NodeId control : graph_[id].controls) {
      if (graph_[control].device == device) {
        controls.push_back(control);
      } else {
        remote[graph_[control].device].push_back(control);
      }
    }
    for (auto& [from, sources] : remote) {
      std::sort(sources.begin(), sources.end());
      const auto [signal, is_new] = signals_.try_emplace({sources, device});
      if (is_new) signal->second = SendControl(sources, device, frames_.input_frame[id]);
      controls.push_back(signal->second);
    }
    graph_[id].controls = std::move(controls);
  }

  Output SendData(Output value, DeviceId to, FrameId frame) {
    const DeviceId from = graph_[value.node].device;
    if (!truncate_floats_ || graph_.type(value).dtype != DataType::kFloat ||
        devices_.task(from) == devices_.task(to)) {
      return Send(value, to, frame);
    }
    return Cast(Send(Cast(value, DataType::kBFloat16), to, frame), DataType::kFloat);
  }

  // Ends in an Identity: a stock _Recv does not pass deadness on along its control edges.
  NodeId SendControl(const std::vector<NodeId>& sources, DeviceId to, FrameId frame) {
    const NodeId first = sources[0];
    const OpKind kind = graph_[first].kind;
    // An output of these can be dead when the node is not.
    const bool data_can_tell = sources.size() == 1 && kind != OpKind::kSwitch &&
                               kind != OpKind::kRecv && received_.contains({Output{first, 0}, to});
    const Output signal =
        data_can_tell ? received_[{Output{first, 0}, to}] : Send(Gather(sources), to, frame);
    return NodeBuilder(names_.Next(graph_[first].name()), "Identity")
        .Type("T", graph_.type(signal).dtype)
        .Input(signal)
        .On(to)
        .AddTo(graph_);
  }

  Output Gather(const std::vector<NodeId>& sources) {
    const Node& first = graph_[sources[0]];
    return {EmptyConstant(names_.Next(first.name())).After(sources).On(first.device).AddTo(graph_),
            0};
  }

  Output Cast(Output value, DataType to) {
    const Node& source = graph_[value.node];
    return {NodeBuilder(names_.Next(source.name()), "Cast")
                .Type("SrcT", graph_.type(value).dtype)
                .Type("DstT", to)
                .Bool("Truncate", true)
                .Input(value)
                .On(source.device)
                .AddTo(graph_),
            0};
  }

  Output Send(Output value, DeviceId to, FrameId frame) {
    const DeviceId from = graph_[value.node].device;
    const DataType dtype = graph_.type(value).dtype;
    const Edge edge(devices_[from].name, devices_[from].incarnation, devices_[to].name,
                    names_.Next(graph_[value.node].name()));
    NodeBuilder recv = RecvOf(edge, dtype, edge.tensor_name() + "/_recv");
    if (frame != kRootFrame) recv.After({loops_.at({frame, to})});
    transfers_.push_back(
        {SendOf(edge, dtype, edge.tensor_name() + "/_send").Input(value).On(from).AddTo(graph_),
         recv.On(to).AddTo(graph_)});
    return {transfers_.back().recv, 0};
  }

  Graph& graph_;
  const DeviceSet& devices_;
  const bool truncate_floats_;
  NameSource& names_;
  const Frames frames_;
  const ControlLoops loops_;
  std::vector<Transfer> transfers_;
  absl::flat_hash_map<std::pair<Output, DeviceId>, Output> received_;
  absl::flat_hash_map<std::pair<std::vector<NodeId>, DeviceId>, NodeId> signals_;
};

absl::Status CheckEdgesCanCross(const Graph& graph, const Frames& frames) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.kind == OpKind::kRetval && frames.input_frame[id] != kRootFrame) {
      return InvalidArgument("Cannot fetch {{node ", graph[node.inputs[0].node].name(),
                             "}}, which is inside a loop");
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Node& source = graph[node.inputs[i].node];
      // These fire in only some iterations, and a _Recv waits in all.
      const bool skips_iterations =
          source.kind == OpKind::kNextIteration ||
          (source.kind == OpKind::kEnter && !source.attr("is_constant").b());
      if (source.device != node.device && (node.types.inputs[i].is_ref || skips_iterations)) {
        return InvalidArgument("Cannot colocate nodes {{colocation_node ", source.name(),
                               "}} and {{colocation_node ", node.name(),
                               "}}, yet the reference between them cannot leave its device");
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Transfer>> AddTransfers(Graph& graph, const DeviceSet& devices,
                                                   bool truncate_floats, NameSource& names) {
  ASSIGN_OR_RETURN(Frames frames, Frames::Analyze(graph));
  RETURN_IF_ERROR(CheckEdgesCanCross(graph, frames));
  ASSIGN_OR_RETURN(ControlLoops loops, AddControlLoops(graph, frames, names));
  return SendRecvInserter(graph, devices, truncate_floats, names, std::move(frames),
                          std::move(loops))
      .Run();
}

}  // namespace tensord
