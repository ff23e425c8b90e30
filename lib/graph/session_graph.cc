#include "tensord/lib/graph/session_graph.h"

#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/log/log.h"
#include "absl/strings/match.h"
#include "tensord/lib/graph/functions/function_inlining.h"
#include "tensord/lib/graph/ir/device_set.h"
#include "tensord/lib/graph/ir/graph_def_version.h"
#include "tensord/lib/graph/ir/graph_size.h"
#include "tensord/lib/graph/placement/placer.h"
#include "tensord/lib/graph/pruning.h"
#include "tensord/lib/graph/step_builder.h"
#include "tensord/platform/exception_status.h"
#include "tensord/platform/mutex.h"
#include "tensord/protobuf/config.pb.h"

namespace tensord {
namespace {

using tensorflow::ConfigProto;
using tensorflow::RewriterConfig;

InliningOptions InliningOptionsOf(const ConfigProto& config) {
  const RewriterConfig& rewrites = config.graph_options().rewrite_options();
  return {IsOn(rewrites, rewrites.function_optimization()),
          !config.experimental().disable_functional_ops_lowering(), /*names_outer_calls=*/true};
}

// Beyond the optimizer's switches, these are the options that stock applies to sessions alone.
PassOptions PassOptionsOf(const ConfigProto& config, ThreadPool* pool) {
  const tensorflow::GraphOptions& graph = config.graph_options();
  PassOptions options = PassOptions::FromOptimizerSwitches(config, pool);
  // A copy would escape the truncation that was asked for.
  if (graph.enable_bfloat16_sendrecv()) options.partition.copying.copy_constants = false;
  options.partition.truncate_floats = graph.enable_bfloat16_sendrecv();
  options.partition.schedule_receives = graph.enable_recv_scheduling();
  if (config.experimental().collective_deterministic_sequential_execution()) {
    options.collective_order = CollectiveOrder::kControlEdges;
  } else if (config.experimental().collective_nccl()) {
    options.collective_order = CollectiveOrder::kAttrs;
  }
  return options;
}

absl::Status CheckAdditions(const Graph& graph, const tensorflow::GraphDef& more) {
  for (const tensorflow::NodeDef& node : more.node()) {
    if (graph.Find(node.name())) {
      return InvalidArgument("GraphDef argument to Extend includes node '", node.name(),
                             "', which was created by a previous call to Create or Extend in "
                             "this session.");
    }
    if (absl::StartsWith(node.name(), "_")) {
      return InvalidArgument("Node '", node.name(),
                             "': Node name contains invalid characters: it starts with '_'");
    }
    if (node.op() == "_Arg" || node.op() == "_Retval") {
      return InvalidArgument("Node '", node.name(), "': Only a function can hold ", node.op());
    }
  }
  return absl::OkStatus();
}

}  // namespace

// Functions are inlined as they arrive, before placement. So their bodies are placed like any other
// node, and a stateful node in one has the same name in every step.
struct SessionGraph::State {
  State(const ConfigProto& config, const Options& options, DeviceSet devices)
      : devices(std::move(devices)),
        inlining(InliningOptionsOf(config)),
        is_soft(config.allow_soft_placement()),
        logs_placement(config.log_device_placement()),
        graph(*options.ops, FunctionLibrary()),
        step_options{PassOptionsOf(config, options.pool), {}} {}

  absl::Status Add(tensorflow::GraphDef more) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu) {
    return CatchExceptions(
        [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS { return AddAndPlace(std::move(more)); });
  }

  absl::Status AddAndPlace(tensorflow::GraphDef more) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu) {
    const NodeId first = graph.size();
    size_t new_bytes = bytes;
    // A client sends its whole library with each addition.
    for (const tensorflow::FunctionDef& function : more.library().function()) {
      if (!graph.library().Find(function.signature().name())) new_bytes += function.ByteSizeLong();
    }
    RETURN_IF_ERROR(graph.Import(std::move(more)));
    InlineFunctions(graph, first, inlining, names);
    for (NodeId id = first; id < graph.size(); ++id) new_bytes += graph[id].def->ByteSizeLong();
    RETURN_IF_ERROR(CheckGraphSize(graph.size(), new_bytes, " in all, with its functions inlined"));
    // A new node may draw an old one to its device, unless that has state.
    std::vector<DeviceId> before(first);
    for (NodeId id = 0; id < first; ++id) {
      before[id] = graph[id].device;
      if (!graph[id].signature->is_stateful()) graph[id].device = kNoDevice;
    }
    absl::Cleanup restore_devices = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu) {
      for (NodeId id = 0; id < first; ++id) graph[id].device = before[id];
    };
    ASSIGN_OR_RETURN(failures, Place(graph, devices, is_soft));
    std::move(restore_devices).Cancel();
    bytes = new_bytes;
    if (logs_placement) LogPlacement(first);
    return absl::OkStatus();
  }

  void LogPlacement(NodeId first) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu) {
    for (NodeId id = first; id < graph.size(); ++id) {
      const Node& node = graph[id];
      if (node.device == kNoDevice) continue;
      LOG(INFO) << node.name() << ": (" << node.op() << "): " << devices[node.device].name;
    }
  }

  const DeviceSet devices;
  const InliningOptions inlining;
  const bool is_soft;
  const bool logs_placement;
  NameSource names;

  Mutex mu;
  Graph graph ABSL_GUARDED_BY(mu);
  size_t bytes ABSL_GUARDED_BY(mu) = 0;  // Of the nodes and functions.
  PlacementFailures failures ABSL_GUARDED_BY(mu);
  StepOptions step_options ABSL_GUARDED_BY(mu);
};

SessionGraph::SessionGraph(std::unique_ptr<State> state) : state_(std::move(state)) {}
SessionGraph::~SessionGraph() = default;

absl::StatusOr<std::unique_ptr<SessionGraph>> SessionGraph::Create(tensorflow::GraphDef graph,
                                                                   const ConfigProto& config,
                                                                   Options options) {
  if (config.graph_options().place_pruned_graph()) {
    LOG(WARNING) << "Ignoring place_pruned_graph: a distributed session places its whole graph.";
  }
  ASSIGN_OR_RETURN(DeviceSet devices, DeviceSet::Create(std::move(options.devices)));
  std::unique_ptr<SessionGraph> session(
      new SessionGraph(std::make_unique<State>(config, options, std::move(devices))));
  RETURN_IF_ERROR(session->Extend(std::move(graph)));
  return session;
}

absl::Status SessionGraph::Extend(tensorflow::GraphDef more) {
  MutexLock lock(state_->mu);
  Graph& graph = state_->graph;
  RETURN_IF_ERROR(CheckAdditions(graph, more));
  const NodeId size_before = graph.size();
  FunctionLibrary library_before = graph.library();
  const tensorflow::VersionDef versions = more.versions();
  if (absl::Status added = state_->Add(std::move(more)); !added.ok()) {
    graph.Truncate(size_before);
    graph.set_library(std::move(library_before));
    return added;
  }
  MergeGraphDefVersions(versions, state_->step_options.versions);
  return absl::OkStatus();
}

absl::StatusOr<StepGraph> SessionGraph::BuildStep(const StepSignature& signature) const {
  return CatchExceptions([&]() -> absl::StatusOr<StepGraph> {
    std::optional<PrunedGraph> pruned;
    StepOptions options;
    {
      MutexLock lock(state_->mu);
      ASSIGN_OR_RETURN(
          pruned, PrunedGraph::Prune(state_->graph, state_->failures, signature, state_->names));
      options = state_->step_options;
    }
    return FinishStep(*std::move(pruned), signature, state_->devices, std::move(options),
                      state_->names);
  });
}

}  // namespace tensord
