#include "tensord/lib/graph/placement/placer.h"

#include <optional>
#include <utility>
#include <vector>

#include "tensord/lib/graph/ir/node_origin.h"
#include "tensord/lib/graph/placement/colocation.h"

namespace tensord {
namespace {

constexpr DeviceId kSeveralDevices = -2;

bool IsGenerator(const Node& node) {
  return node.inputs.empty() && node.types.outputs.size() == 1 && !node.types.outputs[0].is_ref;
}

bool ReadsOnlyShape(const Node& node) {
  return node.op() == "Shape" || node.op() == "Size" || node.op() == "Rank";
}

class Placer {
 public:
  Placer(Graph& graph, const DeviceSet& devices, Colocation colocation, bool is_soft)
      : graph_(graph),
        devices_(devices),
        colocation_(std::move(colocation)),
        is_soft_(is_soft),
        best_matches_(colocation_.constraints.size()),
        group_devices_(colocation_.groups.size(), kNoDevice) {}

  absl::StatusOr<PlacementFailures> Run() && {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      if (IsGenerator(node)) continue;
      RETURN_IF_ERROR(Assign(id, ReadsOnlyShape(node) ? DeviceOf(node.inputs[0].node) : kNoDevice));
    }
    const std::vector<DeviceId> readers = DevicesOfReaders();
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (IsGenerator(graph_[id])) RETURN_IF_ERROR(Assign(id, readers[id]));
    }
    for (NodeId id = 0; id < graph_.size(); ++id) graph_[id].device = DeviceOf(id);
    return std::move(failures_);
  }

 private:
  struct Match {
    std::optional<DeviceId> device;
    bool is_exact = false;
  };

  DeviceId& DeviceOf(NodeId id) { return group_devices_[colocation_.group_of[id]]; }

  const Match& BestMatch(int constraint) {
    std::optional<Match>& match = best_matches_[constraint];
    if (match) return *match;
    const DeviceName& wanted = colocation_.constraints[constraint];
    if (const auto exact = devices_.BestMatch(wanted)) return match.emplace(Match{exact, true});
    return match.emplace(Match{devices_.BestMatch(wanted.WithoutDevice()), false});
  }

  absl::Status Assign(NodeId id, DeviceId preferred) {
    if (DeviceOf(id) != kNoDevice) return absl::OkStatus();
    const Colocation::Group& group = colocation_.groups[colocation_.group_of[id]];
    const DeviceName& wanted = colocation_.constraints[group.wanted];
    const Match& match = BestMatch(group.wanted);
    if (!match.device || !(match.is_exact || is_soft_ || group.is_inlined)) {
      absl::Status failure =
          InvalidArgument("Cannot assign a device for operation ", graph_[id].name(), ": ",
                          TagOf(*graph_[id].def), " was explicitly assigned to ", wanted.ToString(),
                          " but available devices are ", devices_.ToString(), ".");
      if (!group.is_inlined) return failure;
      failures_[id] = std::move(failure);
      return absl::OkStatus();
    }
    // Only a CPU is sure to have a kernel.
    const bool can_follow = preferred >= 0 && devices_.name(preferred).type == "CPU" &&
                            wanted.IsCompatibleWith(devices_.name(preferred));
    DeviceOf(id) = can_follow ? preferred : *match.device;
    return absl::OkStatus();
  }

  // By node: the one device of all that depend on it, if there is one.
  std::vector<DeviceId> DevicesOfReaders() {
    std::vector<DeviceId> readers(graph_.size(), kNoDevice);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const DeviceId device = DeviceOf(id) != kNoDevice ? DeviceOf(id) : kSeveralDevices;
      const auto visit = [&](NodeId source) {
        DeviceId& known = readers[source];
        known = known == kNoDevice || known == device ? device : kSeveralDevices;
      };
      for (const Output input : graph_[id].inputs) visit(input.node);
      for (const NodeId control : graph_[id].controls) visit(control);
    }
    return readers;
  }

  Graph& graph_;
  const DeviceSet& devices_;
  const Colocation colocation_;
  const bool is_soft_;
  std::vector<std::optional<Match>> best_matches_;  // By constraint.
  std::vector<DeviceId> group_devices_;
  PlacementFailures failures_;
};

}  // namespace

absl::StatusOr<PlacementFailures> Place(Graph& graph, const DeviceSet& devices, bool is_soft) {
  ASSIGN_OR_RETURN(Colocation colocation, Colocation::Find(graph, devices, is_soft));
  return Placer(graph, devices, std::move(colocation), is_soft).Run();
}

}  // namespace tensord
