#ifndef TENSORD_RUNTIME_COLLECTIVE_RESOLVER_H_
#define TENSORD_RUNTIME_COLLECTIVE_RESOLVER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "absl/time/time.h"
#include "tensord/lib/framework/device.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/timer.h"
#include "tensord/runtime/core/worker_cache.h"

namespace tensord {

// The task that leads a cluster's collectives: the first by name that announces itself as tensord.
// So that all tasks agree, it waits for any earlier task that is not up, until cancelled.
void ElectGroupLeader(std::shared_ptr<WorkerCache> workers, const Cancellation& cancellation,
                      DoneWith<std::string> done);

// A member's side of the talk with the group leader, for one session. It remembers the leader and
// the groups, so an execution costs one call. Owned by a shared_ptr. Thread-safe.
class Resolver : public std::enable_shared_from_this<Resolver> {
 public:
  // A wait is looked into once in each `patience`.
  Resolver(std::shared_ptr<WorkerCache> workers, Timer& timer, absl::Duration patience)
      : workers_(std::move(workers)), timer_(timer), patience_(patience) {}

  // With an empty name, or none, a leader is elected.
  void NameLeader(const std::string& name);

  // Waits for the other members of this execution. A member that has yet to come is waited for.
  // But if a member's task is dead, or the group would need a stock task, this cancels
  // `cancellation` with an error that says so.
  void Resolve(const Device& device, tensorflow::CompleteInstanceRequest request,
               const Cancellation& cancellation,
               DoneWith<tensorflow::CompleteInstanceResponse> done);

 private:
  using Leader = std::shared_ptr<WorkerInterface>;
  using Tasks = std::shared_ptr<const std::set<std::string>>;
  // The group's key and size, and the member's device.
  using Membership = std::tuple<int32_t, int32_t, std::string>;
  struct Call;

  void FindLeader(const Cancellation& cancellation, DoneWith<Leader> done);
  void JoinGroup(std::unique_ptr<Call> call);
  void JoinInstance(std::unique_ptr<Call> call, Tasks tasks);
  Tasks Remember(Membership membership, const tensorflow::CompleteGroupResponse& group);

  const std::shared_ptr<WorkerCache> workers_;
  Timer& timer_;
  const absl::Duration patience_;

  Mutex mu_;
  std::string named_leader_ ABSL_GUARDED_BY(mu_);
  Leader leader_ ABSL_GUARDED_BY(mu_);
  std::map<Membership, Tasks> groups_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_COLLECTIVE_RESOLVER_H_
