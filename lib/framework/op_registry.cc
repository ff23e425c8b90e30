#include "tensord/lib/framework/op_registry.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/strings/strip.h"
#include "tensord/lib/framework/node_def.h"
#include "tensord/lib/framework/op_signature.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/platform/mutex.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {
namespace {

// Sorted by name, and parsed one at a time on first use.
constexpr const char* kStockSignatures[] = {
#include "stock_signatures.inc"
};

std::string_view NameOf(std::string_view signature) {
  return signature.substr(0, signature.find('('));
}

// Null if stock has no such op.
const char* FindStockSignature(std::string_view op) {
  const auto* const row = std::lower_bound(
      std::begin(kStockSignatures), std::end(kStockSignatures), op,
      [](std::string_view signature, std::string_view name) { return NameOf(signature) < name; });
  return row != std::end(kStockSignatures) && NameOf(*row) == op ? *row : nullptr;
}

// TensorFlow 1 calls most dataset ops Experimental*. Their successors have the same inputs, and a
// default for each attr that they add. Empty for any other op.
std::string_view SuccessorOf(std::string_view op) {
  std::string_view rest = op;
  return absl::ConsumePrefix(&rest, "Experimental") && FindStockSignature(op) != nullptr ? rest
                                                                                         : "";
}

}  // namespace

struct OpRegistry::Tables {
  struct Candidate {
    std::vector<TypeConstraint> constraints;
    Factory factory;
  };

  // The node as its kernel sees it, if that is under another op's name.
  std::optional<tensorflow::NodeDef> Renamed(const tensorflow::NodeDef& node) const {
    const std::string_view successor = SuccessorOf(node.op());
    if (successor.empty() || kernels.contains(node.op()) || !kernels.contains(successor)) {
      return std::nullopt;
    }
    tensorflow::NodeDef renamed = node;
    renamed.set_op(successor);
    return renamed;
  }

  absl::flat_hash_map<std::string_view, std::vector<Candidate>> kernels;
  Mutex mu;
  absl::node_hash_map<std::string, tensorflow::OpDef> signatures ABSL_GUARDED_BY(mu);
};

OpRegistry::OpRegistry() : tables_(std::make_unique<Tables>()) {}
OpRegistry::~OpRegistry() = default;

OpRegistry& OpRegistry::AddFactory(std::string_view op,
                                   std::initializer_list<TypeConstraint> constraints,
                                   Factory factory) {
  tables_->kernels[op].push_back({constraints, factory});
  return *this;
}

absl::Status OpRegistry::Declare(std::string_view signature) {
  ASSIGN_OR_RETURN(tensorflow::OpDef parsed, ParseOpSignature(signature));
  const std::string name = parsed.name();
  if (FindSignature(name) != nullptr) return AlreadyExists("The op ", name, " exists already");
  MutexLock lock(tables_->mu);
  tables_->signatures.emplace(name, std::move(parsed));
  return absl::OkStatus();
}

const tensorflow::OpDef* OpRegistry::FindSignature(std::string_view op) const {
  MutexLock lock(tables_->mu);
  if (const auto known = tables_->signatures.find(op); known != tables_->signatures.end()) {
    return &known->second;
  }
  const char* const row = FindStockSignature(op);
  if (row == nullptr) return nullptr;
  absl::StatusOr<tensorflow::OpDef> parsed = ParseOpSignature(row);
  if (!parsed.ok()) return nullptr;
  return &tables_->signatures.emplace(op, *std::move(parsed)).first->second;
}

absl::StatusOr<OpRegistry::Factory> OpRegistry::FindFactory(const tensorflow::NodeDef& node) const {
  const auto candidates = tables_->kernels.find(node.op());
  const tensorflow::OpDef* signature = FindSignature(node.op());
  std::string unsupported;
  if (candidates != tables_->kernels.end() && signature != nullptr) {
    const auto is_met = [&](const TypeConstraint& constraint) {
      const tensorflow::AttrValue* value = FindAttr(node, *signature, constraint.attr);
      const DataType dtype = value != nullptr ? FromProto(value->type()) : DataType::kInvalid;
      if (constraint.types.contains(dtype)) return true;
      unsupported = absl::StrCat(" with ", constraint.attr, "=", dtype);
      return false;
    };
    for (const Tables::Candidate& candidate : candidates->second) {
      if (std::all_of(candidate.constraints.begin(), candidate.constraints.end(), is_met)) {
        return candidate.factory;
      }
    }
  }
  return NotFound("tensord has no kernel for ", node.op(), unsupported);
}

absl::Status OpRegistry::HasKernel(const tensorflow::NodeDef& node) const {
  const std::optional<tensorflow::NodeDef> renamed = tables_->Renamed(node);
  return FindFactory(renamed ? *renamed : node).status();
}

absl::StatusOr<std::unique_ptr<Kernel>> OpRegistry::CreateKernel(const tensorflow::NodeDef& node,
                                                                 const Device& device) const {
  if (const std::optional<tensorflow::NodeDef> renamed = tables_->Renamed(node)) {
    // Attrs that only the successor has are yet to be checked.
    RETURN_IF_ERROR(CheckNode(*renamed, *FindSignature(renamed->op())).status());
    return CreateKernel(*renamed, device);
  }
  ASSIGN_OR_RETURN(const Factory factory, FindFactory(node));
  const Attrs attrs(node, *FindSignature(node.op()), device);
  std::unique_ptr<Kernel> kernel(factory(attrs));
  RETURN_IF_ERROR(attrs.status());
  return kernel;
}

std::vector<std::string_view> OpRegistry::OpsWithKernels() const {
  std::vector<std::string_view> ops;
  ops.reserve(tables_->kernels.size());
  for (const auto& [op, candidates] : tables_->kernels) ops.push_back(op);
  std::sort(ops.begin(), ops.end());
  return ops;
}

}  // namespace tensord
