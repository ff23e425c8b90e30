#ifndef TENSORD_RUNTIME_MASTER_GRAPH_CACHE_H_
#define TENSORD_RUNTIME_MASTER_GRAPH_CACHE_H_

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/linked_hash_map.h"
#include "absl/functional/function_ref.h"
#include "tensord/lib/framework/cancellation.h"
#include "tensord/platform/mutex.h"

namespace tensord {

class ClientGraph;

// A session's client graphs, by their whole keys. Thread-safe.
class GraphCache {
 public:
  using Found = DoneWith<std::shared_ptr<const ClientGraph>>;

  // The least recently used graph makes room. It lasts until its running steps end.
  explicit GraphCache(size_t capacity) : capacity_(capacity) {}

  // Calls `build` unless the graph is cached or being built. Callers that come meanwhile share the
  // outcome, and a failure is not kept. Cancelling ends this caller's wait, but not the building.
  // The cache must outlive the building.
  void FindOrBuild(std::string key, const Cancellation& cancellation,
                   absl::FunctionRef<void(Found)> build, Found done);

  void Clear();

 private:
  class Waiter;
  using Graphs = absl::linked_hash_map<std::string, std::shared_ptr<const ClientGraph>>;

  void OnBuilt(const std::string& key,
               const absl::StatusOr<std::shared_ptr<const ClientGraph>>& graph);

  const size_t capacity_;
  Mutex mu_;
  Graphs graphs_ ABSL_GUARDED_BY(mu_);  // Least recently used first.
  absl::flat_hash_map<std::string, std::vector<std::shared_ptr<Waiter>>> building_
      ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_GRAPH_CACHE_H_
