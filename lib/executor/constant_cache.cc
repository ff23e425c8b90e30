#include "tensord/lib/executor/constant_cache.h"

#include "tensord/lib/framework/canonical_bytes.h"
#include "tensord/lib/graph/ir/graph.h"

namespace tensord {
namespace {

// Anything smaller costs less than the rest of its node.
constexpr size_t kMinBytes = 512;
constexpr double kMinElements = 128;

bool IsLargeConstant(const Node& node) {
  if (node.kind != OpKind::kConst) return false;
  const tensorflow::TensorProto& value = node.attr("value").tensor();
  double elements = 1;  // One value in the proto may stand for them all.
  for (const auto& dim : value.tensor_shape().dim()) elements *= static_cast<double>(dim.size());
  return elements >= kMinElements || value.ByteSizeLong() >= kMinBytes;
}

}  // namespace

void ConstantCache::ShareDefinitions(Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node& node = graph[id];
    if (!IsLargeConstant(node)) continue;
    MutexLock lock(mu_);
    Entry& entry = by_name_[node.name()];
    const std::shared_ptr<const tensorflow::NodeDef> known = entry.definition.lock();
    if (known && CanonicalBytes(*known) == CanonicalBytes(*node.def)) {
      node.def = known;
    } else {
      entry = {node.def, {}};
    }
  }
  MutexLock lock(mu_);
  if (by_name_.size() <= 2 * size_after_sweep_) return;
  absl::erase_if(by_name_, [](const auto& entry) { return entry.second.definition.expired(); });
  size_after_sweep_ = by_name_.size();
}

absl::StatusOr<std::shared_ptr<const Kernel>> ConstantCache::FindOrCreate(
    const OpRegistry& ops, const tensorflow::NodeDef& node, const Device& device) {
  MutexLock lock(mu_);
  Entry* const entry = Find(node);
  std::shared_ptr<const Kernel> kernel = entry == nullptr ? nullptr : entry->kernel.lock();
  if (kernel) return kernel;
  ASSIGN_OR_RETURN(kernel, ops.CreateKernel(node, device));
  if (entry != nullptr) entry->kernel = kernel;
  return kernel;
}

ConstantCache::Entry* ConstantCache::Find(const tensorflow::NodeDef& node) {
  const auto found = by_name_.find(node.name());
  const bool is_same = found != by_name_.end() && found->second.definition.lock().get() == &node;
  return is_same ? &found->second : nullptr;
}

}  // namespace tensord
