#include "tensord/lib/graph/function_graph.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/graph/functions/function_body.h"
#include "tensord/lib/graph/functions/function_gradient.h"
#include "tensord/lib/graph/functions/function_inlining.h"
#include "tensord/lib/graph/graph_passes.h"
#include "tensord/lib/graph/ir/device_set.h"
#include "tensord/lib/graph/ir/graph_def_version.h"
#include "tensord/lib/graph/ir/node_origin.h"
#include "tensord/lib/graph/ir/transfer_nodes.h"
#include "tensord/lib/graph/partition/partitioner.h"
#include "tensord/lib/graph/placement/placer.h"
#include "tensord/platform/random.h"

namespace tensord {
namespace {

constexpr DeviceId kDefaultDevice = 0;

absl::StatusOr<DeviceSet> WithDefaultFirst(const FunctionGraph::Options& options) {
  std::vector<Device> devices = options.devices;
  const auto found = std::find_if(devices.begin(), devices.end(), [&](const Device& device) {
    return device.name == options.default_device;
  });
  if (found == devices.end()) return InvalidArgument(options.default_device, " unknown device.");
  std::iter_swap(devices.begin(), found);
  return DeviceSet::Create(std::move(devices));
}

// For placement, a resource argument is where its resource is, so that its users go there.
absl::Status PinArgsAndResults(FunctionBody& body, const DeviceSet& devices,
                               const std::map<int, std::string>& resource_devices) {
  for (const NodeId id : body.results) body.graph[id].device = kDefaultDevice;
  for (const NodeId id : body.args) body.graph[id].device = kDefaultDevice;
  for (const auto& [position, name] : resource_devices) {
    if (position < 0 || position >= body.args.size()) {
      return InvalidArgument("The function has no argument ", position);
    }
    Node& arg = body.graph[body.args[position]];
    ASSIGN_OR_RETURN(const DeviceName wanted, DeviceName::Parse(name));
    arg.device = devices.BestMatch(wanted).value_or(kNoDevice);
    if (arg.device == kNoDevice) {
      return InvalidArgument("Cannot assign a device for operation ", arg.name(),
                             ": its resource is on ", name, " but available devices are ",
                             devices.ToString());
    }
  }
  return absl::OkStatus();
}

absl::Status PlaceBody(Graph& graph, const DeviceSet& devices) {
  ASSIGN_OR_RETURN(const PlacementFailures failures, Place(graph, devices, /*is_soft=*/true));
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].device == kNoDevice) return failures.at(id);
    if (graph[id].kind == OpKind::kArg) graph[id].device = kDefaultDevice;
  }
  return absl::OkStatus();
}

// A worker shares stateful kernels by name among all the graphs of a session.
void RenameRemoteState(Graph& graph, const DeviceSet& devices, NameSource& names) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node& node = graph[id];
    if (node.signature->is_stateful() &&
        devices.task(node.device) != devices.task(kDefaultDevice)) {
      Rename(node.MutableDef(), names.Next(node.name()));
    }
  }
}

using FeedsByNode = absl::flat_hash_map<std::string, StepGraph::Endpoint>;

// A resource argument that another task reads becomes a feed of that task, so it needs no transfer.
FeedsByNode FeedRemoteResources(Graph& graph, const DeviceSet& devices, NameSource& names) {
  FeedsByNode feeds;
  absl::flat_hash_map<std::pair<NodeId, DeviceId>, NodeId> receives;
  for (NodeId id = 0, end = graph.size(); id < end; ++id) {
    const DeviceId reader = graph[id].device;
    if (devices.task(reader) == devices.task(kDefaultDevice)) continue;
    for (size_t i = 0; i < graph[id].inputs.size(); ++i) {
      const Output arg = graph[id].inputs[i];
      if (graph[arg.node].kind != OpKind::kArg || graph.type(arg).dtype != DataType::kResource) {
        continue;
      }
      const auto [receive, is_new] = receives.try_emplace({arg.node, reader});
      if (is_new) {
        const Device& device = devices[reader];
        const Edge edge(device.name, device.incarnation, device.name, names.Next("arg"));
        feeds[edge.tensor_name()] = {static_cast<int>(graph[arg.node].attr("index").i()),
                                     edge.Key()};
        receive->second = RecvOf(edge, DataType::kResource, edge.tensor_name())
                              .Bool("client_terminated", true)
                              .On(reader)
                              .AddTo(graph);
      }
      graph[id].inputs[i] = {receive->second, 0};
    }
  }
  return feeds;
}

std::vector<StepGraph::Endpoint> FeedsOf(const tensorflow::GraphDef& part, const FeedsByNode& all) {
  std::vector<StepGraph::Endpoint> feeds;
  for (const tensorflow::NodeDef& node : part.node()) {
    if (const auto feed = all.find(node.name()); feed != all.end()) feeds.push_back(feed->second);
  }
  return feeds;
}

}  // namespace

absl::StatusOr<FunctionGraph> FunctionGraph::Build(const tensorflow::NameAttrList& function,
                                                   const FunctionLibrary& library,
                                                   const Options& options) {
  ASSIGN_OR_RETURN(const DeviceSet devices, WithDefaultFirst(options));
  ASSIGN_OR_RETURN(FunctionBody body,
                   InstantiateFunctionOrGradient(function, library, *options.ops));
  Graph& graph = body.graph;
  FunctionGraph result;
  for (const NodeId id : body.args) {
    result.arg_types.push_back(graph[id].types.outputs[0].dtype);
    graph[id].is_kept = true;
  }
  for (const NodeId id : body.results) {
    result.result_types.push_back(graph[id].types.inputs[0].dtype);
    graph[id].is_kept = true;
  }
  for (const NodeId id : body.SideEffects()) {
    if (graph[id].op() != "ReadVariableOp") graph[id].is_kept = true;
  }
  RETURN_IF_ERROR(PinArgsAndResults(body, devices, options.resource_devices));

  NameSource names(absl::StrCat("F", absl::Hex(RandomId(), absl::kZeroPad16), "_"));
  const tensorflow::ConfigProto& config =
      options.config != nullptr ? *options.config : tensorflow::ConfigProto::default_instance();
  const bool lowers = !config.experimental().disable_functional_ops_lowering();
  InlineFunctions(graph, 0, {/*inline_calls=*/true, lowers}, names);
  graph.RemoveUnused();
  RETURN_IF_ERROR(PlaceBody(graph, devices));
  RenameRemoteState(graph, devices, names);
  const PassOptions passes = PassOptions::FromOptimizerSwitches(config, options.pool);
  RETURN_IF_ERROR(OptimizePlacedGraph(graph, devices, passes, names));
  const FeedsByNode feeds = FeedRemoteResources(graph, devices, names);
  RETURN_IF_ERROR(PartitionByDevice(graph, devices, passes.partition, names));

  tensorflow::VersionDef versions;
  versions.set_producer(kGraphDefVersion);  // A function has no version of its own.
  result.partitions.push_back({std::string(devices.task(kDefaultDevice)), {}, {}, {}});
  for (TaskGraph& part : SplitByTask(graph, devices, versions)) {
    if (part.task != result.partitions[0].task) result.partitions.emplace_back();
    StepGraph::Partition& partition = result.partitions.back();
    partition.feeds = FeedsOf(part.graph, feeds);
    partition.task = std::move(part.task);
    partition.graph = std::move(part.graph);
  }
  return result;
}

}  // namespace tensord
