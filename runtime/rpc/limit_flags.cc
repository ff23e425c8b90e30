#include "tensord/runtime/rpc/limit_flags.h"

#include <cstdint>
#include <limits>
#include <string>

#include "absl/flags/flag.h"
#include "absl/flags/reflection.h"
#include "tensord/platform/allowed_paths.h"
#include "tensord/platform/task_limits.h"

ABSL_FLAG(int64_t, max_memory_mb, tensord::TaskLimits().max_memory_mb,
          "A step that would take the task's memory past this many MiB fails. 0 means 90% of what "
          "the cgroup or the machine has.");
ABSL_FLAG(int64_t, max_graph_mb, tensord::TaskLimits().max_graph_mb,
          "The most MiB that a graph may have, also once its functions are inlined.");
ABSL_FLAG(int64_t, max_graph_nodes, tensord::TaskLimits().max_graph_nodes,
          "The most nodes that a graph may have, also once its functions are inlined.");
ABSL_FLAG(int64_t, max_nesting_depth, tensord::TaskLimits().max_nesting_depth,
          "How deeply function calls and datasets may nest.");
ABSL_FLAG(int64_t, max_sessions, tensord::TaskLimits().max_sessions,
          "The most open sessions that this task takes part in.");
ABSL_FLAG(int64_t, max_pending_transfers, tensord::TaskLimits().max_pending_transfers,
          "The most tensors that other tasks may be waiting for from this one.");
ABSL_FLAG(std::vector<std::string>, allowed_paths, {},
          "Directories, separated by commas, outside which ops and debug dumps can touch no file. "
          "Empty means no restriction.");

namespace tensord {
namespace {

struct Limit {
  const absl::Flag<int64_t>& flag;
  int64_t TaskLimits::* field;
  int64_t least;
};

constexpr int64_t kMost = std::numeric_limits<int32_t>::max();
const Limit kLimits[] = {
    {FLAGS_max_memory_mb, &TaskLimits::max_memory_mb, 0},
    {FLAGS_max_graph_mb, &TaskLimits::max_graph_mb, 1},
    {FLAGS_max_graph_nodes, &TaskLimits::max_graph_nodes, 1},
    // Shallower calls are not counted.
    {FLAGS_max_nesting_depth, &TaskLimits::max_nesting_depth, 8},
    {FLAGS_max_sessions, &TaskLimits::max_sessions, 1},
    {FLAGS_max_pending_transfers, &TaskLimits::max_pending_transfers, 1},
};

}  // namespace

absl::Status ApplyLimitFlags() {
  for (const Limit& limit : kLimits) {
    const int64_t value = absl::GetFlag(limit.flag);
    if (value < limit.least || value > kMost) {
      return InvalidArgument("--", absl::GetFlagReflectionHandle(limit.flag).Name(), ": want ",
                             limit.least, " to ", kMost, ", got ", value);
    }
    task_limits.*limit.field = value;
  }
  return WithPrefix("--allowed_paths: ", SetAllowedPaths(absl::GetFlag(FLAGS_allowed_paths)));
}

std::vector<const absl::CommandLineFlag*> LimitFlags() {
  std::vector<const absl::CommandLineFlag*> flags;
  for (const Limit& limit : kLimits) flags.push_back(&absl::GetFlagReflectionHandle(limit.flag));
  flags.push_back(&absl::GetFlagReflectionHandle(FLAGS_allowed_paths));
  return flags;
}

}  // namespace tensord
