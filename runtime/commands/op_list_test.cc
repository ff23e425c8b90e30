#include "tensord/runtime/commands/op_list.h"

#include <cstdint>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

struct Nothing {
  absl::Status operator()(Context& /*context*/) const { return absl::OkStatus(); }
};

TEST(OpListTest, GivesTheTypesThatBothSignatureAndKernelsAllow) {
  OpRegistry ops;
  ASSERT_OK(ops.Declare("Mine() -> () {L: list(type); T: type; U: type}"));
  ASSERT_OK(ops.Declare("Unbuilt() -> ()"));
  ops.Add<Nothing>("Mine", {{"T", Types<float>()}, {"U", Types<int64_t, bool>()}});
  ops.Add<Nothing>("Sum", Types<double, bool>()).Add<Nothing>("Sum", Types<int32_t>());
  const std::vector<std::string> lines = ListOps(ops);
  EXPECT_THAT(lines, testing::IsSupersetOf({"Mine  L: any; T: float; U: int64, bool",
                                            "Sum  T: double, int32; Tidx: int32, int64",
                                            "Switch  T: any", "NoOp"}));
  EXPECT_THAT(lines, testing::Not(testing::Contains("Unbuilt")));
}

}  // namespace
}  // namespace tensord
