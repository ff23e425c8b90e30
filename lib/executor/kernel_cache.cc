#include "tensord/lib/executor/kernel_cache.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "tensord/lib/framework/canonical_bytes.h"
#include "tensord/lib/framework/node_def.h"
#include "tensord/platform/fingerprint.h"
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

bool MakesResource(const tensorflow::OpDef& signature) {
  return absl::c_any_of(signature.output_arg(), [](const tensorflow::OpDef::ArgDef& output) {
    return output.is_ref() || output.type() == tensorflow::DT_RESOURCE;
  });
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Kernel>> KernelCache::FindOrCreate(
    const OpRegistry& ops, const tensorflow::NodeDef& node, const Device& device) {
  const tensorflow::OpDef& signature = *ops.FindSignature(node.op());
  std::string definition = DefinitionOf(node, signature, device);
  const std::string name = ignores_names_ ? std::exchange(definition, {}) : node.name();
  // Destroyed after the lock is released.
  Entry replaced;
  std::vector<Entry> surplus;
  MutexLock lock(mu_);
  if (const auto known = entries_.find(name);
      known != entries_.end() && known->second.definition == definition) {
    known->second.last_request = ++num_requests_;
    return known->second.kernel;
  }
  // Stored states have these names. Half of the bits are enough beside a node's own name.
  const std::optional<StableNameScope> names = StableNamesAt(
      ignores_names_ ? Fingerprint64(name) : static_cast<uint32_t>(Fingerprint64(definition)));
  ASSIGN_OR_RETURN(std::shared_ptr<const Kernel> kernel, ops.CreateKernel(node, device));
  const bool is_kept = ignores_names_ && MakesResource(signature);
  replaced =
      std::exchange(entries_[name], {std::move(definition), kernel, ++num_requests_, is_kept});
  surplus = RemoveSurplus();
  return kernel;
}

std::optional<StableNameScope> KernelCache::StableNamesAt(uint64_t place) const {
  if (!stable_owner_) return std::nullopt;
  return std::optional<StableNameScope>(std::in_place, *stable_owner_, place);
}

std::optional<StableNameScope> KernelCache::StableNames(const KernelCache* of_session,
                                                        std::string_view plan) {
  if (of_session == nullptr) return std::nullopt;
  return of_session->StableNamesAt(Fingerprint64(plan));
}

std::vector<KernelCache::Entry> KernelCache::RemoveSurplus() {
  // Waiting for the table to double keeps the cost for each kernel constant.
  if (entries_.size() <= std::max(max_unused_, 2 * size_after_removal_)) return {};
  std::vector<std::pair<uint64_t, std::string_view>> unused;
  for (const auto& [name, entry] : entries_) {
    if (entry.kernel.use_count() == 1 && !entry.is_kept)
      unused.emplace_back(entry.last_request, name);
  }
  absl::c_sort(unused);
  std::vector<Entry> removed;
  for (size_t i = 0; i + max_unused_ < unused.size(); ++i) {
    removed.push_back(std::move(entries_.extract(unused[i].second).mapped()));
  }
  size_after_removal_ = entries_.size();
  return removed;
}

}  // namespace tensord
