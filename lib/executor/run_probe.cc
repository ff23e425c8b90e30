#include "tensord/lib/executor/run_probe.h"

#include <algorithm>
#include <ctime>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "tensord/lib/executor/node_description.h"
#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

using State = BusyNode::State;

// Runs are reused, so a step seldom comes here.
struct ProbeList {
  Mutex mu;
  std::list<const RunProbe*> probes ABSL_GUARDED_BY(mu);
};

ProbeList& AllProbes() {
  static auto* const list = new ProbeList();
  return *list;
}

// Far cheaper than the exact clock, and every function call reads it.
int64_t CoarseNanos() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * int64_t{1'000'000'000} + now.tv_nsec;
}

}  // namespace

RunProbe::RunProbe(const Plan& plan, std::string_view function, FinishedNodeQueue& finished_queue,
                   const std::deque<AsyncNode>& nodes, const std::vector<AsyncNode*>& spare_nodes)
    : plan_(plan),
      function_(function),
      finished_queue_(finished_queue),
      async_nodes_(nodes),
      spare_nodes_(spare_nodes) {
  ProbeList& all = AllProbes();
  MutexLock lock(all.mu);
  place_ = all.probes.insert(all.probes.end(), this);
}

RunProbe::~RunProbe() {
  ProbeList& all = AllProbes();
  MutexLock lock(all.mu);
  all.probes.erase(place_);
}

void RunProbe::Begin(const StepContext& step) {
  step_.store(step.id, std::memory_order_relaxed);
  begun_nanos_.store(CoarseNanos(), std::memory_order_relaxed);
  pool_.store(step.pool, std::memory_order_release);
}

std::vector<RunSnapshot> RunProbe::Inspect(const ThreadPool& pool) {
  ProbeList& all = AllProbes();
  MutexLock lock(all.mu);  // Keeps each probe's run, and so its plan, alive.
  std::vector<std::pair<int64_t, const RunProbe*>> by_age;
  for (const RunProbe* probe : all.probes) {
    if (probe->pool_.load(std::memory_order_acquire) != &pool) continue;
    by_age.emplace_back(probe->begun_nanos_.load(std::memory_order_relaxed), probe);
  }
  std::sort(by_age.begin(), by_age.end());
  std::vector<RunSnapshot> runs;
  runs.reserve(by_age.size());
  for (const auto& [begun, probe] : by_age) {
    runs.push_back(probe->Snapshot(runs.size() < kMaxDescribedRuns ? kMaxNodesPerRun : 0));
  }
  return runs;
}

RunSnapshot RunProbe::Snapshot(size_t max_nodes) const {
  RunSnapshot run;
  run.function = function_;
  std::vector<std::tuple<State, const Plan::Node*, int64_t>> busy;
  finished_queue_.WhileLocked([&](bool is_idle) {
    run.step = step_.load(std::memory_order_relaxed);
    const int64_t begun = begun_nanos_.load(std::memory_order_relaxed);
    run.age = absl::Nanoseconds(CoarseNanos() - begun);
    if (!is_idle) return;
    const absl::flat_hash_set<const AsyncNode*> spare(spare_nodes_.begin(), spare_nodes_.end());
    for (const AsyncNode& async : async_nodes_) {
      if (spare.contains(&async)) continue;
      busy.emplace_back(State(), &async.ready().node(), async.ready_nanos());
    }
  });
  run.num_busy_nodes = busy.size();
  for (auto& [state, node, since] : busy) state = StateWhileBusy(plan_, *node);
  std::sort(busy.begin(), busy.end());
  busy.resize(std::min(busy.size(), max_nodes));
  for (const auto& [state, node, since] : busy) {
    run.busy_nodes.push_back({DescribeNode(plan_, *node), since});
  }
  return run;
}

}  // namespace tensord
