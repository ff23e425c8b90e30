// What a task is doing at one moment, as plain data. Names come from clients, so may hold any
// bytes and be of any length.
#ifndef TENSORD_RUNTIME_CORE_SNAPSHOT_H_
#define TENSORD_RUNTIME_CORE_SNAPSHOT_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "tensord/lib/executor/busy_node.h"
#include "tensord/runtime/core/peer_health.h"

namespace tensord {

struct PeerSnapshot {
  bool is_failing() const {
    return health.awaited_for || health.state == PeerHealth::State::kSilent ||
           health.state == PeerHealth::State::kUnreachable;
  }

  std::string task;  // Empty if only a session's own cluster has it.
  PeerHealth health;
};

struct SessionSnapshot {
  std::string handle;
  std::string master;  // The task that its client talks to.
  // Only that task knows these.
  std::optional<int64_t> steps;
  std::optional<absl::Duration> since_last_call;
};

// A running step, or the wait for the cluster that comes before a session's first.
struct StepSnapshot {
  std::optional<int64_t> id;  // None for that wait.
  absl::Duration age;
  std::string session;  // Empty if it has none, like a single eager op.
  std::vector<std::string>
      results;  // Fetches and targets, or a function. The master alone knows them.
  std::vector<std::string> awaited_tasks;
  bool is_computing = false;  // Some part of it is at work, other than the nodes below.
  size_t num_busy_nodes = 0;
  std::vector<BusyNode> busy_nodes;  // The first few, in the order of their states.
};

// The steps that a task has run for its clients, or the partitions of steps that a worker has run.
struct StepTimes {
  static constexpr std::array<double, 12> kBucketSeconds = {
      0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 60};

  size_t running = 0;
  absl::Duration oldest_running;
  std::map<absl::StatusCode, int64_t> ended = {{absl::StatusCode::kOk, 0}};
  // Each counts the steps that fit no earlier one. The last has no bound.
  std::array<int64_t, kBucketSeconds.size() + 1> buckets = {};
  absl::Duration total;
  std::vector<absl::Duration> recent;  // Sorted.
  absl::Duration since_last_end;
};

struct VariableSnapshot {
  std::string name;
  std::string type;
  std::string shape;
  size_t bytes = 0;
};

struct MemorySnapshot {
  size_t resident = 0;
  size_t limit = 0;
  size_t kept_for_reuse = 0;
  size_t used = 0;  // What counts against the limit.
};

// Of a task that leaves its state to a successor.
struct KeptStateSnapshot {
  // What it began with.
  enum class Origin { kNothing, kHandover, kSnapshot, kRefused };

  Origin origin = Origin::kNothing;
  absl::Duration lost_time;  // From that snapshot to this task's start.
  size_t lost_resources = 0;

  int64_t snapshots = 0;
  int64_t failed_writes = 0;
  uint64_t bytes_written = 0;
  std::optional<absl::Time> latest;  // When the state that a successor would get was taken.
};

struct TaskSnapshot {
  std::string task;
  absl::Time started;
  absl::Time taken;
  absl::Duration cpu_time;
  std::vector<PeerSnapshot> peers;  // The failing ones first.
  std::vector<SessionSnapshot> sessions;
  std::vector<StepSnapshot> steps;  // Oldest first. Of very many, the youngest lack details.
  StepTimes master;
  StepTimes worker;
  size_t num_variables = 0;
  size_t variable_bytes = 0;
  std::vector<VariableSnapshot> largest_variables;
  MemorySnapshot memory;
  std::optional<KeptStateSnapshot> kept_state;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_SNAPSHOT_H_
