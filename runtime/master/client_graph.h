#ifndef TENSORD_RUNTIME_MASTER_CLIENT_GRAPH_H_
#define TENSORD_RUNTIME_MASTER_CLIENT_GRAPH_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tensord/runtime/core/step_tracker.h"
#include "tensord/runtime/master/graph_profiler.h"
#include "tensord/runtime/master/session_core.h"
#include "tensord/runtime/step/registered_partition.h"

namespace tensord {

// All that decides which partitions a step runs.
struct GraphSpec {
  // Takes what concerns the graph from a step's options.
  void Apply(const tensorflow::RunOptions& options);
  // Equal for two specs only if they are.
  std::string CacheKey() const;

  StepSignature signature;
  tensorflow::DebugOptions debug_options;
  int64_t collective_graph_key = 0;  // Zero leaves it to the graph's collective ops.
};

// One pruned and partitioned graph, registered with its workers for as long as anyone holds it.
// Thread-safe.
class ClientGraph {
 public:
  // Works on the pool. `ticket` is from the session's `work`. Only closing the session cancels it.
  static void Build(std::shared_ptr<SessionCore> session, InFlight::Ticket ticket, GraphSpec spec,
                    DoneWith<std::shared_ptr<const ClientGraph>> done);

  // Likewise builds the graph that resyncs this one's replicas (sync_replicas.h).
  void BuildResync(InFlight::Ticket ticket,
                   DoneWith<std::shared_ptr<const ClientGraph>> done) const;

  ClientGraph(std::shared_ptr<SessionCore> session, GraphSpec spec);

  SessionCore& session() const { return *session_; }
  const StepSignature& signature() const { return spec_.signature; }
  int64_t collective_graph_key() const { return spec_.collective_graph_key; }
  // Whether its steps take their ids from the sequence of the collective graph key, as they must if
  // a stock task takes part. A retry, and other graphs' steps, then have the same id. Otherwise
  // each step has a random one.
  bool shares_step_ids() const { return shares_step_ids_; }
  // Whether it is the chief's step of a SyncReplicasOptimizer.
  bool ends_sync_round() const { return ends_sync_round_; }
  uint64_t random_id() const { return random_id_; }
  // The master's own comes last, so that the others are under way while it runs.
  const RegisteredPartitions& partitions() const { return partitions_; }
  // Null unless a publisher watches this graph.
  const GraphProfiler* profiler() const { return profiler_.get(); }

  // See StepGraph.
  int first_fetch(int fetch) const { return layout_.first_fetch[fetch]; }
  const std::vector<int>& feeds_needed(int fetch) const { return layout_.feeds_needed[fetch]; }
  absl::Status CheckFeed(int feed, const Tensor& value) const;

  // Counts from 1.
  int64_t NextRunNumber() const { return runs_.fetch_add(1, std::memory_order_relaxed) + 1; }
  // As StepTracker::Track, for a step of this graph, which must last as long.
  StepTracker::Entry* Track(StepId id, Done& done) const;

 private:
  // Gives the task of each of the layout's partitions.
  absl::StatusOr<std::vector<const ClusterTask*>> BuildPartitions();
  void Register(const std::vector<const ClusterTask*>& tasks, Done done);

  const std::shared_ptr<SessionCore> session_;
  const uint64_t random_id_;
  GraphSpec spec_;
  bool shares_step_ids_ = false;
  bool ends_sync_round_ = false;
  StepGraph layout_;  // Its partitions are given away at registration.
  RegisteredPartitions partitions_;
  std::unique_ptr<GraphProfiler> profiler_;
  mutable std::atomic<int64_t> runs_ = 0;  // Only a counter, so relaxed.
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_CLIENT_GRAPH_H_
