#ifndef TENSORD_RUNTIME_MASTER_GRAPH_PROFILER_H_
#define TENSORD_RUNTIME_MASTER_GRAPH_PROFILER_H_

#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "tensord/runtime/master/stats_publisher.h"

namespace tensord {

// Turns the statistics of one client graph's steps into calls of its publisher's handlers.
class GraphProfiler {
 public:
  GraphProfiler(std::unique_ptr<StatsPublisher> publisher, const StepGraph& graph);

  StatsPublisher& publisher() const { return *publisher_; }

  // For a step that began at `start` and has just ended.
  void Report(const tensorflow::StepStats& stats, absl::Time start, ProfileHandler& handler) const;

 private:
  struct NodeSummary {
    std::string op;
    std::string call;  // "y = MatMul(x, w"
  };

  const std::unique_ptr<StatsPublisher> publisher_;
  absl::flat_hash_map<std::string, NodeSummary> nodes_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_GRAPH_PROFILER_H_
