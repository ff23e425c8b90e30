#include "tensord/runtime/collective/group_leader.h"

#include <iterator>
#include <set>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "tensord/lib/framework/collectives.h"
#include "tensord/lib/framework/rendezvous.h"
#include "tensord/lib/framework/tensor_coding.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

// `answer` is a response or an error.
template <typename Callback, typename Answer>
absl::AnyInvocable<void()> Reply(Callback done, Answer answer) {
  return
      [done = std::move(done), answer = std::move(answer)]() mutable { done(std::move(answer)); };
}

absl::Status CheckSameInstance(const tf::CompleteInstanceRequest& a,
                               const tf::CompleteInstanceRequest& b) {
  const auto contrast = [&](const auto& in_a, const auto& in_b) {
    return absl::StrCat(" in collective instance ", a.instance_key(), ": ", a.name(), " on ",
                        a.device(), " has ", in_a, ", but ", b.name(), " on ", b.device(), " has ",
                        in_b);
  };
  if (a.type() != b.type())
    return Internal("Collective type mismatch", contrast(a.type(), b.type()));
  if (a.data_type() != b.data_type()) {
    return Internal("Data type mismatch",
                    contrast(FromProto(a.data_type()), FromProto(b.data_type())));
  }
  ASSIGN_OR_RETURN(const Shape a_shape, DecodeShape(a.shape()));
  ASSIGN_OR_RETURN(const Shape b_shape, DecodeShape(b.shape()));
  if (a_shape != b_shape) return InvalidArgument("Shape mismatch", contrast(a_shape, b_shape));
  if (a.tensord_reduction() != b.tensord_reduction()) {
    return InvalidArgument("Reduction mismatch",
                           contrast(a.tensord_reduction(), b.tensord_reduction()));
  }
  return absl::OkStatus();
}

bool AreOfOneRun(const tf::CompleteInstanceRequest& a, const tf::CompleteInstanceRequest& b) {
  return a.tensord_session() == b.tensord_session() &&
         a.tensord_attempt().id() == b.tensord_attempt().id();
}

bool MayMeet(const tf::CompleteInstanceRequest& a, const tf::CompleteInstanceRequest& b) {
  if (a.tensord_session() != b.tensord_session()) return true;
  return a.step_id() == b.step_id() &&
         (AreOfOneRun(a, b) || a.tensord_attempt().graph() != b.tensord_attempt().graph());
}

}  // namespace

void GroupLeader::CompleteGroup(const Cancellation& cancellation,
                                const tf::CompleteGroupRequest& request,
                                DoneWith<tf::CompleteGroupResponse> done) {
  const int32_t key = request.group_key();
  const auto on_cancel = std::make_shared<Cancellation::Subscription>();
  uint64_t id = 0;
  Replies replies;
  {
    MutexLock lock(mu_);
    id = next_id_++;
    const absl::StatusOr<Group*> group = Join(
        key, request.group_size(), request.device_attributes(), request.tensord_member(), replies);
    if (group.ok()) {
      (*group)->waiters[id] = {std::move(done), on_cancel};
      AnswerIfComplete(key, **group, replies);
    } else {
      replies.push_back(Reply(std::move(done), group.status()));
    }
  }
  *on_cancel = cancellation.OnCancel([weak = weak_from_this(), key, id](const absl::Status& why) {
    if (const auto leader = weak.lock()) leader->WithdrawWaiter(key, id, why);
  });
  for (auto& reply : replies) reply();
}

void GroupLeader::CompleteInstance(const Cancellation& cancellation,
                                   tf::CompleteInstanceRequest request,
                                   DoneWith<tf::CompleteInstanceResponse> done) {
  if (cancellation.cancelled()) return done(cancellation.status());
  const int32_t group_key = request.group_key();
  const RoundKey key(request.instance_key(), request.tensord_frame(), request.tensord_iteration());
  tf::DeviceAttributes device;
  device.set_name(request.device());
  const auto on_cancel = std::make_shared<Cancellation::Subscription>();
  uint64_t id = 0;
  Replies replies;
  {
    MutexLock lock(mu_);
    id = next_id_++;
    // A member may remember a group that this leader has forgotten.
    const absl::StatusOr<Group*> group =
        Join(group_key, request.group_size(), device, request.tensord_mailbox_id() != 0, replies);
    if (group.ok()) {
      AnswerIfComplete(group_key, **group, replies);
      TakeSeat(**group, key, {id, std::move(request), std::move(done), on_cancel}, replies);
    } else {
      replies.push_back(Reply(std::move(done), group.status()));
    }
  }
  *on_cancel = cancellation.OnCancel(
      [weak = weak_from_this(), group_key, key, name = device.name(), id](const absl::Status& why) {
        if (const auto leader = weak.lock()) leader->WithdrawSeat(group_key, key, name, id, why);
      });
  for (auto& reply : replies) reply();
}

absl::StatusOr<GroupLeader::Group*> GroupLeader::Join(int32_t key, int32_t size,
                                                      const tf::DeviceAttributes& device,
                                                      bool is_tensord, Replies& replies) {
  if (size <= 0) return InvalidArgument("group_size must be positive integer but got ", size);
  if (groups_.size() >= max_groups_ && groups_.count(key) == 0) ForgetIdleGroups();
  Group& group = groups_[key];
  RETURN_IF_ERROR(group.failure);
  if (group.size == 0) group.size = size;
  const bool is_member = group.members.count(device.name()) > 0;
  if (!is_member && group.members.size() == group.size) {
    return Internal("Device ", device.name(), " is joining the collective group ", key,
                    ", which already has all its ", group.size, " members");
  }
  if (!is_tensord) {
    Fail(group,
         Unimplemented("The collective group ", key, " is led by a tensord task, but ",
                       device.name(),
                       " is in a stock TensorFlow task. The two cannot be in one group."),
         replies);
  } else if (size != group.size) {
    Fail(group,
         Internal("Device ", device.name(), " gives the collective group ", key, " the group_size ",
                  size, ", but that group has size ", group.size),
         replies);
  }
  RETURN_IF_ERROR(group.failure);
  group.members.try_emplace(device.name(), device);
  return &group;
}

void GroupLeader::ForgetIdleGroups() {
  for (auto group = groups_.begin(); group != groups_.end();) {
    const bool idle = group->second.waiters.empty() && group->second.rounds.empty();
    group = idle ? groups_.erase(group) : std::next(group);
  }
}

void GroupLeader::Fail(Group& group, const absl::Status& why, Replies& replies) {
  group.failure = why;
  for (auto& [id, waiter] : group.waiters) replies.push_back(Reply(std::move(waiter.done), why));
  for (auto& [key, round] : group.rounds) {
    for (auto& [device, seat] : round) replies.push_back(Reply(std::move(seat.done), why));
  }
  group.waiters.clear();
  group.rounds.clear();
}

void GroupLeader::AnswerIfComplete(int32_t key, Group& group, Replies& replies) {
  if (group.waiters.empty() || group.members.size() < group.size) return;
  tf::CompleteGroupResponse response;
  response.set_group_key(key);
  response.set_group_size(group.size);
  response.set_device_type("CPU");
  std::set<std::string_view> tasks;
  for (const auto& [name, attributes] : group.members) {
    *response.add_device_attributes() = attributes;
    tasks.insert(TaskOfDevice(name));
  }
  response.set_num_tasks(static_cast<int32_t>(tasks.size()));
  for (auto& [id, waiter] : group.waiters)
    replies.push_back(Reply(std::move(waiter.done), response));
  group.waiters.clear();
}

void GroupLeader::TakeSeat(Group& group, const RoundKey& key, Seat seat, Replies& replies) {
  const std::string device = seat.request.device();
  const auto is_relative = [&](const Round::value_type& other) {
    return other.second.request.tensord_session() == seat.request.tensord_session();
  };
  const auto is_rival = [&](const Round::value_type& other) {
    return !MayMeet(other.second.request, seat.request);
  };
  // A round with a member from the same step is better than the oldest one of strangers.
  auto chosen = group.rounds.end();
  for (auto [round, end] = group.rounds.equal_range(key); round != end; ++round) {
    if (round->second.count(device) > 0 || absl::c_any_of(round->second, is_rival)) continue;
    if (absl::c_any_of(round->second, is_relative)) {
      chosen = round;
      break;
    }
    if (chosen == group.rounds.end()) chosen = round;
  }
  if (chosen == group.rounds.end()) chosen = group.rounds.emplace(key, Round());
  Round& round = chosen->second;
  round.emplace(device, std::move(seat));
  if (round.size() < group.size) return;

  const absl::StatusOr<tf::CompleteInstanceResponse> response = Agree(round);
  for (auto& [name, member] : round) replies.push_back(Reply(std::move(member.done), response));
  group.rounds.erase(chosen);
}

// Members that a withdrawn seat kept apart would otherwise wait for each other in two rounds.
void GroupLeader::Reseat(Group& group, const RoundKey& key, Replies& replies) {
  const auto [begin, end] = group.rounds.equal_range(key);
  if (begin == end || std::next(begin) == end) return;
  std::map<uint64_t, Seat> by_arrival;
  for (auto round = begin; round != end; ++round) {
    for (auto& [device, seat] : round->second) {
      const uint64_t id = seat.id;
      by_arrival.emplace(id, std::move(seat));
    }
  }
  group.rounds.erase(begin, end);
  for (auto& [id, seat] : by_arrival) TakeSeat(group, key, std::move(seat), replies);
}

absl::StatusOr<tf::CompleteInstanceResponse> GroupLeader::Agree(const Round& round) {
  const tf::CompleteInstanceRequest& first = round.begin()->second.request;
  tf::CompleteInstanceResponse response;
  response.set_instance_key(first.instance_key());
  response.set_tensord_in_one_step(true);
  int sources = 0;
  for (const auto& [device, seat] : round) {
    RETURN_IF_ERROR(CheckSameInstance(first, seat.request));
    if (seat.request.is_source()) {
      response.set_source_rank(response.tensord_devices_size());
      ++sources;
    }
    if (!AreOfOneRun(seat.request, first)) response.set_tensord_in_one_step(false);
    response.add_tensord_devices(device);
    response.add_tensord_mailbox_ids(seat.request.tensord_mailbox_id());
  }
  if (first.type() == static_cast<int>(Collective::Kind::kBroadcast) && sources != 1) {
    return Internal("The broadcast of collective instance ", first.instance_key(),
                    " needs one source, but has ", sources);
  }
  return response;
}

void GroupLeader::WithdrawWaiter(int32_t group_key, uint64_t id, const absl::Status& why) {
  decltype(Group::waiters)::node_type waiter;
  {
    MutexLock lock(mu_);
    const auto group = groups_.find(group_key);
    if (group != groups_.end()) waiter = group->second.waiters.extract(id);
  }
  if (waiter) waiter.mapped().done(why);
}

void GroupLeader::WithdrawSeat(int32_t group_key, const RoundKey& key, const std::string& device,
                               uint64_t id, const absl::Status& why) {
  Round::node_type withdrawn;
  Replies replies;
  {
    MutexLock lock(mu_);
    const auto group = groups_.find(group_key);
    if (group == groups_.end()) return;
    for (auto [round, end] = group->second.rounds.equal_range(key); round != end; ++round) {
      const auto seat = round->second.find(device);
      if (seat == round->second.end() || seat->second.id != id) continue;
      withdrawn = round->second.extract(seat);
      if (round->second.empty()) {
        group->second.rounds.erase(round);
      } else {
        Reseat(group->second, key, replies);
      }
      break;
    }
  }
  if (withdrawn) withdrawn.mapped().done(why);
  for (auto& reply : replies) reply();
}

}  // namespace tensord
