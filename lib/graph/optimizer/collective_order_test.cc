#include "tensord/lib/graph/optimizer/collective_order.h"

#include <cstdint>
#include <string>

#include "gtest/gtest.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/platform/hash.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

std::string Reduce(int key, const char* input) {
  return absl::StrCat(
      "out", key, " = CollectiveReduce(", input, ") instance_key=", key,
      " group_size=2 group_key=1 merge_op='Add' final_op='Id' subdiv_offsets=[0]\n");
}

// 3 needs 1; 2 is free.
Graph ThreeReductions() {
  return PlacedGraph("x = Placeholder()\n" + Reduce(1, "x") + Reduce(3, "out1") + Reduce(2, "x"));
}

TEST(CollectiveOrderTest, TheKeyHashesInstanceKeysInAscendingOrder) {
  const uint64_t expected =
      Hash64Combine(3, Hash64Combine(2, Hash64Combine(1, 0x8774aa605c729c72)));
  EXPECT_EQ(CollectiveGraphKey(ThreeReductions()), static_cast<int64_t>(expected));
  EXPECT_EQ(CollectiveGraphKey(PlacedGraph("x = Placeholder()")), 0);
  EXPECT_NE(CollectiveGraphKey(PlacedGraph("def F(x: float) -> ()\n" + Reduce(1, "x") +
                                           "return\nx = Placeholder()\nf = F(x) _noinline=true")),
            0);
}

TEST(CollectiveOrderTest, TheHighestKeyThatCanRunGoesFirst) {
  NameSource names;
  Graph by_edges = ThreeReductions();
  ASSERT_OK(OrderCollectives(by_edges, CollectiveOrder::kControlEdges, names));
  EXPECT_EQ(Expression(by_edges, "out3"), "CollectiveReduce(CollectiveReduce(x, ^out2), ^out1)");

  Graph by_attrs = ThreeReductions();
  ASSERT_OK(OrderCollectives(by_attrs, CollectiveOrder::kAttrs, names));
  EXPECT_EQ(NodeNamed(by_attrs, "_S0/out1").attr("wait_for").list().i(0), 2);
}

}  // namespace
}  // namespace tensord
