#ifndef TENSORD_RUNTIME_COLLECTIVE_GROUP_LEADER_H_
#define TENSORD_RUNTIME_COLLECTIVE_GROUP_LEADER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "tensord/lib/framework/cancellation.h"
#include "tensord/platform/mutex.h"
#include "tensord/protobuf/worker.pb.h"

namespace tensord {

// Where the members of collectives find each other. Owned by a shared_ptr. Thread-safe.
//
// Both calls wait for the rest of the group, or until they are cancelled. Ranks follow the order of
// the devices' names.
class GroupLeader : public std::enable_shared_from_this<GroupLeader> {
 public:
  // Beyond `max_groups`, idle groups are forgotten; their members then form them again.
  explicit GroupLeader(size_t max_groups = 10'000) : max_groups_(max_groups) {}

  // The first `group_size` devices to use a key are its group. A disagreement about the size, or a
  // stock member, fails every call for that key from then on.
  void CompleteGroup(const Cancellation& cancellation,
                     const tensorflow::CompleteGroupRequest& request,
                     DoneWith<tensorflow::CompleteGroupResponse> done);

  // Forms one execution of an instance, and tells all its members if they disagree about it.
  // Members from one session meet only within a step, and never across two attempts at it. Those
  // from different sessions, whose steps are unrelated, meet in their order of arrival.
  void CompleteInstance(const Cancellation& cancellation,
                        tensorflow::CompleteInstanceRequest request,
                        DoneWith<tensorflow::CompleteInstanceResponse> done);

 private:
  struct GroupWaiter {
    DoneWith<tensorflow::CompleteGroupResponse> done;
    std::shared_ptr<Cancellation::Subscription> on_cancel;
  };
  struct Seat {
    uint64_t id;
    tensorflow::CompleteInstanceRequest request;
    DoneWith<tensorflow::CompleteInstanceResponse> done;
    std::shared_ptr<Cancellation::Subscription> on_cancel;
  };
  // An execution that still lacks members, by device.
  using Round = std::map<std::string, Seat>;
  // The instance key, and the loop frame and iteration.
  using RoundKey = std::tuple<int32_t, uint64_t, int64_t>;

  struct Group {
    int32_t size = 0;
    std::map<std::string, tensorflow::DeviceAttributes> members;
    absl::Status failure;
    std::map<uint64_t, GroupWaiter> waiters;
    std::multimap<RoundKey, Round> rounds;  // Equal keys are oldest first.
  };
  // Answers that are given after the lock is released.
  using Replies = std::vector<absl::AnyInvocable<void()>>;

  static void Fail(Group& group, const absl::Status& why, Replies& replies);
  static void AnswerIfComplete(int32_t key, Group& group, Replies& replies);
  static void TakeSeat(Group& group, const RoundKey& key, Seat seat, Replies& replies);
  static void Reseat(Group& group, const RoundKey& key, Replies& replies);
  static absl::StatusOr<tensorflow::CompleteInstanceResponse> Agree(const Round& round);

  absl::StatusOr<Group*> Join(int32_t key, int32_t size, const tensorflow::DeviceAttributes& device,
                              bool is_tensord, Replies& replies) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void ForgetIdleGroups() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void WithdrawWaiter(int32_t group_key, uint64_t id, const absl::Status& why);
  void WithdrawSeat(int32_t group_key, const RoundKey& key, const std::string& device, uint64_t id,
                    const absl::Status& why);

  const size_t max_groups_;
  Mutex mu_;
  uint64_t next_id_ ABSL_GUARDED_BY(mu_) = 0;
  std::map<int32_t, Group> groups_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_COLLECTIVE_GROUP_LEADER_H_
