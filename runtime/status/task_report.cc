#include "tensord/runtime/status/task_report.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "re2/re2.h"
#include "tensord/lib/executor/run_probe.h"
#include "tensord/lib/framework/variable_list.h"
#include "tensord/lib/kernels/growing/growing_table.h"
#include "tensord/platform/memory.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/runtime/core/step_tracker.h"
#include "tensord/runtime/master.h"
#include "tensord/runtime/status/metrics.h"
#include "tensord/runtime/status/status_page.h"
#include "tensord/runtime/status/trace_download.h"
#include "tensord/runtime/worker.h"

namespace tensord {
namespace {

constexpr size_t kLargestVariables = 10;
constexpr size_t kLargestTables = 1000;  // Each adds series to the metrics.

std::vector<PeerSnapshot> CollectPeers(const ObservedTask& task) {
  std::map<std::string, PeerSnapshot> by_address;
  const WorkerCache& cluster = *task.worker.workers();
  for (const auto& [name, address] : cluster.addresses()) {
    if (name == cluster.local_task()) continue;
    by_address[address].task = name;
    by_address[address].health.address = address;
  }
  for (const PeerHealth& health : task.peers()) by_address[health.address].health = health;
  std::vector<PeerSnapshot> peers;
  peers.reserve(by_address.size());
  for (auto& [address, peer] : by_address) peers.push_back(std::move(peer));
  std::sort(peers.begin(), peers.end(), [](const PeerSnapshot& a, const PeerSnapshot& b) {
    return a.is_failing() != b.is_failing() ? a.is_failing() : a.task < b.task;
  });
  return peers;
}

// A step may show in three places: on the master, on the worker, and as runs of the executor.
std::vector<StepSnapshot> CollectSteps(const ObservedTask& task) {
  std::vector<StepSnapshot> steps = task.master_steps.Running();
  std::map<StepId, size_t> places;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (const auto id = steps[i].id) places.emplace(*id, i);
  }
  const auto step_for = [&](StepId id, absl::Duration age) -> StepSnapshot& {
    const auto [place, is_new] = places.emplace(id, steps.size());
    if (is_new) steps.emplace_back().id = id;
    StepSnapshot& step = steps[place->second];
    step.age = std::max(step.age, age);
    return step;
  };
  for (const StepSnapshot& part : task.worker_steps.Running()) {
    step_for(part.id.value_or(0), part.age).session = part.session;
  }
  for (const RunSnapshot& run : RunProbe::Inspect(task.pool)) {
    StepSnapshot& step = step_for(run.step, run.age);
    step.is_computing |= run.num_busy_nodes == 0;
    step.num_busy_nodes += run.num_busy_nodes;
    step.busy_nodes.insert(step.busy_nodes.end(), run.busy_nodes.begin(), run.busy_nodes.end());
    // The nodes say more than that this task has not answered.
    auto& tasks = step.awaited_tasks;
    tasks.erase(std::remove(tasks.begin(), tasks.end(), task.worker.workers()->local_task()),
                tasks.end());
  }
  for (StepSnapshot& step : steps) {
    std::stable_sort(step.busy_nodes.begin(), step.busy_nodes.end(),
                     [](const BusyNode& a, const BusyNode& b) { return a.state < b.state; });
  }
  std::sort(steps.begin(), steps.end(), [](const auto& a, const auto& b) { return a.age > b.age; });
  return steps;
}

std::vector<SessionSnapshot> CollectSessions(const ObservedTask& task) {
  std::map<std::string, SessionSnapshot> by_handle;
  for (SessionSnapshot& own : task.master.Sessions()) by_handle[own.handle] = own;
  task.worker.sessions().ForEach([&](const WorkerSession& session, const std::string& master) {
    by_handle.try_emplace(session.handle(), SessionSnapshot{session.handle(), master, {}, {}});
  });
  std::vector<SessionSnapshot> sessions;
  sessions.reserve(by_handle.size());
  for (auto& [handle, session] : by_handle) sessions.push_back(std::move(session));
  return sessions;
}

// Drops the number that makes an anonymous variable's name unique, as in "_12_user_table".
std::string NameInProgram(std::string_view name) {
  static const LazyRE2 kNumber = {R"(_\d+_)"};
  RE2::Consume(&name, *kNumber);
  return std::string(name);
}

using Managers = std::set<std::shared_ptr<ResourceMgr>>;

Managers CollectManagers(Worker& worker) {
  Managers managers;  // An isolated session has its own.
  const auto add = [&](const std::vector<Device>& devices) {
    for (const Device& device : devices) managers.insert(device.resources);
  };
  add(worker.devices());
  worker.sessions().ForEach(
      [&](const WorkerSession& session, const std::string& /*master*/) { add(session.devices()); });
  return managers;
}

// Tables of one name are added up, since a metric has one sample for each set of labels.
std::vector<TableSummary> CollectGrowingTables(const Managers& managers) {
  std::map<std::string, TableSummary> by_name;
  for (const std::shared_ptr<ResourceMgr>& resources : managers) {
    for (const ResourceMgr::Entry& entry : resources->List()) {
      const auto* const table = dynamic_cast<const GrowingTable*>(entry.resource.get());
      if (table == nullptr) continue;
      const GrowingTable::Statistics shard = table->statistics();
      TableSummary& sum = by_name[table->name()];
      sum.name = table->name();
      sum.rows += shard.rows;
      sum.waiting_keys += shard.waiting;
      sum.bytes += shard.bytes;
      sum.admissions += shard.admissions;
      sum.evictions += shard.evictions;
    }
  }
  std::vector<TableSummary> tables;
  tables.reserve(by_name.size());
  for (auto& [name, table] : by_name) tables.push_back(std::move(table));
  std::stable_sort(tables.begin(), tables.end(),
                   [](const auto& a, const auto& b) { return a.bytes > b.bytes; });
  tables.resize(std::min(tables.size(), kLargestTables));
  return tables;
}

void CollectVariables(const Managers& managers, TaskSnapshot& snapshot) {
  std::vector<VariableSnapshot>& largest = snapshot.largest_variables;
  for (const std::shared_ptr<ResourceMgr>& resources : managers) {
    for (const std::shared_ptr<Variable>& variable : ListVariables(*resources)) {
      const absl::StatusOr<Shape> shape = variable->shape();
      if (!shape.ok()) continue;
      const size_t bytes = variable->num_bytes();
      ++snapshot.num_variables;
      snapshot.variable_bytes += bytes;
      if (largest.size() == kLargestVariables && bytes <= largest.back().bytes) continue;
      const auto is_smaller = [&](const VariableSnapshot& other) { return other.bytes < bytes; };
      largest.insert(std::find_if(largest.begin(), largest.end(), is_smaller),
                     {NameInProgram(variable->name()), absl::StrCat(variable->dtype()),
                      absl::StrCat(*shape), bytes});
      largest.resize(std::min(largest.size(), kLargestVariables));
    }
  }
}

size_t ResidentBytes() {
  size_t mapped_pages = 0;
  size_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

TaskSnapshot Collect(const ObservedTask& task, absl::Time started) {
  TaskSnapshot snapshot;
  snapshot.task = task.worker.workers()->local_task();
  snapshot.started = started;
  snapshot.cpu_time = absl::Seconds(std::clock()) / CLOCKS_PER_SEC;
  snapshot.peers = CollectPeers(task);
  snapshot.taken = absl::Now();
  snapshot.sessions = CollectSessions(task);
  snapshot.steps = CollectSteps(task);
  snapshot.master = task.master_steps.Times();
  snapshot.worker = task.worker_steps.Times();
  CollectVariables(CollectManagers(task.worker), snapshot);
  if (task.kept_state) snapshot.kept_state = task.kept_state();
  snapshot.memory = {ResidentBytes(), MemoryLimitBytes(), IdleBlockBytes(), UsedMemoryBytes()};
  return snapshot;
}

}  // namespace

HttpSite::Pages StatusPages(const ObservedTask& task) {
  const auto collect = [task, started = absl::Now()] { return Collect(task, started); };
  const auto tables = [&worker = task.worker] {
    return CollectGrowingTables(CollectManagers(worker));
  };
  return {
      {"/", HttpSite::Page{"text/html; charset=utf-8",
                           [collect, tables] { return RenderStatusPage(collect(), tables()); }}},
      {"/metrics",
       HttpSite::Page{"text/plain; version=0.0.4; charset=utf-8",
                      [collect, tables] { return RenderMetrics(collect(), tables()); }}},
      {"/trace", TraceDownload(task.worker.workers()->local_task(), task.pool, task.master_steps)},
  };
}

}  // namespace tensord
