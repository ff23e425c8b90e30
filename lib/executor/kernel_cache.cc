#include "tensord/lib/executor/kernel_cache.h"

#include <utility>

#include "tensord/lib/framework/canonical_bytes.h"
#include "tensord/lib/framework/node_def.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {
namespace {

// Equal for two nodes that differ only in their inputs, in annotations such as `_class`, or in
// whether they spell out a default.
std::string DefinitionOf(const tensorflow::NodeDef& node, const tensorflow::OpDef& signature,
                         const Device& device) {
  std::string definition = absl::StrCat(node.op(), ";", device.name, ";");
  for (const tensorflow::OpDef::AttrDef& attr : signature.attr()) {
    const std::string value = CanonicalBytes(*FindAttr(node, signature, attr.name()));
    absl::StrAppend(&definition, value.size(), ":", value);
  }
  return definition;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Kernel>> KernelCache::FindOrCreate(
    const OpRegistry& ops, const tensorflow::NodeDef& node, const Device& device) {
  std::string definition = DefinitionOf(node, *ops.FindSignature(node.op()), device);
  Entry replaced;  // Destroyed after the lock is released.
  MutexLock lock(mu_);
  if (const auto known = entries_.find(node.name());
      known != entries_.end() && known->second.definition == definition) {
    return known->second.kernel;
  }
  ASSIGN_OR_RETURN(std::shared_ptr<const Kernel> kernel, ops.CreateKernel(node, device));
  replaced = std::exchange(entries_[node.name()], {std::move(definition), kernel});
  return kernel;
}

}  // namespace tensord
