#include "tensord/lib/framework/rendezvous.h"

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

constexpr char kPs[] = "/job:ps/replica:0/task:10/device:CPU:0";
constexpr char kWorker[] = "/job:worker/replica:0/task:0/device:CPU:0";

TEST(RendezvousTest, AKeyHasStocksFormAndParsesBack) {
  const Edge edge(kPs, 0xab, kWorker, "edge_3_x:0");
  const std::string key = edge.Key({~uint64_t{0}, 7});
  EXPECT_EQ(key,
            absl::StrCat(kPs, ";00000000000000ab;", kWorker, ";edge_3_x:0;18446744073709551615:7"));
  ASSERT_OK_AND_ASSIGN(const auto parsed, ParseRendezvousKey(key));
  EXPECT_EQ(parsed.first.Key(parsed.second), key);
  EXPECT_EQ(parsed.first.id(), edge.id());
}

TEST(RendezvousTest, RefusesMalformedKeys) {
  for (const std::string_view key : {"", "a;1;b;x", ";1;b;x;0:0", "a;z;b;x;0:0", "a;1;;x;0:0",
                                     "a;1;b;;0:0", "a;1;b;x;0", "a;1;b;x;0:0;more"}) {
    EXPECT_ERROR(ParseRendezvousKey(key), kInvalidArgument, key);
  }
}

TEST(RendezvousTest, AnIdDependsOnTheDevicesAndNameAlone) {
  const EdgeId id = Edge(kPs, 1, kWorker, "x").id();
  EXPECT_EQ(Edge(kPs, 2, kWorker, "x").id(), id);
  EXPECT_NE(Edge(kWorker, 1, kPs, "x").id(), id);
  EXPECT_NE(Edge(kPs, 1, kWorker, "y").id(), id);
}

TEST(RendezvousTest, DevicesOfOneTaskShareItsName) {
  constexpr std::string_view kTask = "/job:ps/replica:0/task:10";
  EXPECT_EQ(TaskOfDevice(kPs), kTask);
  EXPECT_EQ(TaskOfDevice(kTask), kTask);
  EXPECT_EQ(Edge(kPs, 1, kWorker, "x").send_task(), HashOfTask(kTask));
}

}  // namespace
}  // namespace tensord
