#include "tensord/runtime/status/status_page.h"

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tensord {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

StepSnapshot BlockedStep(absl::Duration age) {
  StepSnapshot step;
  step.id = 1;
  step.age = age;
  step.num_busy_nodes = 1;
  step.busy_nodes = {{BusyNode::State::kBlockedOnResource, "take", "Dequeue", "work", "Queue"}};
  return step;
}

// Has `count` of everything, and `name` wherever a name goes.
TaskSnapshot TaskFullOf(const std::string& name, size_t count) {
  StepSnapshot step = BlockedStep(absl::Hours(1));
  step.session = name;
  step.results = step.awaited_tasks = std::vector(10, name);
  step.busy_nodes.clear();
  for (int state = 0; state < 10; ++state) {
    step.busy_nodes.push_back({static_cast<BusyNode::State>(state % 5), name, name, name, name});
  }
  TaskSnapshot task;
  task.task = name;
  task.steps.assign(count, step);
  task.peers.assign(count, {name, {name, PeerHealth::State::kUnreachable, {}, name}});
  task.sessions.assign(count, {name, name, 1, absl::Seconds(1)});
  task.largest_variables.assign(count, {name, name, name, 1});
  return task;
}

TEST(StatusPageTest, OpensWithWhatAnOldStepWaitsFor) {
  TaskSnapshot task;
  task.steps = {BlockedStep(absl::Seconds(42))};
  EXPECT_THAT(RenderStatusPage(task),
              HasSubstr("<p class=alert><b>A step has run for 42.0&nbsp;s:</b> <code>take</code> "
                        "(Dequeue) is blocked on <code>work</code> (Queue)"));
}

TEST(StatusPageTest, AStepIsNoAlertWhileYoungOrWhereStepsAreSlow) {
  TaskSnapshot task;
  task.steps = {BlockedStep(absl::Seconds(1))};
  EXPECT_THAT(RenderStatusPage(task), HasSubstr("<p class=calm>"));
  task.steps = {BlockedStep(absl::Seconds(42))};
  task.worker.recent = {absl::Seconds(30)};
  EXPECT_THAT(RenderStatusPage(task), HasSubstr("<p class=calm>"));
}

TEST(StatusPageTest, TheLastStepMayHaveEndedInEitherRole) {
  TaskSnapshot task;
  task.master.recent = {absl::Seconds(1)};
  task.master.since_last_end = absl::Seconds(40);
  EXPECT_THAT(RenderStatusPage(task), HasSubstr("The last ended 40.0&nbsp;s ago"));
  task.worker.recent = {absl::Seconds(1)};
  task.worker.since_last_end = absl::Seconds(50);
  EXPECT_THAT(RenderStatusPage(task), HasSubstr("The last ended 40.0&nbsp;s ago"));
  task.worker.since_last_end = absl::Seconds(30);
  EXPECT_THAT(RenderStatusPage(task), HasSubstr("The last ended 30.0&nbsp;s ago"));
}

TEST(StatusPageTest, APeerThatIsDownIsAnAlert) {
  TaskSnapshot task;
  task.peers = {{"ps", {"host:1", PeerHealth::State::kUnreachable}}};
  EXPECT_THAT(RenderStatusPage(task),
              HasSubstr("<p class=alert><code>ps</code> at <code>host:1</code> <b>did not"));
}

TEST(StatusPageTest, EscapesEveryName) {
  const std::string page = RenderStatusPage(TaskFullOf("<x a='&\"\xff", 1));
  EXPECT_THAT(page, HasSubstr("&lt;x a=&#39;&amp;&quot;\\xff"));
  EXPECT_THAT(page, Not(HasSubstr("<x")));
}

TEST(StatusPageTest, StopsGrowingWithNamesAndLists) {
  const std::string page = RenderStatusPage(TaskFullOf(std::string(500, 'n'), 200));
  EXPECT_THAT(page, HasSubstr("And 150 more."));
  EXPECT_EQ(RenderStatusPage(TaskFullOf(std::string(1000, 'n'), 400)).size(), page.size());
}

}  // namespace
}  // namespace tensord
