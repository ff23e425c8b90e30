#include "tensord/runtime/eager/operation_cache.h"

#include <memory>
#include <string>

#include "gtest/gtest.h"
#include "tensord/lib/executor/executor_testing.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/devices.h"
#include "tensord/runtime/fake_cluster.h"

namespace tensord {
namespace {

class OperationCacheTest : public testing::Test {
 protected:
  OperationCacheTest() {
    RegisterTestOps(ops_);
    env_->ops = &ops_;
    env_->devices = NewCpuDevices(kLocalTask, 1);
  }

  absl::Status Register(const std::string& function) {
    tensorflow::eager::RegisterFunctionOp registration;
    *registration.mutable_function_def() = ParseTestGraph(function, ops_, "").library().function(0);
    return cache_.Register(registration);
  }
  static OperationKey Key(const std::string& name, int value = 0) {
    OperationKey key{{}, kLocalTask + kCpu, false, {}};
    key.callee.set_name(name);
    (*key.callee.mutable_attr())["value"].set_i(value);
    return key;
  }
  bool Has(const OperationKey& key) const { return cache_.Find(key.Bytes()) != nullptr; }

  OpRegistry ops_;
  const std::shared_ptr<ExecutorEnv> env_ = std::make_shared<ExecutorEnv>();
  OperationCache cache_{env_, /*max_plain_ops=*/2};
};

TEST_F(OperationCacheTest, RemovingAFunctionDropsWhatWasCompiledFromIt) {
  ASSERT_OK(Register("def Twice(n) -> (sum)\n sum = AddV2(n, n)"));
  ASSERT_OK(cache_.Compile(Key("Twice")));
  ASSERT_OK(cache_.Compile(Key("Count")));
  EXPECT_TRUE(Has(Key("Twice")));
  EXPECT_OK(cache_.Remove("Twice"));
  EXPECT_FALSE(Has(Key("Twice")));
  EXPECT_TRUE(Has(Key("Count")));
  EXPECT_ERROR(cache_.Compile(Key("Twice")), kNotFound, "neither a type of a primitive");
  EXPECT_ERROR(cache_.Remove("Twice"), kInvalidArgument, "non-existent");
}

TEST_F(OperationCacheTest, ANameMeansOneThing) {
  ASSERT_OK(Register("def F(n) -> (sum)\n sum = AddV2(n, n)"));
  EXPECT_OK(Register("def F(n) -> (sum)\n sum = AddV2(n, n)"));
  EXPECT_ERROR(Register("def F(n) -> (bad)\n bad = Fail(n)"), kInvalidArgument, "same name");
  EXPECT_ERROR(Register("def Neg(n) -> (bad)\n bad = Fail(n)"), kInvalidArgument, "an op with");
}

TEST_F(OperationCacheTest, OnlyOpsWithoutStateMakeRoomForOthers) {
  ASSERT_OK(cache_.Compile(Key("Count")));
  for (int value = 0; value < 3; ++value) ASSERT_OK(cache_.Compile(Key("AddV2", value)));
  EXPECT_FALSE(Has(Key("AddV2", 0)));
  EXPECT_TRUE(Has(Key("AddV2", 2)));
  EXPECT_TRUE(Has(Key("Count")));
}

}  // namespace
}  // namespace tensord
