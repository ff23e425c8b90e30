#include "tensord/runtime/eager/operation_cache.h"

#include <pthread.h>
#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/executor/executor_testing.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/core/devices.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

using Tensors = std::vector<Tensor>;

// Lets a test act in the middle of a compilation.
std::function<void()>& OnCompile() {
  static auto* const hook = new std::function<void()>();
  return *hook;
}

struct Probe {
  explicit Probe(const Attrs& /*attrs*/) { OnCompile()(); }
  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& x) const { return x; }
};

class OperationCacheTest : public testing::Test {
 protected:
  OperationCacheTest() {
    RegisterTestOps(ops_);
    EXPECT_OK(ops_.Declare("Probe(x: int32) -> (y: int32)"));
    ops_.Add<Probe>("Probe");
    env_->pool = &pool_;
    env_->devices = NewCpuDevices(kLocalTask, 1);
  }

  absl::Status Register(const std::string& function, bool is_component = false) {
    tensorflow::eager::RegisterFunctionOp registration;
    registration.set_is_component_function(is_component);
    *registration.mutable_function_def() = ParseTestGraph(function, ops_, "").library().function(0);
    return cache_.Register(registration);
  }
  static OperationKey Key(const std::string& name, int value = 0) {
    OperationKey key{{}, kLocalTask + kCpu, false, {}};
    key.callee.set_name(name);
    (*key.callee.mutable_attr())["value"].set_i(value);
    return key;
  }
  static OperationKey Component(const std::string& name) {
    OperationKey key = Key(name);
    key.is_component = true;
    return key;
  }
  absl::StatusOr<OperationCache::Operation> Compile(const OperationKey& key) {
    LaterOr<OperationCache::Operation> compiled;
    cache_.Compile(key, compiled.callback());
    return compiled.get();
  }
  static LaterOr<Tensors> Start(const OperationCache::Operation& operation, Tensors args) {
    LaterOr<Tensors> results;
    CompiledOperation::Run(operation, 1, nullptr, {}, std::move(args), results.callback());
    return results;
  }
  absl::StatusOr<int> Run(const OperationKey& key, Tensors args = {}) {
    ASSIGN_OR_RETURN(const OperationCache::Operation operation, Compile(key));
    ASSIGN_OR_RETURN(const Tensors results,
                     absl::StatusOr(Start(operation, std::move(args)).get()));
    return results[0].scalar<int32_t>();
  }
  bool Has(const OperationKey& key) { return cache_.Find(key.Bytes()) != nullptr; }

  OpRegistry ops_;
  const std::shared_ptr<ExecutorEnv> env_ = std::make_shared<ExecutorEnv>(ExecutorEnv{&ops_});
  OperationCache cache_{env_, /*max_op_bytes=*/OperationCache::kBytesPerOp * 5 / 2};
  const Tensors four_ = {Tensor::Scalar<int32_t>(4)};
  ThreadPool pool_{4};
};

TEST_F(OperationCacheTest, RemovingAFunctionDropsWhatWasCompiledFromIt) {
  ASSERT_OK(Register("def Twice(n) -> (sum)\n sum = AddV2(n, n)"));
  ASSERT_OK(Compile(Key("Twice")));
  ASSERT_OK(Compile(Key("Count")));
  EXPECT_TRUE(Has(Key("Twice")));
  EXPECT_OK(cache_.Remove("Twice"));
  EXPECT_FALSE(Has(Key("Twice")));
  EXPECT_TRUE(Has(Key("Count")));
  EXPECT_ERROR(Compile(Key("Twice")), kNotFound, "neither a type of a primitive");
  EXPECT_ERROR(cache_.Remove("Twice"), kInvalidArgument, "non-existent");
}

TEST_F(OperationCacheTest, ANameMeansOneThing) {
  ASSERT_OK(Register("def F(n) -> (sum)\n sum = AddV2(n, n)"));
  EXPECT_OK(Register("def F(n) -> (sum)\n sum = AddV2(n, n)"));
  EXPECT_ERROR(Register("def F(n) -> (bad)\n bad = Fail(n)"), kInvalidArgument, "same name");
  EXPECT_ERROR(Register("def Neg(n) -> (bad)\n bad = Fail(n)"), kInvalidArgument, "an op with");
}

TEST_F(OperationCacheTest, EqualComponentsAreKeptOnceButEndApart) {
  ASSERT_OK(Register("def F1(n) -> (sum)\n sum = AddV2(n, n)", /*is_component=*/true));
  ASSERT_OK(Register("def F2(n) -> (sum)\n sum = AddV2(n, n)", /*is_component=*/true));
  ASSERT_OK(Register("def G(n) -> (bad)\n bad = Fail(n)", /*is_component=*/true));
  EXPECT_ERROR(Register("def F1(n) -> (bad)\n bad = Fail(n)", /*is_component=*/true),
               kInvalidArgument, "same name");
  EXPECT_EQ(cache_.RegistrationOf("F1"), cache_.RegistrationOf("F2"));
  EXPECT_NE(cache_.RegistrationOf("F1"), cache_.RegistrationOf("G"));
  ASSERT_OK(cache_.Remove("F1"));
  EXPECT_EQ(cache_.RegistrationOf("F1"), nullptr);
  EXPECT_EQ(Run(Component("F2"), four_).value(), 8);
}

TEST_F(OperationCacheTest, TheOpsUsedLongestAgoMakeRoomButFunctionsStay) {
  ASSERT_OK(Register("def Twice(n) -> (sum)\n sum = AddV2(n, n)"));
  ASSERT_OK(Compile(Key("Twice")));
  ASSERT_OK(Compile(Key("AddV2")));
  for (int value = 0; value < 3; ++value) {
    ASSERT_OK(Compile(Key("VarHandleOp", value)));
    EXPECT_TRUE(Has(Key("AddV2")));
  }
  EXPECT_FALSE(Has(Key("VarHandleOp", 1)));
  EXPECT_TRUE(Has(Key("VarHandleOp", 2)));
  EXPECT_TRUE(Has(Key("Twice")));
}

TEST_F(OperationCacheTest, AKernelWithStateOutlastsItsOperation) {
  EXPECT_EQ(Run(Key("Count")), absl::StatusOr<int>(1));
  for (int value = 0; value < 3; ++value) ASSERT_OK(Compile(Key("AddV2", value)));
  EXPECT_FALSE(Has(Key("Count")));
  EXPECT_EQ(Run(Key("Count")), absl::StatusOr<int>(2));
  cache_.Reset(std::make_shared<ExecutorEnv>(*env_));
  EXPECT_EQ(Run(Key("Count")), absl::StatusOr<int>(3));
  OperationKey other = Key("Count");
  (*other.callee.mutable_attr())["tag"].set_i(1);
  EXPECT_EQ(Run(other), absl::StatusOr<int>(1));
}

TEST_F(OperationCacheTest, AFunctionThatIsReplacedWhileItIsCompiledIsNotCached) {
  ASSERT_OK(Register("def F(n) -> (same)\n same = Probe(n)"));
  OnCompile() = [&] {
    EXPECT_OK(cache_.Remove("F"));
    EXPECT_OK(Register("def F(n) -> (sum)\n sum = AddV2(n, n)"));
  };
  ASSERT_OK(Compile(Component("F")));
  EXPECT_EQ(Run(Component("F"), four_), absl::StatusOr<int>(8));
}

TEST_F(OperationCacheTest, AFunctionWorksOnceWhatItCallsIsRegistered) {
  ASSERT_OK(Register("def Outer(n) -> (result)\n result = Inner(n)"));
  EXPECT_FALSE(Run(Key("Outer"), four_).ok());
  ASSERT_OK(Register("def Inner(n) -> (sum)\n sum = AddV2(n, n)"));
  EXPECT_EQ(Run(Key("Outer"), four_), absl::StatusOr<int>(8));
}

// A component is compiled by the cache, and a whole function at its first run.
TEST_F(OperationCacheTest, RacingCallersCompileOnceAndNoneOnItsOwnThread) {
  ASSERT_OK(Register("def F(n) -> (same)\n same = Probe(n)"));
  std::promise<void> all_have_come;
  std::atomic<int> compilations = 0;
  OnCompile() = [&, go = all_have_come.get_future().share()] {
    char thread_name[16] = {};
    pthread_getname_np(pthread_self(), thread_name, sizeof thread_name);
    ASSERT_STREQ(thread_name, "tensord-pool");
    ++compilations;
    go.wait();
  };
  ASSERT_OK_AND_ASSIGN(const OperationCache::Operation whole, Compile(Key("F")));
  std::vector<LaterOr<OperationCache::Operation>> components(16);
  std::vector<LaterOr<Tensors>> runs(components.size());
  std::vector<std::thread> callers;
  callers.reserve(runs.size());
  for (size_t i = 0; i < runs.size(); ++i) {
    callers.emplace_back([&, i] {
      cache_.Compile(Component("F"), components[i].callback());
      runs[i] = Start(whole, four_);
    });
  }
  for (std::thread& caller : callers) caller.join();
  all_have_come.set_value();
  for (const auto& component : components) EXPECT_OK(component.get());
  for (const auto& run : runs) EXPECT_EQ(run.get().value()[0].scalar<int32_t>(), 4);
  EXPECT_EQ(compilations, 2);
}

}  // namespace
}  // namespace tensord
