#include "tensord/runtime/master/graph_cache.h"

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

using Graph = std::shared_ptr<const ClientGraph>;

class GraphCacheTest : public testing::Test {
 protected:
  LaterOr<Graph> Find(const std::string& key, const Cancellation& cancellation = {}) {
    LaterOr<Graph> graph;
    cache_.FindOrBuild(
        key, cancellation, [&](GraphCache::Found built) { builds_.push_back(std::move(built)); },
        graph.callback());
    return graph;
  }
  // Ends the last build. The cache never looks inside a graph, so only its ownership is real.
  std::weak_ptr<void> Built() {
    const auto owner = std::make_shared<int>();
    builds_.back()(Graph(owner, nullptr));
    return owner;
  }

  GraphCache cache_{2};
  std::vector<GraphCache::Found> builds_;
};

TEST_F(GraphCacheTest, ConcurrentCallersShareOneBuildWhoseFailureIsNotKept) {
  const auto first = Find("a");
  const auto second = Find("a");
  ASSERT_EQ(builds_.size(), 1);
  builds_[0](Unavailable("down"));
  EXPECT_ERROR(first.get(), kUnavailable, "down");
  EXPECT_ERROR(second.get(), kUnavailable, "down");
  Find("a");
  EXPECT_EQ(builds_.size(), 2);
}

TEST_F(GraphCacheTest, ACallerMayLeaveWhileTheBuildGoesOn) {
  const Cancellation cancellation;
  const auto impatient = Find("a", cancellation);
  cancellation.Cancel(Cancelled("left"));
  EXPECT_ERROR(impatient.get(), kCancelled, "left");
  Built();
  EXPECT_OK(Find("a").get());
  EXPECT_EQ(builds_.size(), 1);
}

TEST_F(GraphCacheTest, DropsTheLeastRecentlyUsed) {
  Find("a");
  const auto a = Built();
  Find("b");
  const auto b = Built();
  Find("a");
  Find("c");
  Built();
  EXPECT_FALSE(a.expired());
  EXPECT_TRUE(b.expired());
}

}  // namespace
}  // namespace tensord
