#ifndef TENSORD_RUNTIME_WORKER_GRAPH_MGR_H_
#define TENSORD_RUNTIME_WORKER_GRAPH_MGR_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "tensord/lib/executor/executor.h"
#include "tensord/platform/mutex.h"
#include "tensord/protobuf/worker.pb.h"
#include "tensord/runtime/rendezvous/rendezvous_mgr.h"

namespace tensord {

// A partition, ready to run. Running steps keep it after it is deregistered.
struct RegisteredGraph {
  std::shared_ptr<const Executor> executor;
  // The names of the tensors that the caller must send, by their edges.
  absl::flat_hash_map<EdgeId, std::string> feeds;
  // Not null if its steps take their ids from the sequence of a collective graph key.
  RendezvousMgr::IdSharing id_sharing;
  // Whether it reads a checkpoint, or gets what another task has read of one.
  bool restores = false;
  Incarnation caller = 0;  // Zero unless it is a function's partition.
};

// The graphs of one worker session, by handle. Thread-safe.
class GraphMgr {
 public:
  explicit GraphMgr(RendezvousMgr& steps) : steps_(steps) {}

  // Compiles the request's graph, which may take long, and returns its handle: a new one, unless it
  // is given.
  absl::StatusOr<std::string> Register(std::shared_ptr<const ExecutorEnv> env,
                                       tensorflow::RegisterGraphRequest request,
                                       std::string handle = "");

  // These two give ABORTED for an unknown handle.
  absl::StatusOr<std::shared_ptr<const RegisteredGraph>> Find(const std::string& handle) const;
  absl::Status Deregister(const std::string& handle);

  void DeregisterAll();

  // The handles of the graphs whose caller is one of these.
  std::vector<std::string> CalledBy(const absl::flat_hash_set<Incarnation>& callers) const;

 private:
  using Graphs = absl::flat_hash_map<std::string, std::shared_ptr<const RegisteredGraph>>;

  RendezvousMgr& steps_;
  mutable Mutex mu_;
  Graphs graphs_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_WORKER_GRAPH_MGR_H_
