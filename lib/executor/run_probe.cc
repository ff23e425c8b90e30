#include "tensord/lib/executor/run_probe.h"

#include <algorithm>
#include <ctime>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "re2/re2.h"
#include "tensord/lib/graph/ir/graph.h"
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

// The node that made the handle which `node` takes first, or null if it takes none.
const Node* ResourceOf(const Graph& graph, const Node& node) {
  if (node.inputs.empty()) return nullptr;
  const EdgeType type = graph.type(node.inputs[0]);
  if (type.dtype != DataType::kResource && !type.is_ref) return nullptr;
  const Node* source = &graph[node.inputs[0].node];
  while (source->kind == OpKind::kIdentity || source->kind == OpKind::kEnter ||
         source->kind == OpKind::kSwitch) {
    source = &graph[source->inputs[0].node];
  }
  return source;
}

State StateOf(const Plan& plan, const Plan::Node& busy) {
  const Node& node = (*plan.graph)[busy.info->id];
  if (busy.kind == Plan::Kind::kRecv) {
    return node.attr("client_terminated").b() ? State::kAwaitingFeed : State::kAwaitingTensor;
  }
  if (busy.kind != Plan::Kind::kAsyncKernel) return State::kComputing;
  // A call waits for its body, whatever its arguments are.
  const bool is_call = node.kind != OpKind::kOther;
  return !is_call && ResourceOf(*plan.graph, node) != nullptr ? State::kBlockedOnResource
                                                              : State::kBlocked;
}

// Drops what a master, ours or stock, puts in front to make the name unique.
std::string_view NameInProgram(std::string_view tensor_name) {
  static const LazyRE2 prefix = {R"(_S\d+/|_F[0-9a-f]+_\d+/|edge_\d+_)"};
  RE2::Consume(&tensor_name, *prefix);
  return tensor_name;
}

BusyNode Describe(const Plan& plan, const Plan::Node& busy, State state) {
  const Node& node = (*plan.graph)[busy.info->id];
  BusyNode result{state, std::string(NameInProgram(node.name())), node.op(), {}, {}};
  if (busy.kind == Plan::Kind::kRecv) {
    const Edge& edge = plan.edges[busy.index];
    result.subject = NameInProgram(edge.tensor_name());
    result.source = TaskOfDevice(edge.send_device());
  } else if (state == State::kBlockedOnResource) {
    const Node& resource = *ResourceOf(*plan.graph, node);
    const std::string& shared_name = resource.attr("shared_name").s();
    result.subject = shared_name.empty() ? resource.name() : shared_name;
    result.source = resource.op();
  }
  return result;
}

}  // namespace

RunProbe::RunProbe(const Plan& plan, FinishedNodeQueue& finished_queue,
                   const std::deque<AsyncNode>& nodes, const std::vector<AsyncNode*>& spare_nodes)
    : plan_(plan), finished_queue_(finished_queue), async_nodes_(nodes), spare_nodes_(spare_nodes) {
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
  std::vector<std::pair<State, const Plan::Node*>> busy;
  finished_queue_.WhileLocked([&](bool is_idle) {
    run.step = step_.load(std::memory_order_relaxed);
    const int64_t begun = begun_nanos_.load(std::memory_order_relaxed);
    run.age = absl::Nanoseconds(CoarseNanos() - begun);
    if (!is_idle) return;
    const absl::flat_hash_set<const AsyncNode*> spare(spare_nodes_.begin(), spare_nodes_.end());
    for (const AsyncNode& async : async_nodes_) {
      if (!spare.contains(&async)) busy.emplace_back(State(), &async.ready().node());
    }
  });
  run.num_busy_nodes = busy.size();
  for (auto& [state, node] : busy) state = StateOf(plan_, *node);
  std::sort(busy.begin(), busy.end());
  busy.resize(std::min(busy.size(), max_nodes));
  for (const auto& [state, node] : busy) run.busy_nodes.push_back(Describe(plan_, *node, state));
  return run;
}

}  // namespace tensord
