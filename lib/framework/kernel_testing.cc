#include "tensord/lib/framework/kernel_testing.h"

#include <future>
#include <optional>

#include "tensord/lib/framework/node_def.h"
#include "tensord/lib/framework/op_signature.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/framework/value_snapshot.h"
#include "tensord/lib/framework/variable.h"

namespace tensord {
namespace {

using tensorflow::AttrValue;
using tensorflow::OpDef;

DataType ValueType(const Tensor& tensor) {
  return tensor.dtype() == DataType::kRef ? tensor.scalar<VariableRef>()->dtype() : tensor.dtype();
}

// Lists whose length was not given share equally the inputs that the other arguments leave.
void InferAttrs(const OpDef& signature, absl::Span<const Tensor> inputs,
                google::protobuf::Map<std::string, AttrValue>& attrs) {
  const auto is_list = [](const OpDef::ArgDef& arg) {
    return !arg.number_attr().empty() || !arg.type_list_attr().empty();
  };
  const auto& args = signature.input_arg();
  const int64_t lists = std::count_if(args.begin(), args.end(), is_list);
  const int64_t share =
      lists > 0 ? (static_cast<int64_t>(inputs.size()) - args.size()) / lists + 1 : 1;
  for (const OpDef::ArgDef& arg : args) {
    int64_t count = 1;
    if (const std::string& name = arg.number_attr(); !name.empty()) {
      if (!attrs.contains(name)) attrs[name].set_i(share);
      count = attrs[name].i();
    } else if (const std::string& name = arg.type_list_attr(); !name.empty()) {
      if (!attrs.contains(name)) {
        for (const Tensor& input : inputs.subspan(0, share)) {
          attrs[name].mutable_list()->add_type(ToProto(ValueType(input)));
        }
      }
      count = attrs[name].list().type_size();
    }
    if (!arg.type_attr().empty() && !attrs.contains(arg.type_attr()) && !inputs.empty()) {
      attrs[arg.type_attr()].set_type(ToProto(ValueType(inputs.front())));
    }
    inputs.remove_prefix(std::min<size_t>(count, inputs.size()));
  }
}

}  // namespace

struct KernelTester::Call {
  absl::StatusOr<std::vector<Tensor>> Result(const absl::Status& status) {
    RETURN_IF_ERROR(status);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (ValueType(outputs[i]) != types.outputs[i].dtype) {
        return Internal("Output ", i, " has the type ", outputs[i].dtype());
      }
    }
    inputs.clear();
    return std::move(outputs);
  }

  NodeTypes types;
  std::unique_ptr<Kernel> kernel;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::optional<Context> context;
};

KernelTester::KernelTester(std::initializer_list<Register> families)
    : device_{"/job:test/replica:0/task:0/device:CPU:0", 1, std::make_shared<ResourceMgr>("test")},
      step_resources_(std::make_unique<ResourceMgr>("step")) {
  for (const Register family : families) family(ops_);
  step_.pool = &pool_;
  step_.resources = step_resources_.get();
}

KernelTester::~KernelTester() = default;

absl::Status KernelTester::Prepare(std::string_view op, const AttrTexts& attrs, Call& call) const {
  const OpDef* signature = ops_.FindSignature(op);
  if (signature == nullptr) return NotFound("No op is called ", op);
  tensorflow::NodeDef node;
  node.set_name("node");
  node.set_op(op);
  for (const OpDef::AttrDef& attr : signature->attr()) {
    if (const auto text = attrs.find(attr.name()); text != attrs.end()) {
      ASSIGN_OR_RETURN((*node.mutable_attr())[attr.name()],
                       ParseAttrValue(attr.type(), text->second));
    }
  }
  if (node.attr().size() != attrs.size()) return Internal(op, " lacks one of the given attrs");
  InferAttrs(*signature, call.inputs, *node.mutable_attr());
  ASSIGN_OR_RETURN(call.types, CheckNode(node, *signature));
  if (call.types.inputs.size() != call.inputs.size()) {
    return Internal(op, " takes ", call.types.inputs.size(), " inputs");
  }
  ASSIGN_OR_RETURN(call.kernel, ops_.CreateKernel(node, device_));
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    Tensor& input = call.inputs[i];
    const bool is_ref = input.dtype() == DataType::kRef;
    const EdgeType wanted = call.types.inputs[i];
    if (ValueType(input) != wanted.dtype || (wanted.is_ref && !is_ref)) {
      return Internal("Input ", i, " of ", op, " cannot be ", input.dtype());
    }
    if (is_ref && !wanted.is_ref && !call.kernel->traits().keeps_refs) {
      ASSIGN_OR_RETURN(input, ValueSnapshot::ReadBlocking(*input.scalar<VariableRef>()));
    }
  }
  call.outputs.resize(call.types.outputs.size());
  return absl::OkStatus();
}

void KernelTester::Start(std::string_view op, std::vector<Tensor> inputs, const AttrTexts& attrs,
                         DoneWith<std::vector<Tensor>> done) {
  auto call = std::make_shared<Call>();
  call->inputs = std::move(inputs);
  if (absl::Status prepared = Prepare(op, attrs, *call); !prepared.ok()) return done(prepared);
  call->context.emplace(step_, device_, absl::MakeSpan(call->inputs), absl::MakeSpan(call->outputs),
                        Context::Position());
  if (!call->kernel->traits().is_async) {
    return done(call->Result(VariableWaiter::Block(step_.cancellation, [&](VariableWaiter* waiter) {
      call->context->set_waiter(waiter);
      return call->kernel->Compute(*call->context);
    })));
  }
  call->kernel->ComputeAsync(*call->context,
                             [call, done = std::move(done)](const absl::Status& status) mutable {
                               done(call->Result(status));
                             });
}

absl::StatusOr<std::vector<Tensor>> KernelTester::Run(std::string_view op,
                                                      std::vector<Tensor> inputs,
                                                      const AttrTexts& attrs) {
  std::promise<absl::StatusOr<std::vector<Tensor>>> promise;
  auto result = promise.get_future();
  Start(op, std::move(inputs), attrs,
        [promise = std::move(promise)](absl::StatusOr<std::vector<Tensor>> outputs) mutable {
          promise.set_value(std::move(outputs));
        });
  return result.get();
}

absl::StatusOr<Tensor> KernelTester::RunOne(std::string_view op, std::vector<Tensor> inputs,
                                            const AttrTexts& attrs) {
  ASSIGN_OR_RETURN(std::vector<Tensor> outputs, Run(op, std::move(inputs), attrs));
  if (outputs.empty()) return Internal(op, " has no output");
  return std::move(outputs.front());
}

}  // namespace tensord
