#ifndef TENSORD_LIB_EXECUTOR_CONSTANT_CACHE_H_
#define TENSORD_LIB_EXECUTOR_CONSTANT_CACHE_H_

#include <cstddef>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/framework/op_registry.h"
#include "tensord/platform/mutex.h"

namespace tensord {

class Graph;

// Lets the graphs of a session share their large constants, both as they were sent and as tensors.
// It keeps none of them alive. Thread-safe.
class ConstantCache {
 public:
  // Gives each large constant the definition of an equal one in another graph, if there is one.
  void ShareDefinitions(Graph& graph) ABSL_LOCKS_EXCLUDED(mu_);

  // Nodes that share a definition get one kernel.
  absl::StatusOr<std::shared_ptr<const Kernel>> FindOrCreate(const OpRegistry& ops,
                                                             const tensorflow::NodeDef& node,
                                                             const Device& device)
      ABSL_LOCKS_EXCLUDED(mu_);

 private:
  struct Entry {
    std::weak_ptr<const tensorflow::NodeDef> definition;
    std::weak_ptr<const Kernel> kernel;
  };

  // Null unless that very definition is the one under its name.
  Entry* Find(const tensorflow::NodeDef& node) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  Mutex mu_;
  absl::flat_hash_map<std::string, Entry> by_name_ ABSL_GUARDED_BY(mu_);
  size_t size_after_sweep_ ABSL_GUARDED_BY(mu_) = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_CONSTANT_CACHE_H_
