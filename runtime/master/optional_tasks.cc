#include "tensord/runtime/master/optional_tasks.h"

#include <optional>
#include <set>
#include <string>
#include <utility>

#include "tensord/lib/graph/ir/device_name.h"

namespace tensord {
namespace {

// A malformed name has none. Placement reports it.
std::optional<std::string> JobOf(std::string_view device) {
  return DeviceName::Parse(device).value_or(DeviceName()).job;
}

}  // namespace

TaskAddresses SplitOffOtherSide(std::string_view job, std::string_view local_task,
                                TaskAddresses& cluster) {
  const bool is_in_job = JobOf(local_task) == job;
  TaskAddresses other_side;
  for (auto next = cluster.begin(); next != cluster.end();) {
    const auto task = next++;
    if ((JobOf(task->first) == job) != is_in_job) other_side.insert(cluster.extract(task));
  }
  return other_side;
}

std::shared_ptr<WorkerCache> WithNamedTasks(std::shared_ptr<WorkerCache> workers,
                                            const tensorflow::ConfigProto& config,
                                            const tensorflow::GraphDef& graph) {
  if (workers->optional_tasks().empty()) return workers;
  std::set<std::string_view> devices(config.device_filters().begin(),
                                     config.device_filters().end());
  for (const tensorflow::NodeDef& node : graph.node()) devices.insert(node.device());
  for (const tensorflow::FunctionDef& function : graph.library().function()) {
    for (const tensorflow::NodeDef& node : function.node_def()) devices.insert(node.device());
  }
  std::set<std::optional<std::string>> jobs;
  for (const std::string_view device : devices) jobs.insert(JobOf(device));
  TaskAddresses named;
  for (const auto& task : workers->optional_tasks()) {
    if (jobs.count(JobOf(task.first)) != 0) named.insert(task);
  }
  return named.empty() ? std::move(workers) : workers->With(named);
}

}  // namespace tensord
