#include "tensord/lib/kernels/data/dataset_function.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/log/log.h"
#include "absl/strings/match.h"
#include "tensord/lib/framework/op_registry.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/kernels/data/dataset_graph.h"
#include "tensord/platform/completion.h"

namespace tensord {
namespace {

// The ops that call functions are judged by those functions.
bool HasOwnState(const tensorflow::OpDef& op) {
  const std::string& name = op.name();
  const auto is_function = [](const auto& attr) { return absl::StrContains(attr.type(), "func"); };
  return op.is_stateful() && name != "Assert" && !absl::StrContains(name, "Dataset") &&
         !absl::StartsWith(name, "Dummy") && !absl::StartsWith(name, "LookupTableFind") &&
         !absl::StartsWith(name, "LookupTableSize") &&
         std::none_of(op.attr().begin(), op.attr().end(), is_function);
}

}  // namespace

DatasetFunction::DatasetFunction(Callee callee, FunctionLibrary library,
                                 absl::Span<const Tensor> captured)
    : callee_(std::move(callee)),
      library_(std::move(library)),
      definition_(library_.Find(callee_.name())),
      captured_(captured.begin(), captured.end()) {}

absl::StatusOr<Element> DatasetFunction::Call(IteratorContext& context, Element args) const {
  if (definition_ == nullptr) return NotFound("Function ", name(), " is not defined.");
  args.insert(args.end(), captured_.begin(), captured_.end());
  // A per-device generator captures one handle more than it takes, only to keep its source alive.
  const tensorflow::OpDef& signature = definition_->signature();
  if (signature.attr().empty() && args.size() == signature.input_arg().size() + size_t{1} &&
      !captured_.empty() && captured_.back().dtype() == DataType::kResource) {
    args.pop_back();
  }
  Pipeline& pipeline = context.pipeline;
  ResourceMgr step_resources("step");
  StepContext step = pipeline.Step(context.cancellation);
  step.resources = &step_resources;
  return Await<absl::StatusOr<Element>>([&](const auto& done) {
    pipeline.RuntimeFor(*definition_, library_)
        .Call(callee_, pipeline.device().name, step, std::move(args), done);
  });
}

absl::StatusOr<Tensor> DatasetFunction::CallForScalar(IteratorContext& context, Element args,
                                                      DataType type, std::string_view what) const {
  ASSIGN_OR_RETURN(Element results, Call(context, std::move(args)));
  if (results.size() != 1 || results[0].dtype() != type || results[0].rank() != 0) {
    return InvalidArgument(what, " must return a scalar ", type, ".");
  }
  return std::move(results[0]);
}

absl::StatusOr<DatasetPtr> DatasetFunction::CallForDataset(IteratorContext& context,
                                                           Element args) const {
  ASSIGN_OR_RETURN(const Tensor result,
                   CallForScalar(context, std::move(args), DataType::kVariant, name()));
  const Pipeline& pipeline = context.pipeline;
  return UnwrapDataset(pipeline.Step(context.cancellation), pipeline.device(), result);
}

std::string FindStatefulOp(const Dataset& dataset, const OpRegistry& ops) {
  const Dataset::Definition& definition = dataset.definition();
  if (!definition.library) return "";
  std::vector<std::string_view> pending;
  AppendCallees(definition.kind->node, pending);
  absl::flat_hash_set<std::string_view> seen;
  while (!pending.empty()) {
    const std::string_view name = pending.back();
    pending.pop_back();
    if (!seen.insert(name).second) continue;
    if (const tensorflow::FunctionDef* function = definition.library->Find(name)) {
      for (const tensorflow::NodeDef& node : function->node_def()) AppendCallees(node, pending);
    } else if (const tensorflow::OpDef* op = ops.FindSignature(name)) {
      if (HasOwnState(*op)) return op->name();
    }
  }
  return "";
}

absl::Status CheckExternalState(const Dataset& root, const OpRegistry& ops,
                                ExternalStatePolicy policy) {
  if (policy == ExternalStatePolicy::kIgnore) return absl::OkStatus();
  std::string op;
  root.Walk([&](const Dataset& dataset) {
    if (op.empty()) op = FindStatefulOp(dataset, ops);
  });
  if (op.empty()) return absl::OkStatus();
  if (policy != ExternalStatePolicy::kWarn) {
    return FailedPrecondition(op, " is stateful. The pipeline that runs it cannot be saved whole");
  }
  LOG(WARNING) << "An input pipeline is saved without the state of its " << op;
  return absl::OkStatus();
}

}  // namespace tensord
