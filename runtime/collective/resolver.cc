#include "tensord/runtime/collective/resolver.h"

#include <iterator>
#include <utility>

#include "absl/log/log.h"
#include "absl/numeric/bits.h"
#include "tensord/lib/framework/rendezvous.h"
#include "tensord/lib/graph/ir/device_name.h"
#include "tensord/runtime/collective/wait_checks.h"
#include "tensord/runtime/core/devices.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

constexpr size_t kMaxRememberedGroups = 4096;

// Waits for the task if it is not up.
void IsTensord(WorkerCache& workers, const std::string& task, const Cancellation& cancellation,
               DoneWith<bool> done) {
  const auto worker = workers.Find(task);
  if (!worker.ok()) return done(worker.status());
  CallOptions options(cancellation);
  options.wait_for_task = true;
  (*worker)->GetStatus(
      options, {},
      [done = std::move(done)](const absl::StatusOr<tf::GetStatusResponse>& status) mutable {
        if (!status.ok()) return done(status.status());
        done(status->tensord_link_version() != 0);
      });
}

// The local task is in the cluster, so the search ends there at the latest.
void ElectFrom(std::shared_ptr<WorkerCache> workers, TaskAddresses::const_iterator candidate,
               const Cancellation& cancellation, DoneWith<std::string> done) {
  if (candidate == workers->addresses().end()) return done(workers->local_task());
  WorkerCache& cache = *workers;
  IsTensord(cache, candidate->first, cancellation,
            [workers = std::move(workers), candidate, cancellation,
             done = std::move(done)](const absl::StatusOr<bool>& is_tensord) mutable {
              if (!is_tensord.ok()) return done(is_tensord.status());
              if (*is_tensord) return done(candidate->first);
              ElectFrom(workers, std::next(candidate), cancellation, std::move(done));
            });
}

}  // namespace

void ElectGroupLeader(std::shared_ptr<WorkerCache> workers, const Cancellation& cancellation,
                      DoneWith<std::string> done) {
  const auto first = workers->addresses().begin();
  ElectFrom(std::move(workers), first, cancellation, std::move(done));
}

struct Resolver::Call {
  void Finish(absl::StatusOr<tf::CompleteInstanceResponse> result) {
    watchdog = {};
    done(std::move(result));
  }

  Device device;
  tf::CompleteInstanceRequest request;
  CallOptions options;
  DoneWith<tf::CompleteInstanceResponse> done;
  Leader leader;
  Timer::Alarm watchdog;
};

void Resolver::NameLeader(const std::string& name) {
  // A name that is not a task's stays as it is, for the error.
  const absl::StatusOr<DeviceName> parsed = DeviceName::Parse(name);
  const std::string task =
      parsed.ok() && parsed->job
          ? TaskName(*parsed->job, parsed->task.value_or(0), parsed->replica.value_or(0))
          : name;
  MutexLock lock(mu_);
  if (task == named_leader_) return;
  named_leader_ = task;
  leader_ = nullptr;
}

void Resolver::Resolve(const Device& device, tf::CompleteInstanceRequest request,
                       const Cancellation& cancellation,
                       DoneWith<tf::CompleteInstanceResponse> done) {
  auto call = std::make_unique<Call>(
      Call{device, std::move(request), CallOptions(cancellation), std::move(done)});
  FindLeader(cancellation, [self = shared_from_this(),
                            call = std::move(call)](absl::StatusOr<Leader> leader) mutable {
    if (!leader.ok())
      return call->Finish(WithPrefix("No collective group leader: ", leader.status()));
    call->leader = *std::move(leader);
    self->JoinGroup(std::move(call));
  });
}

void Resolver::FindLeader(const Cancellation& cancellation, DoneWith<Leader> done) {
  Leader known;
  std::string named;
  {
    MutexLock lock(mu_);
    known = leader_;
    if (!known) named = named_leader_;
  }
  if (known) return done(std::move(known));

  DoneWith<std::string> adopt = [self = shared_from_this(), done = std::move(done)](
                                    const absl::StatusOr<std::string>& task) mutable {
    const absl::StatusOr<Leader> leader = task.ok() ? self->workers_->Find(*task) : task.status();
    if (leader.ok()) {
      MutexLock lock(self->mu_);
      self->leader_ = *leader;
    }
    done(leader);
  };
  if (named.empty()) return ElectGroupLeader(workers_, cancellation, std::move(adopt));
  IsTensord(
      *workers_, named, cancellation,
      [named, adopt = std::move(adopt)](const absl::StatusOr<bool>& is_tensord) mutable {
        if (!is_tensord.ok()) return adopt(is_tensord.status());
        if (*is_tensord) return adopt(named);
        adopt(Unimplemented(named, " is a stock TensorFlow task, which cannot lead tensord tasks"));
      });
}

void Resolver::JoinGroup(std::unique_ptr<Call> call) {
  const int32_t key = call->request.group_key();
  const int32_t size = call->request.group_size();
  Membership membership(key, size, call->device.name);
  Tasks tasks;
  {
    MutexLock lock(mu_);
    if (const auto found = groups_.find(membership); found != groups_.end()) tasks = found->second;
  }
  if (tasks) return JoinInstance(std::move(call), std::move(tasks));

  const CallOptions options = call->options;
  call->watchdog =
      timer_.Every(patience_, [workers = workers_, options, key, size, rings = 0U]() mutable {
        if (!absl::has_single_bit(++rings)) return;
        LOG(INFO) << "Waiting for all " << size << " members of the collective group " << key;
        CancelIfStockIsNeeded(workers, key, size, options.cancellation);
      });
  tf::CompleteGroupRequest request;
  request.set_group_key(key);
  request.set_group_size(size);
  request.set_device_type("CPU");
  *request.mutable_device_attributes() = AttributesOf(call->device);
  request.set_tensord_member(true);
  const Leader leader = call->leader;
  leader->CompleteGroup(
      options, std::move(request),
      [self = shared_from_this(), call = std::move(call), membership = std::move(membership)](
          const absl::StatusOr<tf::CompleteGroupResponse>& group) mutable {
        if (!group.ok()) return call->Finish(group.status());
        self->JoinInstance(std::move(call), self->Remember(std::move(membership), *group));
      });
}

Resolver::Tasks Resolver::Remember(Membership membership, const tf::CompleteGroupResponse& group) {
  auto tasks = std::make_shared<std::set<std::string>>();
  for (const tf::DeviceAttributes& device : group.device_attributes()) {
    tasks->emplace(TaskOfDevice(device.name()));
  }
  MutexLock lock(mu_);
  if (groups_.size() >= kMaxRememberedGroups) groups_.clear();
  groups_[std::move(membership)] = tasks;
  return tasks;
}

void Resolver::JoinInstance(std::unique_ptr<Call> call, Tasks tasks) {
  const CallOptions options = call->options;
  call->watchdog = timer_.Every(patience_, [workers = workers_, tasks = std::move(tasks), options] {
    CancelIfOneIsDead(*workers, *tasks, options.cancellation);
  });
  const Leader leader = call->leader;
  tf::CompleteInstanceRequest request = std::move(call->request);
  leader->CompleteInstance(
      options, std::move(request),
      [call = std::move(call)](absl::StatusOr<tf::CompleteInstanceResponse> result) {
        call->Finish(std::move(result));
      });
}

}  // namespace tensord
