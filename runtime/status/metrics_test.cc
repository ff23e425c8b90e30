#include "tensord/runtime/status/metrics.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tensord {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(MetricsTest, BucketsAreCumulative) {
  TaskSnapshot task;
  task.worker.buckets.front() = 2;
  task.worker.buckets.back() = 1;
  task.worker.total = absl::Seconds(1234567.5);
  const std::string text = RenderMetrics(task);
  EXPECT_THAT(text, HasSubstr("_bucket{role=\"worker\",le=\"60\"} 2\n"));
  EXPECT_THAT(text, HasSubstr("_bucket{role=\"worker\",le=\"+Inf\"} 3\n"));
  EXPECT_THAT(text, HasSubstr("_sum{role=\"worker\"} 1234567.500000\n"));
  EXPECT_THAT(text, HasSubstr("_count{role=\"worker\"} 3\n"));
  EXPECT_THAT(text, HasSubstr("tensord_steps_total{role=\"master\",code=\"OK\"} 0\n"));
}

TEST(MetricsTest, LabelsAreEscaped) {
  TaskSnapshot task;
  task.task = "a\"b\\c\n\xff";
  EXPECT_THAT(RenderMetrics(task), HasSubstr(R"(_info{task="a\"b\\c\\x0a\\xff"} 1)"));
}

TEST(MetricsTest, OnlyPeersOfKnownHealthAreLabels) {
  TaskSnapshot task;
  task.peers = {{"dead", {"", PeerHealth::State::kSilent}},
                {"live", {"", PeerHealth::State::kAnswering}},
                {"hidden", {"", PeerHealth::State::kUnknown}}};
  task.sessions.emplace_back().handle = "hidden";
  task.largest_variables.emplace_back().name = "hidden";
  const std::string text = RenderMetrics(task);
  EXPECT_THAT(text, HasSubstr("{peer=\"dead\"} 0\ntensord_peer_up{peer=\"live\"} 1\n"));
  EXPECT_THAT(text, Not(HasSubstr("hidden")));
}

}  // namespace
}  // namespace tensord
