#include "tensord/lib/graph/placement/placer.h"

#include <string>

#include "gtest/gtest.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

// The device of the node `y`.
absl::StatusOr<DeviceId> PlaceY(const std::string& text, bool is_soft = false) {
  Graph graph = ImportGraph(R"(
      def Second(a: resource; b: resource) -> (c: resource)
      return b
      x = Placeholder() @/job:ps/task:1
      handle0 = VarHandleOp() @/job:ps/task:0
      handle1 = VarHandleOp() @/job:ps/task:1
      ref = VariableV2() @/job:ps/task:1
      )" + text);
  RETURN_IF_ERROR(Place(graph, TestDeviceSet(), is_soft).status());
  return NodeNamed(graph, "y").device;
}

TEST(PlacerTest, FollowsNamesResourcesAndGroups) {
  const std::string pair = "(handle0, handle1) ";
  const std::string types = "=[DT_RESOURCE,DT_RESOURCE]";
  const struct {
    std::string graph;
    DeviceId expected;
  } cases[] = {
      {"y = Neg(x)", kWorker},
      {"y = Neg(x) @/cpu:0", kWorker},
      {"y = Neg(x) @/job:ps", kPs0},
      {"y = Neg(x) @/cpu:1", kPs0Second},
      {"y = Neg(x) _class=loc:@x", kPs1},
      {"z = Neg(x) _class=loc:@none @/task:1\ny = Neg(x) _class=loc:@none", kPs1},
      {"y = ReadVariableOp(handle1) @/job:worker", kPs1},
      {"y = Assign(ref, x) @/job:worker", kPs1},
      {"y = Neg(ref)", kWorker},
      {"y = VariableV2()\nz = Assign(y, x) @/job:ps", kPs0},
      {"n = IdentityN" + pair + "T" + types + "\ny = ReadVariableOp(n:1)", kPs1},
      {"n = PartitionedCall" + pair + "f=Second Tout=[DT_RESOURCE] Tin" + types +
           "\ny = ReadVariableOp(n)",
       kPs1},
      {"y = Shape(ref)\n", kPs1},
      {"y = Shape(ref) @/job:worker", kWorker},
      {"y = Const() value=1\nz = Neg(y) @/task:1", kPs1},
      {"y = Const() value=1\nz = Neg(y) @/task:1\nw = Neg(y) @/job:ps/task:0", kWorker},
  };
  for (const auto& [graph, expected] : cases) {
    EXPECT_EQ(PlaceY(graph).value_or(kNoDevice), expected) << graph;
  }
}

TEST(PlacerTest, SoftPlacementDropsAMissingDeviceButNeverATask) {
  const std::string on_gpu = "y = Neg(x) @/job:ps/task:1/gpu:7";
  EXPECT_ERROR(PlaceY(on_gpu), kInvalidArgument, "Cannot assign a device for operation y");
  EXPECT_EQ(PlaceY(on_gpu, true).value(), kPs1);
  EXPECT_ERROR(PlaceY("y = Neg(x) @/task:5", true), kInvalidArgument, TestDevices()[kPs1].name);
  EXPECT_ERROR(PlaceY("y = Neg(x) @nonsense", true), kInvalidArgument, "Malformed");
}

TEST(PlacerTest, SoftPlacementResolvesConflicts) {
  const std::string conflict = "y = Neg(x) _class=loc:@x @/job:worker";
  EXPECT_ERROR(PlaceY(conflict), kInvalidArgument, "Cannot colocate nodes");
  EXPECT_EQ(PlaceY(conflict, true).value(), kWorker);
  EXPECT_EQ(PlaceY("y = ReadVariableOp(handle1) _class=loc:@handle0", true).value(), kPs1);
  EXPECT_ERROR(PlaceY("y = Merge(handle0, handle1) T=DT_RESOURCE"), kInvalidArgument, "resource");
}

TEST(PlacerTest, ANodeWithADevicePinsItsGroup) {
  Graph graph = ImportGraph("v = VarHandleOp()\ny = ReadVariableOp(v) @/job:worker");
  graph[0].device = kPs1;
  ASSERT_OK(Place(graph, TestDeviceSet(), false));
  EXPECT_EQ(graph[1].device, kPs1);
}

}  // namespace
}  // namespace tensord
