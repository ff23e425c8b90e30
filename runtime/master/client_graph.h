#ifndef TENSORD_RUNTIME_MASTER_CLIENT_GRAPH_H_
#define TENSORD_RUNTIME_MASTER_CLIENT_GRAPH_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tensord/runtime/master/graph_profiler.h"
#include "tensord/runtime/master/session_core.h"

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
  struct Partition {
    const ClusterTask* task = nullptr;
    std::string handle;
    std::vector<StepGraph::Endpoint> feeds;
    std::vector<StepGraph::Endpoint> fetches;
    // What it receives from the master's task in every step, and so need not ask for.
    std::vector<EdgeId> offered_edges;
  };

  // Works on the pool. `ticket` is from the session's `work`. Only closing the session cancels it.
  static void Build(std::shared_ptr<SessionCore> session, InFlight::Ticket ticket, GraphSpec spec,
                    DoneWith<std::shared_ptr<const ClientGraph>> done);

  ClientGraph(std::shared_ptr<SessionCore> session, GraphSpec spec);
  ClientGraph(const ClientGraph&) = delete;
  ClientGraph& operator=(const ClientGraph&) = delete;
  ~ClientGraph();

  SessionCore& session() const { return *session_; }
  const StepSignature& signature() const { return spec_.signature; }
  int64_t collective_graph_key() const { return spec_.collective_graph_key; }
  // Whether the key's sequence gives the steps their ids, as stock needs, so that a retry and other
  // graphs' steps have the same. Otherwise each has a random one, which nothing can mistake.
  bool shares_step_ids() const { return shares_step_ids_; }
  uint64_t random_id() const { return random_id_; }
  // The master's own comes last, so that the others are under way while it runs.
  const std::vector<Partition>& partitions() const { return partitions_; }
  // Null unless a publisher watches this graph.
  const GraphProfiler* profiler() const { return profiler_.get(); }

  // See StepGraph.
  int first_fetch(int fetch) const { return layout_.first_fetch[fetch]; }
  const std::vector<int>& feeds_needed(int fetch) const { return layout_.feeds_needed[fetch]; }
  absl::Status CheckFeed(int feed, const Tensor& value) const;
  absl::Status CheckFeeds(const std::vector<Tensor>& values) const;

  // Counts from 1.
  int64_t NextRunNumber() const { return runs_.fetch_add(1, std::memory_order_relaxed) + 1; }

 private:
  absl::Status Cut();
  absl::Status AssignTasks();
  void Register(Done done);

  const std::shared_ptr<SessionCore> session_;
  const uint64_t random_id_;
  GraphSpec spec_;
  bool shares_step_ids_ = false;
  StepGraph layout_;  // Its partitions are given away at registration.
  std::vector<Partition> partitions_;
  std::unique_ptr<GraphProfiler> profiler_;
  mutable std::atomic<int64_t> runs_ = 0;  // Orders nothing.
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_CLIENT_GRAPH_H_
