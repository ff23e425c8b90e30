#ifndef TENSORD_LIB_EXECUTOR_KERNEL_CACHE_H_
#define TENSORD_LIB_EXECUTOR_KERNEL_CACHE_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/executor/constant_cache.h"
#include "tensord/lib/framework/op_registry.h"
#include "tensord/lib/framework/private_names.h"
#include "tensord/platform/mutex.h"

namespace tensord {

// The stateful kernels of one session by node name, so that every graph which contains a node sees
// the same state. Thread-safe.
class KernelCache {
 public:
  static constexpr size_t kUnbounded = std::numeric_limits<size_t>::max();

  // Now and then it drops the kernels that no graph uses, but for the `max_unused` latest.
  explicit KernelCache(size_t max_unused = kUnbounded) : max_unused_(max_unused) {}
  // For eager ops, whose nodes have no names of their own: it goes by op, device and attrs alone.
  // It never drops one that makes a resource, which would take its data along.
  struct ByDefinition {};
  KernelCache(ByDefinition /*tag*/, size_t max_unused)
      : max_unused_(max_unused), ignores_names_(true) {}

  // The kernel last made under the node's name if its op, device and attrs were the same, and
  // otherwise a new one, which takes its place. The node must have passed `CheckNode`.
  absl::StatusOr<std::shared_ptr<const Kernel>> FindOrCreate(const OpRegistry& ops,
                                                             const tensorflow::NodeDef& node,
                                                             const Device& device)
      ABSL_LOCKS_EXCLUDED(mu_);

  // Its kernels' private resources get names that depend only on `owner` and the node. Call it
  // first.
  void NameResourcesStably(std::optional<uint64_t> owner) { stable_owner_ = owner; }
  std::optional<uint64_t> stable_owner() const { return stable_owner_; }
  // Does the same, while the result lasts, for the kernels that a plan keeps to itself. `plan` is
  // the same for it in a task's successor, and for no other in the session. The cache may be null.
  static std::optional<StableNameScope> StableNames(const KernelCache* of_session,
                                                    std::string_view plan);

  ConstantCache& constants() { return constants_; }

 private:
  struct Entry {
    std::string definition;
    std::shared_ptr<const Kernel> kernel;
    uint64_t last_request = 0;
    bool is_kept = false;
  };

  std::optional<StableNameScope> StableNamesAt(uint64_t place) const;
  std::vector<Entry> RemoveSurplus() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const size_t max_unused_;
  const bool ignores_names_ = false;
  std::optional<uint64_t> stable_owner_;
  ConstantCache constants_;
  Mutex mu_;
  absl::flat_hash_map<std::string, Entry> entries_ ABSL_GUARDED_BY(mu_);
  uint64_t num_requests_ ABSL_GUARDED_BY(mu_) = 0;
  size_t size_after_removal_ ABSL_GUARDED_BY(mu_) = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_KERNEL_CACHE_H_
