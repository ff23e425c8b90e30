#include "tensord/lib/kernels/data/dataset_graph.h"

#include <algorithm>
#include <cstddef>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "tensord/lib/framework/function_runtime.h"
#include "tensord/lib/framework/node_def.h"
#include "tensord/lib/framework/op_registry.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/framework/variant.h"
#include "tensord/lib/graph/ir/graph_def_version.h"
#include "tensord/lib/kernels/array/containers.h"
#include "tensord/lib/kernels/data/dataset_memory.h"
#include "tensord/lib/kernels/data/resource_copy.h"
#include "tensord/platform/task_limits.h"

namespace tensord {
namespace {

using tensorflow::GraphDef;
using tensorflow::NodeDef;

// A dataset inside a larger tensor is written as a graph within the graph, by a recursion with
// large frames. So it counts as this many levels.
constexpr int kEmbeddedDepth = 128;
// A graph has less than 2 GiB. Resources that would not fit stay where they are.
constexpr size_t kMaxCopiedBytes = size_t{1} << 30;

// On the node of a dataset with a kept memory: which of the graph's arguments is its handle.
constexpr char kMemoryAttr[] = "_tensord_memory";

enum class Waiting { kAllowed, kForbidden };

struct DatasetVariant final : VariantValue {
  static constexpr std::string_view kTypeName = "tensord::Dataset";

  explicit DatasetVariant(DatasetPtr dataset) : dataset(std::move(dataset)) {}

  absl::StatusOr<EncodedVariant> Encode() const override;

  const DatasetPtr dataset;
};

// Null unless `tensor` is a scalar with a dataset in it.
const DatasetVariant* AsDataset(const Tensor& tensor) {
  if (tensor.dtype() != DataType::kVariant || tensor.rank() != 0) return nullptr;
  return dynamic_cast<const DatasetVariant*>(tensor.scalar<Variant>().value().get());
}

// The depth of the deepest dataset anywhere in the tensor, or zero.
int EmbeddedDepth(const Tensor& tensor) {
  if (tensor.dtype() != DataType::kVariant) return 0;
  int depth = 0;
  for (const Variant& variant : tensor.span<Variant>()) {
    const VariantValue* const value = variant.value().get();
    if (const auto* held = dynamic_cast<const DatasetVariant*>(value)) {
      depth = std::max(depth, held->dataset->definition().depth + kEmbeddedDepth);
    } else if (const auto* container = dynamic_cast<const Container*>(value)) {
      for (const Tensor& item : container->items()) depth = std::max(depth, EmbeddedDepth(item));
    }
  }
  return depth;
}

// Only the process that made such a node has its function.
bool CallsPython(const NodeDef& node) {
  return node.op() == "PyFunc" || node.op() == "PyFuncStateless" || node.op() == "EagerPyFunc";
}

// A stock client that strips devices spares only PyFunc's, and leaves of the others' a name that
// cannot be parsed. It does so as ParameterServerStrategy's coordinator, whose job is "chief".
void ReturnPythonToCoordinator(tensorflow::FunctionDefLibrary& library) {
  for (tensorflow::FunctionDef& function : *library.mutable_function()) {
    for (NodeDef& node : *function.mutable_node_def()) {
      if (CallsPython(node) && node.device() == "/device::0") node.set_device("/job:chief");
    }
  }
}

// As TensorFlow writes it, with a lone number in its typed field. Its rewrites look only there, as
// for SHARD_HINT, and its fingerprints hash the bytes.
absl::Status EncodeConstant(const Tensor& value, tensorflow::TensorProto& proto) {
  const DataType dtype = value.dtype();
  const bool packs_strings = dtype == DataType::kString && value.num_elements() > 1;
  RETURN_IF_ERROR(
      EncodeTensor(value, proto, packs_strings ? TensorForm::kPacked : TensorForm::kFields));
  if (value.num_elements() != 1) return absl::OkStatus();
  if (dtype == DataType::kFloat) {
    proto.add_float_val(value.scalar<float>());
  } else if (dtype == DataType::kDouble) {
    proto.add_double_val(value.scalar<double>());
  } else if (dtype == DataType::kBool) {
    proto.add_bool_val(value.scalar<bool>());
  } else if (dtype == DataType::kInt64) {
    proto.add_int64_val(value.scalar<int64_t>());
  } else if (dtype == DataType::kInt32) {
    proto.add_int_val(value.scalar<int32_t>());
  } else {
    return absl::OkStatus();
  }
  proto.clear_tensor_content();
  return absl::OkStatus();
}

// Whether it may hold a handle that the task's successor has to find.
bool IsArgument(const Tensor& value) {
  return KeepsDatasetMemories() &&
         (value.dtype() == DataType::kResource || value.dtype() == DataType::kVariant);
}

class GraphWriter {
 public:
  // It copies the resources of `device`, and refers to all others by handle.
  explicit GraphWriter(const Device& device) : device_(&device) {}
  // It copies no resource, and appends the graph's arguments here.
  explicit GraphWriter(std::vector<Tensor>& arguments) : arguments_(&arguments) {}

  absl::StatusOr<std::string> Write(const Dataset& dataset, const ResourceHandle* memory,
                                    bool strip_devices) && {
    ASSIGN_OR_RETURN(const std::string result, Add(dataset, memory));
    Finish(result);
    if (strip_devices) {
      for (tensorflow::FunctionDef& function : *graph_.mutable_library()->mutable_function()) {
        for (NodeDef& node : *function.mutable_node_def()) {
          if (!CallsPython(node)) node.clear_device();
        }
      }
    }
    std::string bytes;
    if (!graph_.SerializeToString(&bytes)) return ResourceExhausted("The dataset exceeds 2 GiB");
    return bytes;
  }

 private:
  // Returns the name of the dataset's node.
  absl::StatusOr<std::string> Add(const Dataset& dataset, const ResourceHandle* memory) {
    if (const auto known = names_.find(&dataset); known != names_.end()) return known->second;
    std::vector<std::string> inputs;
    for (const Tensor& input : dataset.definition().inputs) {
      const DatasetVariant* const source = AsDataset(input);
      ASSIGN_OR_RETURN(inputs.emplace_back(),
                       source != nullptr ? Add(*source->dataset, MemoryHandleOf(source->dataset))
                                         : AddTensor(input));
    }
    return AddOwnNode(dataset, memory, inputs);
  }

  void Finish(const std::string& result) {
    NodeDef& node = *graph_.add_node();
    node.set_name("dataset");
    node.set_op("_Retval");
    node.add_input(result);
    (*node.mutable_attr())["T"].set_type(tensorflow::DT_VARIANT);
    (*node.mutable_attr())["index"].set_i(0);
    graph_.mutable_versions()->set_producer(kGraphDefVersion);
    *graph_.mutable_library() = library_.Reachable(callees_);
  }

  // These two are not inlined, which keeps the recursion's stack frames small.
  [[gnu::noinline]] absl::StatusOr<std::string> AddOwnNode(const Dataset& dataset,
                                                           const ResourceHandle* memory,
                                                           const std::vector<std::string>& inputs) {
    NodeDef& node = *graph_.add_node() = dataset.ExportNode();
    node.mutable_input()->Assign(inputs.begin(), inputs.end());
    if (memory != nullptr && arguments_ != nullptr) {
      (*node.mutable_attr())[kMemoryAttr].set_i(static_cast<int64_t>(arguments_->size()));
      arguments_->push_back(Tensor::Scalar(*memory));
    }
    if (const std::optional<FunctionLibrary>& library = dataset.definition().library) {
      std::vector<std::string_view> callees;
      AppendCallees(node, callees);
      RETURN_IF_ERROR(library_.Add(library->Reachable(callees)));
      callees_.insert(callees_.end(), callees.begin(), callees.end());
    }
    return names_[&dataset] = Name(node);
  }

  [[gnu::noinline]] absl::StatusOr<std::string> AddTensor(const Tensor& value) {
    if (arguments_ != nullptr) return IsArgument(value) ? AddArgument(value) : AddConstant(value);
    if (value.dtype() != DataType::kResource || value.rank() != 0) return AddConstant(value);
    const ResourceHandle& handle = value.scalar<ResourceHandle>();
    const ResourceHandle::Address& at = handle.address();
    // Functions that share a resource share its copy.
    std::string& name = resources_[std::tuple(at.device, at.container, at.name, at.type_name)];
    if (!name.empty()) return name;
    ASSIGN_OR_RETURN(std::optional<ResourceCopy> copy, CopyResource(*device_, handle, room_));
    ASSIGN_OR_RETURN(name, copy ? AddCopy(*std::move(copy)) : AddConstant(value));
    return name;
  }

  absl::StatusOr<std::string> AddCopy(ResourceCopy copy) {
    room_ -= copy.bytes;
    const NodeDef& create = *graph_.add_node() = std::move(copy.create);
    copy.fill.add_input(create.name());
    for (const Tensor& part : copy.contents) {
      ASSIGN_OR_RETURN(*copy.fill.add_input(), AddConstant(part));
    }
    const std::string& fill = Name(*graph_.add_node() = std::move(copy.fill));
    NodeDef& filled = *graph_.add_node();
    filled.set_op("Identity");
    (*filled.mutable_attr())["T"].set_type(tensorflow::DT_RESOURCE);
    filled.add_input(create.name());
    filled.add_input(absl::StrCat("^", fill));
    return Name(filled);
  }

  std::string AddArgument(const Tensor& value) {
    NodeDef& node = *graph_.add_node();
    node.set_op("_Arg");
    (*node.mutable_attr())["index"].set_i(static_cast<int64_t>(arguments_->size()));
    arguments_->push_back(value);
    return Name(node);
  }

  absl::StatusOr<std::string> AddConstant(const Tensor& value) {
    NodeDef& node = *graph_.add_node();
    node.set_op("Const");
    (*node.mutable_attr())["dtype"].set_type(ToProto(value.dtype()));
    RETURN_IF_ERROR(EncodeConstant(value, *(*node.mutable_attr())["value"].mutable_tensor()));
    return Name(node);
  }

  const std::string& Name(NodeDef& last) const {
    last.set_name(absl::StrCat(last.op(), "/_", graph_.node_size() - 1));
    return last.name();
  }

  // One of these two is null.
  const Device* const device_ = nullptr;
  std::vector<Tensor>* const arguments_ = nullptr;
  size_t room_ = kMaxCopiedBytes;
  GraphDef graph_;
  FunctionLibrary library_;
  std::vector<std::string_view> callees_;  // They point into `graph_`.
  absl::flat_hash_map<const Dataset*, std::string> names_;
  absl::flat_hash_map<std::tuple<std::string, std::string, std::string, std::string>, std::string>
      resources_;
};

// It is the same dataset on the other task, so it has the same resources.
absl::StatusOr<EncodedVariant> DatasetVariant::Encode() const {
  EncodedVariant encoded;
  encoded.type_name = kTypeName;
  ASSIGN_OR_RETURN(encoded.metadata,
                   GraphWriter(encoded.tensors)
                       .Write(*dataset, MemoryHandleOf(dataset), /*strip_devices=*/false));
  return encoded;
}

absl::Status ComputeAndWait(const Kernel& kernel, Context& context) {
  std::promise<absl::Status> promise;
  std::future<absl::Status> outcome = promise.get_future();
  kernel.ComputeAsync(context, [promise = std::move(promise)](absl::Status status) mutable {
    promise.set_value(std::move(status));
  });
  return outcome.get();
}

// `step.functions` is not null.
absl::StatusOr<std::vector<Tensor>> RunNode(const StepContext& step, const Device& device,
                                            const NodeDef& node, std::vector<Tensor> inputs,
                                            Waiting waiting) {
  const OpRegistry& ops = step.functions->ops();
  const tensorflow::OpDef* const signature = ops.FindSignature(node.op());
  if (signature == nullptr) return NotFound("Op type not registered '", node.op(), "'");
  const absl::StatusOr<NodeTypes> checked = CheckNode(node, *signature);
  RETURN_IF_ERROR(checked.status());
  const NodeTypes& types = *checked;
  if (!std::equal(inputs.begin(), inputs.end(), types.inputs.begin(), types.inputs.end(),
                  [](const Tensor& input, EdgeType type) {
                    return !type.is_ref && input.dtype() == type.dtype;
                  })) {
    return InvalidArgument("The inputs do not fit the op ", node.op());
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<Kernel> kernel, ops.CreateKernel(node, device));
  const bool waits = kernel->traits().is_async;
  if (waits && waiting == Waiting::kForbidden) {
    return Unimplemented("The graph of a dataset cannot have the op ", node.op(), ", which waits");
  }
  std::vector<Tensor> outputs(types.outputs.size());
  Context context(step, device, absl::MakeSpan(inputs), absl::MakeSpan(outputs), {});
  RETURN_IF_ERROR(waits ? ComputeAndWait(*kernel, context) : kernel->Compute(context));
  return outputs;
}

// Runs every node, each after its inputs, and returns the input of the _Retval. The executor is of
// no use here, since most kernels that need a dataset cannot wait.
class GraphReader {
 public:
  GraphReader(const StepContext& step, const Device& device, absl::Span<const Tensor> arguments,
              Waiting waiting)
      : step_(step), device_(device), arguments_(arguments), waiting_(waiting) {}

  absl::StatusOr<Tensor> Run(const GraphDef& graph) {
    std::vector<const NodeDef*> ready;
    for (const NodeDef& node : graph.node()) {
      nodes_[node.name()].num_missing = node.input_size();
      for (const std::string& input : node.input()) {
        nodes_[Parse(input).first].readers.push_back(&node);
      }
      if (node.input().empty()) ready.push_back(&node);
    }
    for (size_t i = 0; i < ready.size(); ++i) {
      const NodeDef& node = *ready[i];
      RETURN_IF_ERROR(AtNode(RunReady(node), node.name()));
      for (const NodeDef* reader : std::exchange(nodes_[node.name()].readers, {})) {
        if (--nodes_[reader->name()].num_missing == 0) ready.push_back(reader);
      }
    }
    if (!result_.has_value()) return NotFound("The graph of the dataset gives no result");
    return result_;
  }

 private:
  struct Progress {
    int num_missing = 0;
    std::vector<const NodeDef*> readers;
    std::vector<Tensor> outputs;
  };

  // The node and its output, which is -1 for a control input.
  static std::pair<std::string_view, int> Parse(std::string_view input) {
    if (absl::ConsumePrefix(&input, "^")) return {input, -1};
    const size_t colon = input.rfind(':');
    int port = 0;
    if (colon == std::string_view::npos || !absl::SimpleAtoi(input.substr(colon + 1), &port)) {
      return {input, 0};
    }
    return {input.substr(0, colon), port};
  }

  absl::Status RunReady(const NodeDef& node) {
    std::vector<Tensor> inputs;
    for (const std::string& input : node.input()) {
      const auto [name, port] = Parse(input);
      if (port < 0) continue;
      const std::vector<Tensor>& outputs = nodes_[name].outputs;
      if (static_cast<size_t>(port) >= outputs.size()) return InvalidArgument("No input ", input);
      inputs.push_back(outputs[port]);
    }
    if (node.op() == "_Retval" && inputs.size() == 1) {
      result_ = inputs[0];
    } else if (node.op() == "_Arg") {
      ASSIGN_OR_RETURN(nodes_[node.name()].outputs.emplace_back(), Argument(node, "index"));
    } else if (node.op() == "Identity" || node.op() == "NoOp") {
      nodes_[node.name()].outputs = std::move(inputs);
    } else {
      ASSIGN_OR_RETURN(nodes_[node.name()].outputs,
                       RunNode(step_, device_, node, std::move(inputs), waiting_));
    }
    return node.attr().contains(kMemoryAttr) ? RecallMemory(node) : absl::OkStatus();
  }

  absl::StatusOr<Tensor> Argument(const NodeDef& node, std::string_view attr) const {
    const auto index = node.attr().find(attr);
    if (index == node.attr().end() || static_cast<size_t>(index->second.i()) >= arguments_.size()) {
      return InvalidArgument("The dataset has no such argument");
    }
    return arguments_[index->second.i()];
  }

  absl::Status RecallMemory(const NodeDef& node) {
    ASSIGN_OR_RETURN(const Tensor memory, Argument(node, kMemoryAttr));
    std::vector<Tensor>& outputs = nodes_[node.name()].outputs;
    const DatasetVariant* const remade = outputs.empty() ? nullptr : AsDataset(outputs.front());
    if (remade == nullptr || memory.dtype() != DataType::kResource || memory.rank() != 0) {
      return InvalidArgument("Want a dataset, and a handle of its memory");
    }
    ASSIGN_OR_RETURN(DatasetPtr dataset,
                     Recall(device_, memory.scalar<ResourceHandle>(), remade->dataset));
    outputs.front() = WrapDataset(std::move(dataset));
    return absl::OkStatus();
  }

  const StepContext& step_;
  const Device& device_;
  const absl::Span<const Tensor> arguments_;
  const Waiting waiting_;
  absl::flat_hash_map<std::string_view, Progress> nodes_;
  Tensor result_;
};

absl::Status CheckHasFunctions(const StepContext& step) {
  if (step.functions != nullptr) return absl::OkStatus();
  return FailedPrecondition("A dataset cannot be made outside a step");
}

absl::StatusOr<DatasetPtr> ReadGraph(const StepContext& step, const Device& device,
                                     std::string_view graph, absl::Span<const Tensor> arguments,
                                     Waiting waiting) {
  RETURN_IF_ERROR(CheckHasFunctions(step));
  GraphDef parsed;
  if (!parsed.ParseFromString(graph)) return InvalidArgument("Could not parse GraphDef");
  RETURN_IF_ERROR(CheckGraphDefVersions(parsed.versions()));
  for (NodeDef& node : *parsed.mutable_node()) MakeCopyPrivate(node);
  ReturnPythonToCoordinator(*parsed.mutable_library());
  FunctionLibrary library;
  RETURN_IF_ERROR(library.Add(std::move(*parsed.mutable_library())));
  const std::shared_ptr<FunctionRuntime> functions = step.functions->Fork(std::move(library));
  ResourceMgr step_resources("step");
  StepContext own = step;
  own.functions = functions.get();
  own.resources = &step_resources;
  own.call_depth += kEmbeddedDepth;
  if (own.call_depth > FunctionRuntime::kMaxCallDepth) {
    return ResourceExhausted("The graphs of datasets are nested too deeply");
  }
  ASSIGN_OR_RETURN(const Tensor result, GraphReader(own, device, arguments, waiting).Run(parsed));
  return UnwrapDataset(own, device, result);
}

}  // namespace

Tensor WrapDataset(DatasetPtr dataset) {
  return WrapVariant(std::make_shared<DatasetVariant>(std::move(dataset)));
}

absl::StatusOr<DatasetPtr> UnwrapDataset(const StepContext& step, const Device& device,
                                         const Tensor& tensor) {
  RETURN_IF_ERROR(CheckHasFunctions(step));
  if (const DatasetVariant* const held = AsDataset(tensor)) return held->dataset;
  if (tensor.dtype() != DataType::kVariant || tensor.rank() != 0) {
    return InvalidArgument("Dataset tensor must be a scalar of dtype DT_VARIANT, but it is ",
                           tensor.dtype(), tensor.shape());
  }
  const auto* encoded = dynamic_cast<const EncodedVariant*>(tensor.scalar<Variant>().value().get());
  if (encoded == nullptr || encoded->type_name != DatasetVariant::kTypeName) {
    return InvalidArgument("Tensor must be a Dataset object that a tensord task has made");
  }
  return ReadGraph(step, device, encoded->metadata, encoded->tensors, Waiting::kForbidden);
}

absl::StatusOr<int> DepthAbove(absl::Span<const Tensor> inputs) {
  int depth = 0;
  for (const Tensor& input : inputs) {
    const DatasetVariant* const held = AsDataset(input);
    depth =
        std::max(depth, held != nullptr ? held->dataset->definition().depth : EmbeddedDepth(input));
  }
  const int64_t most = std::min<int64_t>(task_limits.max_nesting_depth, Dataset::kMaxDepth);
  if (depth < most) return depth + 1;
  return ResourceExhausted("Datasets are nested more than ", most,
                           " deep (--max_nesting_depth, up to ", Dataset::kMaxDepth, ")");
}

absl::StatusOr<std::string> DatasetToGraph(const Device& device, const Dataset& dataset,
                                           bool strip_devices) {
  return GraphWriter(device).Write(dataset, /*memory=*/nullptr, strip_devices);
}

absl::StatusOr<DatasetPtr> DatasetFromGraph(const StepContext& step, const Device& device,
                                            std::string_view graph) {
  return ReadGraph(step, device, graph, {}, Waiting::kAllowed);
}

absl::StatusOr<DatasetPtr> MakeDataset(const Context& context, const NodeDef& node,
                                       const std::optional<FunctionLibrary>& library,
                                       std::vector<Tensor> inputs) {
  RETURN_IF_ERROR(CheckHasFunctions(context.step()));
  const std::shared_ptr<FunctionRuntime> functions =
      context.step().functions->Fork(library.value_or(FunctionLibrary()));
  StepContext step = context.step();
  step.functions = functions.get();
  ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                   RunNode(step, context.device(), node, std::move(inputs), Waiting::kForbidden));
  return UnwrapDataset(step, context.device(), outputs.front());
}

}  // namespace tensord
