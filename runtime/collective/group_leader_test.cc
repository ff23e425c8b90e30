#include "tensord/runtime/collective/group_leader.h"

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

namespace tf = tensorflow;
using testing::ElementsAre;
using Group = absl::StatusOr<tf::CompleteGroupResponse>;
using Instance = absl::StatusOr<tf::CompleteInstanceResponse>;

// Answers come before the call that causes them returns. Until then a result is UNKNOWN.
class GroupLeaderTest : public testing::Test {
 protected:
  const Group& Join(const std::string& device, int size, bool is_tensord = true, int key = 1) {
    tf::CompleteGroupRequest request;
    request.set_group_key(key);
    request.set_group_size(size);
    request.mutable_device_attributes()->set_name(device);
    request.set_tensord_member(is_tensord);
    Group& result = groups_.emplace_back();
    leader_->CompleteGroup({}, request, [&result](Group answer) { result = std::move(answer); });
    return result;
  }

  static tf::CompleteInstanceRequest Member(const std::string& device, uint64_t mailbox_id,
                                            const std::string& session = "", int64_t step = 0) {
    tf::CompleteInstanceRequest request;
    request.set_group_key(1);
    request.set_group_size(2);
    request.set_device(device);
    request.set_tensord_mailbox_id(mailbox_id);
    request.set_tensord_session(session);
    request.set_step_id(step);
    return request;
  }

  const Instance& Meet(tf::CompleteInstanceRequest request, const Cancellation& cancellation = {}) {
    Instance& result = instances_.emplace_back();
    leader_->CompleteInstance(cancellation, std::move(request),
                              [&result](Instance answer) { result = std::move(answer); });
    return result;
  }

  std::shared_ptr<GroupLeader> leader_ = std::make_shared<GroupLeader>(/*max_groups=*/2);
  std::deque<Group> groups_;
  std::deque<Instance> instances_;
};

TEST_F(GroupLeaderTest, AGroupIsItsFirstDevicesInTheOrderOfTheirNames) {
  const Group& first = Join("b", 2);
  EXPECT_ERROR(Join("b", 2), kUnknown, "");
  EXPECT_OK(Join("a", 2));
  ASSERT_OK(first);
  EXPECT_EQ(first->device_attributes(0).name(), "a");
  EXPECT_ERROR(Join("c", 2), kInternal, "already has all its 2 members");
  EXPECT_OK(Join("a", 2));
}

TEST_F(GroupLeaderTest, ASizeMismatchFailsEarlierAndLaterMembers) {
  const Group& early = Join("a", 3);
  EXPECT_ERROR(Join("b", 2), kInternal, "that group has size 3");
  EXPECT_ERROR(early, kInternal, "that group has size 3");
  EXPECT_ERROR(Join("c", 3), kInternal, "that group has size 3");
}

TEST_F(GroupLeaderTest, AStockMemberFailsTheGroup) {
  const Group& early = Join("a", 2);
  EXPECT_ERROR(Join("b", 2, /*is_tensord=*/false), kUnimplemented, "b is in a stock");
  EXPECT_ERROR(early, kUnimplemented, "b is in a stock");
}

TEST_F(GroupLeaderTest, AForgottenGroupFormsAgainFromOldAndNewMembers) {
  Join("a", 2);
  ASSERT_OK(Join("b", 2));
  for (const int key : {2, 3}) ASSERT_OK(Join("a", 1, true, key));
  const Group& again = Join("b", 2);
  EXPECT_FALSE(again.ok());
  Meet(Member("a", 1));
  EXPECT_OK(again);
}

TEST_F(GroupLeaderTest, StepsOfOneSessionDoNotMix) {
  Meet(Member("a", 1, "s", 10));
  Meet(Member("a", 2, "s", 20));
  EXPECT_THAT(Meet(Member("b", 3, "s", 20)).value().tensord_mailbox_ids(), ElementsAre(2, 3));
  EXPECT_THAT(Meet(Member("b", 4, "s", 10)).value().tensord_mailbox_ids(), ElementsAre(1, 4));
}

TEST_F(GroupLeaderTest, SessionsMeetInOrderOfArrivalButNotAcrossIterations) {
  tf::CompleteInstanceRequest in_loop = Member("a", 9, "s", 10);
  in_loop.set_tensord_iteration(1);
  Meet(in_loop);
  const Cancellation cancellation;
  const Instance& withdrawn = Meet(Member("a", 1, "s", 10), cancellation);
  Meet(Member("a", 2, "s", 20));
  Meet(Member("a", 3, "s", 30));
  cancellation.Cancel(Cancelled("gone"));
  EXPECT_ERROR(withdrawn, kCancelled, "gone");
  EXPECT_THAT(Meet(Member("b", 4, "t", 30)).value().tensord_mailbox_ids(), ElementsAre(2, 4));
}

TEST_F(GroupLeaderTest, ADisagreementFailsAllMembersOfThatExecutionOnly) {
  using Request = tf::CompleteInstanceRequest;
  const std::pair<void (*)(Request&), const char*> cases[] = {
      {[](Request& r) { r.set_type(2); }, "Collective type mismatch"},
      {[](Request& r) { r.set_data_type(tf::DT_INT32); }, "Data type mismatch"},
      {[](Request& r) { r.mutable_shape()->add_dim()->set_size(3); }, "on b has [3]"},
      {[](Request& r) { r.set_tensord_reduction("Max/Id"); }, "Reduction mismatch"}};
  for (const auto& [change, text] : cases) {
    Request odd = Member("b", 2);
    change(odd);
    const Instance& first = Meet(Member("a", 1));
    EXPECT_EQ(Meet(odd).status(), first.status());
    EXPECT_THAT(std::string(first.status().message()), testing::HasSubstr(text));
  }
  Meet(Member("a", 1));
  EXPECT_OK(Meet(Member("b", 2)));
}

TEST_F(GroupLeaderTest, ABroadcastNeedsOneSource) {
  const auto broadcast = [&](bool a_sends, bool b_sends) {
    tf::CompleteInstanceRequest a = Member("a", 1);
    tf::CompleteInstanceRequest b = Member("b", 2);
    a.set_type(1);
    b.set_type(1);
    a.set_is_source(a_sends);
    b.set_is_source(b_sends);
    Meet(a);
    return Meet(b);
  };
  EXPECT_EQ(broadcast(false, true).value().source_rank(), 1);
  EXPECT_ERROR(broadcast(false, false), kInternal, "has 0");
  EXPECT_ERROR(broadcast(true, true), kInternal, "has 2");
}

TEST_F(GroupLeaderTest, ARetryMeetsOtherGraphsButNotItsOwnEarlierAttempt) {
  const auto in_attempt = [&](const std::string& device, uint64_t mailbox_id, int graph, int id) {
    tf::CompleteInstanceRequest request = Member(device, mailbox_id, "s", 10);
    request.mutable_tensord_attempt()->set_graph(graph);
    request.mutable_tensord_attempt()->set_id(id);
    return request;
  };
  Meet(in_attempt("a", 1, /*graph=*/1, /*id=*/1));
  Meet(in_attempt("b", 2, /*graph=*/1, /*id=*/2));
  const auto retried = Meet(in_attempt("a", 3, /*graph=*/1, /*id=*/2)).value();
  EXPECT_THAT(retried.tensord_mailbox_ids(), ElementsAre(3, 2));
  EXPECT_TRUE(retried.tensord_in_one_step());
  const auto across_graphs = Meet(in_attempt("b", 4, /*graph=*/2, /*id=*/3)).value();
  EXPECT_THAT(across_graphs.tensord_mailbox_ids(), ElementsAre(1, 4));
  EXPECT_FALSE(across_graphs.tensord_in_one_step());
}

TEST_F(GroupLeaderTest, ARetryTakesTheSeatThatIsWithdrawnAfterItCame) {
  const auto one_of_three = [&](const std::string& device, uint64_t mailbox_id) {
    tf::CompleteInstanceRequest request =
        Member(device, mailbox_id, /*session=*/device, /*step=*/static_cast<int64_t>(mailbox_id));
    request.set_group_size(3);
    return request;
  };
  const Cancellation failed;
  Meet(one_of_three("a", 1), failed);
  Meet(one_of_three("b", 2));
  Meet(one_of_three("a", 3));
  failed.Cancel(Cancelled("gone"));
  EXPECT_THAT(Meet(one_of_three("c", 4)).value().tensord_mailbox_ids(), ElementsAre(3, 2, 4));
}

}  // namespace
}  // namespace tensord
