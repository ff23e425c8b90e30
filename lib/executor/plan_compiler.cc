#include "tensord/lib/executor/plan_compiler.h"

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "tensord/lib/executor/deferred_math.h"
#include "tensord/lib/executor/initial_values.h"
#include "tensord/lib/executor/intrinsic_ops.h"
#include "tensord/lib/executor/kernel_cache.h"
#include "tensord/lib/executor/plan_layout.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/functions/function_body.h"
#include "tensord/lib/graph/ir/device_name.h"
#include "tensord/lib/graph/ir/frames.h"
#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_origin.h"
#include "tensord/lib/graph/ir/older_graphs.h"
#include "tensord/lib/graph/ir/transfer_nodes.h"
#include "tensord/lib/graph/optimizer/checkpoint_streaming.h"
#include "tensord/lib/graph/optimizer/gradient_spreading.h"
#include "tensord/lib/graph/optimizer/growing_tables.h"
#include "tensord/lib/graph/optimizer/lookup_fusion.h"
#include "tensord/lib/graph/optimizer/row_narrowing.h"
#include "tensord/lib/graph/optimizer/sharded_saves.h"
#include "tensord/lib/graph/optimizer/table_updates.h"
#include "tensord/platform/exception_status.h"

namespace tensord {
namespace {

using Kind = Plan::Kind;

absl::Status CheckKernelsExist(const Graph& graph) {
  std::map<std::string, const Node*> node_by_complaint;
  for (const Node& node : graph.nodes()) {
    if (PlanKindOf(node.op()) != Kind::kKernel || node.kind == OpKind::kDirectCall) continue;
    if (const absl::Status missing = graph.ops().HasKernel(*node.def); !missing.ok()) {
      node_by_complaint.emplace(missing.message(), &node);
    }
  }
  if (node_by_complaint.empty()) return absl::OkStatus();
  return NotFound(absl::StrJoin(node_by_complaint, "\n", [](std::string* out, const auto& entry) {
    absl::StrAppend(out, AtNode(NotFound(entry.first), *entry.second->def).message());
  }));
}

// A node whose op is a function's name runs on the kernel of the equivalent call op.
tensorflow::NodeDef AsCallOp(const Node& node) {
  tensorflow::NodeDef call;
  call.set_name(node.name());
  call.set_op("StatefulPartitionedCall");
  *(*call.mutable_attr())["f"].mutable_func() = CalleeOf(node);
  const auto set_types = [&](const char* attr, absl::Span<const EdgeType> types) {
    tensorflow::AttrValue::ListValue& list = *(*call.mutable_attr())[attr].mutable_list();
    for (const EdgeType type : types) list.add_type(ToProto(type.dtype));
  };
  set_types("Tin", node.types.inputs);
  set_types("Tout", node.types.outputs);
  return call;
}

// Gives each node of a plan that has been laid out what it needs in order to run.
class NodeCompiler {
 public:
  NodeCompiler(const ExecutorEnv& env, KernelCache* shared_kernels, Plan& plan)
      : env_(env), shared_kernels_(shared_kernels), plan_(plan) {}

  absl::Status Compile(Plan::Node& node) {
    Plan::NodeInfo& info = plan_.infos[node.info->id];
    const Node& source = (*plan_.graph)[info.id];
    ASSIGN_OR_RETURN(info.device, FindDevice(source.def->device()));
    node.device = info.device;
    node.kind = PlanKindOf(source.op());
    node.keeps_refs = !source.types.inputs.empty() && source.types.inputs[0].is_ref;
    switch (node.kind) {
      case Kind::kKernel:
        return AddKernel(source, info, node);
      case Kind::kSend:
      case Kind::kRecv:
        return AddEdge(source, node);
      case Kind::kArg:
      case Kind::kRetval:
        return AddPosition(source, node);
      case Kind::kSwitch:
      case Kind::kSwitchN:
        // A stock master lowers initialized_value() to a Switch of the variable, which races with
        // its initializer. So only a branch that reads the variable fails for its lack of a value.
        node.keeps_refs = true;
        return absl::OkStatus();
      default:
        return absl::OkStatus();
    }
  }

 private:
  absl::StatusOr<const Device*> FindDevice(const std::string& name) const {
    const auto find = [&](const std::string& full_name) {
      return std::find_if(env_.devices.begin(), env_.devices.end(),
                          [&](const Device& device) { return device.name == full_name; });
    };
    auto device = find(name);
    if (device == env_.devices.end()) {
      ASSIGN_OR_RETURN(const DeviceName parsed, DeviceName::Parse(name));
      device = find(parsed.ToString());  // It may have been spelled "/cpu:0".
    }
    if (device != env_.devices.end()) return &*device;
    return InvalidArgument(name.empty() ? "''" : name, " unknown device. This is ",
                           TaskOfDevice(env_.devices.front().name), ".");
  }

  absl::StatusOr<std::shared_ptr<const Kernel>> MakeKernel(NodeId id, const Device& device) const {
    const Node& source = (*plan_.graph)[id];
    if (initial_values_.contains(id)) return MakeInitialValueKernel(source);
    if (source.kind == OpKind::kDirectCall) {
      return env_.ops->CreateKernel(AsCallOp(source), device);
    }
    if (source.signature->is_stateful() && shared_kernels_ != nullptr) {
      return shared_kernels_->FindOrCreate(*env_.ops, *source.def, device);
    }
    if (source.kind == OpKind::kConst && shared_kernels_ != nullptr) {
      return shared_kernels_->constants().FindOrCreate(*env_.ops, *source.def, device);
    }
    return env_.ops->CreateKernel(*source.def, device);
  }

  absl::Status AddKernel(const Node& source, Plan::NodeInfo& info, Plan::Node& node) {
    ASSIGN_OR_RETURN(info.kernel,
                     CatchExceptions([&] { return MakeKernel(info.id, *node.device); }));
    node.kernel = info.kernel.get();
    node.keeps_refs = node.kernel->traits().keeps_refs;
    for (const EdgeType& output : source.types.outputs) {
      node.computes_values |= !output.is_ref && output.dtype != DataType::kResource;
    }
    if (node.kernel->traits().is_async) {
      node.kind = Kind::kAsyncKernel;
      plan_.can_wait = true;
    }
    return absl::OkStatus();
  }

  absl::Status AddEdge(const Node& source, Plan::Node& node) {
    const char* const own_end = node.kind == Kind::kSend ? "send_device" : "recv_device";
    if (const std::string& claimed = source.attr(own_end).s();
        !IsClientTerminated(*source.def) && FindDevice(claimed).value_or(nullptr) != node.device) {
      return InvalidArgument("The ", own_end, " of a ", source.op(), " on ", node.device->name,
                             " cannot be ", claimed);
    }
    node.index = static_cast<int32_t>(plan_.edges.size());
    node.names_frames = source.attr(kNamedFramesAttr).b();
    plan_.edges.push_back(EdgeOf(*source.def));
    if (node.kind == Kind::kRecv) plan_.can_wait = true;
    return absl::OkStatus();
  }

  absl::Status AddPosition(const Node& source, Plan::Node& node) {
    const int64_t index = source.attr("index").i();
    if (index >= plan_.graph->size()) return InvalidArgument("The index ", index, " is too large");
    node.index = static_cast<int32_t>(index);
    if (node.kind == Kind::kRetval) plan_.num_results = std::max(plan_.num_results, node.index + 1);
    return absl::OkStatus();
  }

  const ExecutorEnv& env_;
  KernelCache* const shared_kernels_;
  Plan& plan_;
  const absl::flat_hash_set<NodeId> initial_values_ = FindInitialValues(*plan_.graph);
};

// Kernels lie scattered over the heap. In a graph of 10,000 tiny ops, waiting for them to load took
// almost half of the step.
void PlanPrefetches(Plan::Frame& frame) {
  constexpr size_t kNodesAhead = 8;
  for (size_t i = 0; i + kNodesAhead < frame.nodes.size(); ++i) {
    frame.nodes[i].upcoming_kernel = frame.nodes[i + kNodesAhead].kernel;
  }
}

void ListReceives(Plan& plan) {
  for (const Plan::Frame& frame : plan.frames) {
    for (const Plan::Node& node : frame.nodes) {
      if (node.kind == Kind::kRecv) plan.receives.push_back(&plan.edges[node.index]);
    }
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<const Plan>> CompilePlan(tensorflow::GraphDef partition,
                                                        const ExecutorEnv& env,
                                                        KernelCache* shared_kernels,
                                                        NodeValues values) {
  ASSIGN_OR_RETURN(Graph graph, Graph::FromGraphDef(std::move(partition), *env.ops));
  RETURN_IF_ERROR(UseGrowingTableKernels(graph));
  RETURN_IF_ERROR(FuseLookups(graph));
  RETURN_IF_ERROR(StreamCheckpoints(graph));
  RETURN_IF_ERROR(ReceiveOtherPartsLast(graph));
  if (values == NodeValues::kUnwatched) {
    NameSource names("T");
    RETURN_IF_ERROR(NarrowToRows(graph, names));
    RETURN_IF_ERROR(FuseTableUpdates(graph, names));
    RETURN_IF_ERROR(SpreadGradientsInPlace(graph));
  }
  ASSIGN_OR_RETURN(const Frames frames, Frames::Analyze(graph));
  RETURN_IF_ERROR(CheckKernelsExist(graph));
  if (shared_kernels != nullptr) shared_kernels->constants().ShareDefinitions(graph);
  std::unique_ptr<Plan> plan = LayOutPlan(std::make_shared<Graph>(std::move(graph)), frames);
  NodeCompiler compiler(env, shared_kernels, *plan);
  for (Plan::Frame& frame : plan->frames) {
    for (Plan::Node& node : frame.nodes) {
      RETURN_IF_ERROR(AtNode(compiler.Compile(node), *(*plan->graph)[node.info->id].def));
    }
    PlanPrefetches(frame);
    PlanDeferrals(*plan->graph, frame);
  }
  ListReceives(*plan);
  return plan;
}

}  // namespace tensord
