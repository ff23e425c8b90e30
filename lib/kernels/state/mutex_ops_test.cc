#include "tensord/lib/kernels/state/mutex_ops.h"

#include <future>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/framework/variant.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

TEST(MutexOps, TheNextLockWaitsUntilTheFirstIsConsumed) {
  std::promise<bool> came_after_release;
  bool released = false;
  KernelTester tester(RegisterMutexOps);
  ASSERT_OK_AND_ASSIGN(const Tensor mutex, tester.RunOne("MutexV2", {}, {{"shared_name", "'m'"}}));
  ASSERT_OK_AND_ASSIGN(std::vector<Tensor> first, tester.Run("MutexLock", {mutex}));
  tester.Start("MutexLock", {mutex}, {}, [&](const absl::StatusOr<std::vector<Tensor>>& second) {
    came_after_release.set_value(second.ok() && released);
  });
  released = true;
  ASSERT_OK(tester.Run("ConsumeMutexLock", std::move(first)));
  EXPECT_TRUE(came_after_release.get_future().get());
}

TEST(MutexOps, AnAnonymousMutexEndsWithItsHandle) {
  KernelTester tester(RegisterMutexOps);
  ASSERT_OK_AND_ASSIGN(
      Tensor mutex,
      tester.RunOne("MutexV2", {}, {{"shared_name", "'cd2c89b7-88b7-44c8-ad83-06c2a9158347'"}}));
  ASSERT_OK(tester.Run("MutexLock", {mutex}));
  const ResourceHandle address_only(mutex.scalar<ResourceHandle>().address());
  mutex.Reset();
  EXPECT_ERROR(tester.device().resources->Delete(address_only), kNotFound, "does not exist");
}

TEST(MutexOps, ConsumesOnlyLocks) {
  KernelTester tester(RegisterMutexOps);
  EXPECT_ERROR(tester.Run("ConsumeMutexLock", {Tensor::Scalar(Variant())}), kInvalidArgument,
               "MutexLock");
}

}  // namespace
}  // namespace tensord
