#include "tensord/runtime/commands/op_list.h"

#include <set>
#include <string_view>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tensord/lib/executor/intrinsic_ops.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/framework/types.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {
namespace {

using TypeList = std::set<DataType>;

struct TypeAttr {
  std::string_view name;
  TypeList allowed;    // By the signature.
  TypeList supported;  // By a kernel too.
};

TypeList TensorTypes() {
  TypeList types;
  for (int number = 0; number < static_cast<int>(DataType::kRef); ++number) {
    if (const auto dtype = static_cast<DataType>(number); DataTypeSize(dtype) > 0) {
      types.insert(dtype);
    }
  }
  return types;
}

// Cast is registered for every type, because stock refuses a conversion with another code than it
// does a missing kernel.
bool IsRefusedByKernel(std::string_view op, DataType dtype) {
  return op == "Cast" && !CheckCast(DataType::kFloat, dtype).ok();
}

std::vector<TypeAttr> TypeAttrsOf(const tensorflow::OpDef& signature, const TypeList& all) {
  std::vector<TypeAttr> attrs;
  for (const tensorflow::OpDef::AttrDef& attr : signature.attr()) {
    if (attr.type() != "type" && attr.type() != "list(type)") continue;
    const auto& listed = attr.allowed_values().list().type();
    TypeList allowed;
    for (const DataType dtype : all) {
      if (IsRefusedByKernel(signature.name(), dtype)) continue;
      if (listed.empty() || absl::c_linear_search(listed, ToProto(dtype))) allowed.insert(dtype);
    }
    attrs.push_back({attr.name(), allowed, {}});
  }
  return attrs;
}

// Asks as the executor does, so the two cannot disagree. Trying every combination would take
// exponential time, so this starts from nodes of one type and changes one attr at a time. A change
// that finds a kernel is kept, for the other attrs to build on in a second round.
void FindSupported(const OpRegistry& ops, std::string_view op, const TypeList& all,
                   std::vector<TypeAttr>& attrs) {
  const bool is_intrinsic = PlanKindOf(op) != Plan::Kind::kKernel;
  tensorflow::NodeDef node;
  node.set_op(op);
  const auto vary = [&](TypeAttr& attr) {
    tensorflow::AttrValue& value = (*node.mutable_attr())[attr.name];
    tensorflow::DataType kept = value.type();
    for (const DataType dtype : attr.allowed) {
      if (attr.supported.count(dtype) > 0) continue;
      value.set_type(ToProto(dtype));
      if (!is_intrinsic && !ops.HasKernel(node).ok()) continue;
      attr.supported.insert(dtype);
      kept = value.type();
    }
    value.set_type(kept);
  };
  for (const DataType base : all) {
    for (const TypeAttr& attr : attrs) {
      const bool takes_base = attr.allowed.empty() || attr.allowed.count(base) > 0;
      (*node.mutable_attr())[attr.name].set_type(
          ToProto(takes_base ? base : *attr.allowed.begin()));
    }
    for (int round = 0; round < 2; ++round) absl::c_for_each(attrs, vary);
  }
}

}  // namespace

std::vector<std::string> ListOps(const OpRegistry& ops) {
  std::set<std::string_view> names;
  for (const auto& some : {ops.OpsWithKernels(), IntrinsicOps()}) {
    names.insert(some.begin(), some.end());
  }
  const TypeList all = TensorTypes();
  const auto append_attr = [&](std::string* out, const TypeAttr& attr) {
    absl::StrAppend(out, attr.name, ": ",
                    attr.supported == all ? "any" : absl::StrJoin(attr.supported, ", "));
  };
  std::vector<std::string> lines;
  for (const std::string_view op : names) {
    const tensorflow::OpDef* signature = ops.FindSignature(op);
    if (signature == nullptr) continue;  // No node can name it.
    std::vector<TypeAttr> attrs = TypeAttrsOf(*signature, all);
    FindSupported(ops, op, all, attrs);
    lines.push_back(
        absl::StrCat(op, attrs.empty() ? "" : "  ", absl::StrJoin(attrs, "; ", append_attr)));
  }
  return lines;
}

}  // namespace tensord
