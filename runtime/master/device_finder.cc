#include "tensord/runtime/master/device_finder.h"

#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "tensord/platform/completion.h"
#include "tensord/runtime/core/devices.h"
#include "tensord/runtime/core/step_tracker.h"
#include "tensord/runtime/net/async_wait.h"

namespace tensord {
namespace {

constexpr absl::Duration kLogPeriod = absl::Seconds(10);
constexpr absl::Duration kPauseAfterWrongTask = absl::Milliseconds(250);
constexpr absl::Duration kDiagnosisTimeout = absl::Seconds(2);

// A call that does not wait for the task tells why it cannot be reached.
void LogLateTask(const std::string& name, const std::string& address, WorkerInterface& worker) {
  CallOptions options;
  options.timeout = kDiagnosisTimeout;
  worker.GetStatus(options, {}, [name, address](const auto& response) {
    if (response.ok()) return;
    LOG(INFO) << "Still waiting for " << absl::CEscape(name) << " at " << absl::CEscape(address)
              << " to report its devices: "
              << (absl::IsDeadlineExceeded(response.status())
                      ? "it does not answer, so it is frozen, busy or cut off"
                      : absl::CEscape(response.status().message()));
  });
}

bool IsFromAnotherTask(const tensorflow::GetStatusResponse& response, const std::string& task) {
  for (const tensorflow::DeviceAttributes& device : response.device_attributes()) {
    if (TaskOfDevice(device.name()) == task) continue;
    LOG_EVERY_N_SEC(WARNING, 10) << "Still waiting for " << absl::CEscape(task)
                                 << ": the task at its address "
                                 << "was started as " << absl::CEscape(TaskOfDevice(device.name()));
    return true;
  }
  return false;
}

// Until a name has followed a restart, its address may lead to another task, whose answers are
// passed over unless it is to be renamed. The references must last until `done` is called.
void AskTask(const ClusterTask& task, bool rename, const CallOptions& options, Timer& timer,
             DoneWith<tensorflow::GetStatusResponse> done) {
  if (options.cancellation.cancelled()) return done(options.cancellation.status());
  task.worker->GetStatus(
      options, {},
      [&task, rename, &options, &timer, done = std::move(done)](auto response) mutable {
        if (!response.ok() || rename || !IsFromAnotherTask(*response, task.name))
          return done(std::move(response));
        WaitForAny(timer, {options.cancellation}, kPauseAfterWrongTask,
                   [&task, rename, &options, &timer, done = std::move(done)]() mutable {
                     AskTask(task, rename, options, timer, std::move(done));
                   });
      });
}

void TakeDevices(const DeviceSearch& search, tensorflow::GetStatusResponse response,
                 ClusterTask& task) {
  task.is_tensord = response.tensord_link_version() != 0;
  const bool is_local = task.name == search.workers->local_task();
  for (tensorflow::DeviceAttributes& device : *response.mutable_device_attributes()) {
    if (search.rename) device.set_name(RenamedDevice(device.name(), task.name));
    if (is_local || search.filters.Allow(device.name())) task.devices.push_back(std::move(device));
  }
}

}  // namespace

absl::StatusOr<DeviceFilters> DeviceFilters::Parse(
    const google::protobuf::RepeatedPtrField<std::string>& filters) {
  DeviceFilters parsed;
  for (const std::string& filter : filters) {
    absl::StatusOr<DeviceName> name = DeviceName::Parse(filter);
    if (!name.ok()) {
      return InvalidArgument("The device filter '", absl::CEscape(filter),
                             "' is not a device name such as /job:ps or /job:worker/task:0");
    }
    parsed.filters_.push_back(*std::move(name));
  }
  return parsed;
}

bool DeviceFilters::Allow(const std::string& name) const {
  if (filters_.empty()) return true;
  const absl::StatusOr<DeviceName> parsed = DeviceName::Parse(name);
  return parsed.ok() && absl::c_any_of(filters_, [&](const DeviceName& filter) {
           return filter.IsCompatibleWith(*parsed);
         });
}

std::vector<std::string> DeviceFilters::TasksOf(const WorkerCache& workers) const {
  std::vector<std::string> tasks = {workers.local_task()};
  for (const auto& [task, address] : workers.addresses()) {
    if (task != workers.local_task() && Allow(task)) tasks.push_back(task);
  }
  return tasks;
}

void FindDevices(const DeviceSearch& search, Timer& timer,
                 DoneWith<std::vector<ClusterTask>> done) {
  struct State {
    DeviceSearch search;
    std::vector<ClusterTask> tasks;
    CallOptions options;  // One failure ends the wait for the others.
    Cancellation::Subscription propagation;
    std::optional<StepTracker::Entry> tracked;
  };
  auto state = std::make_shared<State>();
  state->search = search;
  state->options.wait_for_task = true;
  state->propagation = search.cancellation.Propagate(state->options.cancellation);
  for (std::string& name : search.filters.TasksOf(*search.workers)) {
    auto worker = search.workers->Find(name);
    if (!worker.ok()) return done(worker.status());
    state->tasks.push_back({std::move(name), *std::move(worker), false, {}});
  }

  if (search.tracker != nullptr) {
    state->tracked.emplace(*search.tracker, state->tasks.size(),
                           [&tasks = state->tasks](StepSnapshot& wait) {
                             for (const auto& task : tasks) wait.awaited_tasks.push_back(task.name);
                           });
  }

  const auto ask = [&](size_t index, Done answered) {
    ClusterTask& task = state->tasks[index];
    Timer::Alarm reminder =
        timer.Every(kLogPeriod, [name = task.name, worker = task.worker, workers = search.workers] {
          LogLateTask(name, workers->addresses().at(name), *worker);
        });
    AskTask(task, search.rename, state->options, timer,
            [state, index, &task, reminder = std::move(reminder), answered = std::move(answered)](
                absl::StatusOr<tensorflow::GetStatusResponse> response) mutable {
              reminder = {};
              if (state->tracked) state->tracked->has_answered(index) = true;
              const absl::Status status = task.Attribute(response.status());
              if (status.ok()) TakeDevices(state->search, *std::move(response), task);
              if (!status.ok()) state->options.cancellation.Cancel(status);
              answered(status);
            });
  };
  ForEachAsync(state->tasks.size(), ask,
               [state, done = std::move(done)](const absl::Status& status) mutable {
                 state->tracked.reset();
                 if (!status.ok()) return done(state->options.cancellation.status());
                 done(std::move(state->tasks));
               });
}

}  // namespace tensord
