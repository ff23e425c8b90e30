#include "tensord/lib/kernels/growing/growing_table.h"

#include <memory>
#include <numeric>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/framework/resource_state.h"
#include "tensord/lib/kernels/growing/table_state.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

constexpr int64_t kDim = 256;
using Numbers = std::vector<int64_t>;

Numbers Range(int64_t begin, int64_t end) {
  Numbers keys(end - begin);
  std::iota(keys.begin(), keys.end(), begin);
  return keys;
}

// Rows start at zero, and each update adds 1.
class GrowingTableTest : public ::testing::Test {
 protected:
  GrowingTableTest() { RegisterGrowingTableCodec(); }

  absl::Status TryToTrain(const Numbers& keys, int64_t step, VariableWaiter* waiter) {
    Context context(step_, device_, {}, {}, {});
    context.set_waiter(waiter);
    const std::vector<float> gradients(keys.size() * kDim, -1);
    return table_->UpdateRows(context, mark_, keys, gradients.data(), 1, step);
  }

  void Train(const Numbers& keys, int64_t step) {
    EXPECT_OK(VariableWaiter::Block(
        Cancellation(), [&](VariableWaiter* waiter) { return TryToTrain(keys, step, waiter); }));
  }

  Numbers Counts(const Numbers& keys) {
    std::vector<float> rows(keys.size() * kDim);
    EXPECT_OK(table_->FindRows(Context(step_, device_, {}, {}, {}), mark_, keys, rows.data()));
    Numbers counts;
    for (size_t i = 0; i < rows.size(); i += kDim) counts.push_back(static_cast<int64_t>(rows[i]));
    return counts;
  }

  ResourceState Capture() { return FindResourceCodec(*table_)->capture(table_).value(); }

  static std::vector<Tensor> Write(ResourceState state) {
    EXPECT_OK(state.more([&](const Tensor& value) {
      state.values.push_back(value);
      return absl::OkStatus();
    }));
    return std::move(state.values);
  }

  absl::Status Load(std::vector<Tensor> values) {
    StateReader reader("items", resources_, std::move(values));
    ASSIGN_OR_RETURN(const auto loaded, FindResourceCodec("growing table 1")->load(reader));
    table_ = std::static_pointer_cast<GrowingTable>(loaded);
    return absl::OkStatus();
  }

  ThreadPool pool_{3};
  StepContext step_{0, &pool_};
  Device device_;
  ResourceMgr resources_{"ps"};
  TableMark mark_{"items", {kDim}};
  std::shared_ptr<GrowingTable> table_ = std::make_shared<GrowingTable>(
      "items", TableSpec{DataType::kInt64, DataType::kInt32, {}, {2 + kDim}});
};

TEST_F(GrowingTableTest, UpdatesEvictionsAndSnapshotsRunSideBySideAndLoseNothing) {
  mark_.policy = {1, 0, 2000, 5};
  const Numbers hot = Range(-100, 0);
  std::vector<std::thread> threads;
  threads.reserve(8);
  for (int64_t thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&, thread] {
      for (int64_t i = thread * 30; i < thread * 30 + 30; ++i) {
        Numbers keys = Range(i * 50, i * 50 + 50);
        keys.insert(keys.end(), hot.begin(), hot.end());
        Train(keys, 1);
        if (i % 20 == 0) Write(Capture());
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(Counts(hot), Numbers(100, 240));
  const GrowingTable::Statistics counted = table_->statistics();
  EXPECT_EQ(counted.rows, 2000);
  EXPECT_EQ(counted.admissions, 100 + 240 * 50);
  EXPECT_EQ(counted.evictions, counted.admissions - 2000);
}

TEST_F(GrowingTableTest, AKeyThatWaitsTakesNoRow) {
  mark_.policy.admit_after = 2;
  for (int64_t i = 0; i < 100; ++i) Train(Range(i * 2000, i * 2000 + 2000), i + 1);
  EXPECT_EQ(table_->statistics().waiting, 200'000);
  EXPECT_LT(table_->statistics().bytes, 200'000 * 50);
}

TEST_F(GrowingTableTest, UpdatesWaitForASaveRatherThanCopyTheTable) {
  const Numbers keys = Range(0, 5000);
  Train(keys, 1);
  ResourceState state = Capture();
  Train(keys, 2);
  EXPECT_TRUE(IsVariableBusy(TryToTrain(keys, 3, nullptr)));
  std::thread waiting([&] { Train(keys, 3); });
  std::vector<Tensor> saved = Write(std::move(state));
  waiting.join();
  EXPECT_EQ(Counts({0, 4999}), Numbers({3, 3}));
  ASSERT_OK(Load(std::move(saved)));
  EXPECT_EQ(Counts(keys), Numbers(5000, 1));
}

TEST_F(GrowingTableTest, GoesOnFromItsStateAfterARestart) {
  ASSERT_OK(Load(Write(Capture())));  // Before it has a layout.
  mark_.policy = {2, 3, 0, 9};
  for (const Numbers& keys : {Numbers{1, 2}, {1, 2, 3}, {3}, {3}, {4}}) {
    Train(keys, table_->statistics().last_step + 1);
  }
  std::vector<Tensor> values = Write(Capture());
  EXPECT_TRUE(absl::IsDataLoss(Load({values.begin(), values.end() - 1})));
  ASSERT_OK(Load(std::move(values)));
  EXPECT_EQ(table_->name(), "items");
  EXPECT_EQ(table_->statistics().last_step, 5);
  EXPECT_EQ(table_->statistics().evictions, 2);
  Train({4}, 6);
  EXPECT_EQ(Counts({1, 2, 3, 4}), Numbers({0, 0, 2, 1}));
  Train({}, 7);
  EXPECT_EQ(Counts({3, 4}), Numbers({0, 1}));
}

TEST_F(GrowingTableTest, ItsStateDiffersOnlyWhereRowsHaveChanged) {
  Train(Range(0, 1000), 1);
  const std::vector<Tensor> before = Write(Capture());
  Train({7, 1000}, 2);
  ResourceState state = Capture();
  Train(Range(500, 1000), 3);
  const std::vector<Tensor> after = Write(std::move(state));
  ASSERT_EQ(before.size(), after.size());
  int64_t changed = 0;
  for (size_t i = 1; i < before.size(); ++i) {
    for (size_t at = 0; at < after[i].num_bytes(); ++at) {
      changed += at >= before[i].num_bytes() || before[i].data()[at] != after[i].data()[at] ? 1 : 0;
    }
  }
  EXPECT_GT(changed, kDim * 4);
  EXPECT_LT(changed, 2 * kDim * 4);
}

}  // namespace
}  // namespace tensord
