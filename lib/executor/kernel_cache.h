#ifndef TENSORD_LIB_EXECUTOR_KERNEL_CACHE_H_
#define TENSORD_LIB_EXECUTOR_KERNEL_CACHE_H_

#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/framework/op_registry.h"
#include "tensord/platform/mutex.h"

namespace tensord {

// The stateful kernels of one session by node name, so that every graph which contains a node sees
// the same state. Thread-safe.
class KernelCache {
 public:
  // The kernel last made under the node's name if its op, device and attrs were the same, and
  // otherwise a new one, which takes its place. The node must have passed `CheckNode`.
  absl::StatusOr<std::shared_ptr<const Kernel>> FindOrCreate(const OpRegistry& ops,
                                                             const tensorflow::NodeDef& node,
                                                             const Device& device)
      ABSL_LOCKS_EXCLUDED(mu_);

 private:
  struct Entry {
    std::string definition;
    std::shared_ptr<const Kernel> kernel;
  };

  Mutex mu_;
  absl::flat_hash_map<std::string, Entry> entries_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_KERNEL_CACHE_H_
