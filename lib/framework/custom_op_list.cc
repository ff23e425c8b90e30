#include "tensord/lib/framework/custom_op_list.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/strip.h"
#include "tensord/lib/framework/op_signature.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {
namespace {

using tensorflow::OpDef;
using Args = google::protobuf::RepeatedPtrField<OpDef::ArgDef>;

std::vector<CustomOp>& List() {
  static absl::NoDestructor<std::vector<CustomOp>> list;
  return *list;
}

// Null if the op has no attr of that name and kind.
const OpDef::AttrDef* FindAttrDef(const OpDef& op, std::string_view name, std::string_view kind) {
  for (const OpDef::AttrDef& attr : op.attr()) {
    if (attr.name() == name && attr.type() == kind) return &attr;
  }
  return nullptr;
}

bool IsAttrKind(std::string_view kind) {
  constexpr std::string_view kKinds[] = {"bool",  "float",  "func",   "int",
                                         "shape", "string", "tensor", "type"};
  if (absl::ConsumePrefix(&kind, "list(") && !absl::ConsumeSuffix(&kind, ")")) return false;
  return absl::c_linear_search(kKinds, kind);
}

absl::Status CheckArgs(const OpDef& op, const Args& args) {
  for (const OpDef::ArgDef& arg : args) {
    const std::string& count = arg.number_attr();
    if (!count.empty() && FindAttrDef(op, count, "int") == nullptr) {
      return InvalidArgument("The length of '", arg.name(), "' needs an attr '", count, ": int'");
    }
    const std::string& types = arg.type_list_attr();
    if (!types.empty() && FindAttrDef(op, types, "list(type)") == nullptr) {
      return InvalidArgument("The attr '", types, "' gives the type of '", arg.name(),
                             "', so it must be a type or a list(type)");
    }
  }
  return absl::OkStatus();
}

// Finds the mistakes that the syntax allows.
absl::Status CheckSignature(const OpDef& op) {
  absl::flat_hash_set<std::string_view> names;
  for (const OpDef::AttrDef& attr : op.attr()) {
    if (!IsAttrKind(attr.type())) {
      return InvalidArgument("The attr '", attr.name(), "' has the unknown kind '", attr.type(),
                             "'");
    }
    if (!names.insert(attr.name()).second) {
      return InvalidArgument("The attr '", attr.name(), "' is declared twice");
    }
  }
  RETURN_IF_ERROR(CheckArgs(op, op.input_arg()));
  return CheckArgs(op, op.output_arg());
}

// How many tensors every node of the op has for these arguments.
int64_t FewestTensors(const OpDef& op, const Args& args) {
  int64_t count = 0;
  for (const OpDef::ArgDef& arg : args) {
    const OpDef::AttrDef* length = FindAttrDef(op, arg.number_attr(), "int");
    if (length == nullptr) length = FindAttrDef(op, arg.type_list_attr(), "list(type)");
    count += length != nullptr ? length->minimum() : 1;
  }
  return count;
}

// A kernel that did not fit would reach past its inputs or outputs.
absl::Status CheckKernelFits(const CustomOp& kernel, const OpDef& op) {
  if (const int64_t inputs = FewestTensors(op, op.input_arg()); kernel.num_named_inputs > inputs) {
    return InvalidArgument("The kernel takes ", kernel.num_named_inputs,
                           " inputs, but the signature promises ", inputs);
  }
  if (const int64_t outputs = FewestTensors(op, op.output_arg());
      kernel.returns_output && outputs != 1) {
    return InvalidArgument("The kernel returns one output, but the signature has ", outputs);
  }
  if (kernel.types && FindAttrDef(op, "T", "type") == nullptr) {
    return InvalidArgument("A list of types needs an attr 'T: type'");
  }
  return absl::OkStatus();
}

absl::Status CheckAndDeclare(const CustomOp& custom, OpRegistry& ops) {
  const OpDef* known = ops.FindSignature(custom.name());
  if (known != nullptr && absl::c_binary_search(ops.OpsWithKernels(), custom.name())) {
    return AlreadyExists("An op of this name has a kernel already");
  }
  if (custom.name() == custom.signature) {
    if (known == nullptr) return InvalidArgument("This is no stock op, so it needs a signature");
    return CheckKernelFits(custom, *known);
  }
  if (known != nullptr) {
    return AlreadyExists("A stock op has this name. To give it a kernel, register its name alone");
  }
  ASSIGN_OR_RETURN(const OpDef op, ParseOpSignature(custom.signature));
  RETURN_IF_ERROR(CheckSignature(op));
  RETURN_IF_ERROR(CheckKernelFits(custom, op));
  return ops.Declare(custom.signature);
}

}  // namespace

std::string_view CustomOp::name() const {
  return std::string_view(signature).substr(0, signature.find('('));
}

absl::Status CustomOp::Blame(const absl::Status& error) const {
  return WithPrefix(absl::StrCat(file, ":", line, ": Cannot register the op ", name(), ": "),
                    error);
}

absl::Status CustomOp::AddTo(OpRegistry& ops) const {
  RETURN_IF_ERROR(Blame(CheckAndDeclare(*this, ops)));
  add_kernel(*this, ops);
  return absl::OkStatus();
}

bool LinkCustomOp(CustomOp op) {
  List().push_back(std::move(op));
  return true;
}

const std::vector<CustomOp>& LinkedCustomOps() { return List(); }

}  // namespace tensord
