#include "tensord/lib/kernels/embedding/embedding_ops.h"

#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/lib/kernels/state/scatter_ops.h"
#include "tensord/lib/kernels/state/variable_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

class EmbeddingOpsTest : public testing::Test {
 protected:
  // For two shards on two devices, with rows of 16 floats.
  absl::StatusOr<std::vector<Tensor>> Plan(const Tensor& positions, const Tensor& segments,
                                           const Tensor& shards,
                                           const std::string& parts = "[0, 1]") {
    return tester_.Run("_PlanPooling", {positions, segments, shards},
                       {{"N", "2"},
                        {"num_weights", "0"},
                        {"part_of_shard", parts},
                        {"combiner", "'mean'"},
                        {"row_bytes", "64"}});
  }

  absl::StatusOr<Tensor> SumTableRows(const Tensor& table, const Tensor& ids, const Tensor& picks,
                                      const Tensor& targets) {
    return tester_.RunOne("_SumTableRows", {table, ids, picks, targets},
                          {{"N", "1"}, {"Ttables", "DT_FLOAT"}, {"num_factors", "0"}});
  }

  KernelTester tester_{RegisterEmbeddingOps, RegisterScatterOps};
};

TEST_F(EmbeddingOpsTest, ThePlanPoolsOnlyWhereSumsAreFewerThanRows) {
  // Shard 0 has three rows for one segment, and shard 1 one row for three.
  ASSERT_OK_AND_ASSIGN(
      const std::vector<Tensor> plan,
      Plan(Ints({0, 1, 2, 3, 1, 1}), Ints({0, 0, 0, 0, 2, 3}), Ints({0, 1, 0, 0})));
  EXPECT_THAT(ValuesOf<int32_t>(plan[0]), ElementsAre(0, 1, 2));
  EXPECT_THAT(ValuesOf<int32_t>(plan[2]), ElementsAre(0, 0, 0));
  EXPECT_THAT(ValuesOf<int32_t>(plan[1]), ElementsAre(0));
  EXPECT_THAT(ValuesOf<int32_t>(plan[3]), ElementsAre(0));
  EXPECT_THAT(ValuesOf<int32_t>(plan[6]), ElementsAre(0, 1, 1, 1));
  EXPECT_THAT(ValuesOf<int64_t>(plan[7]), ElementsAre(0, 0, 2, 3));
  EXPECT_THAT(ValuesOf<float>(plan[8]), ElementsAre(0.25, 0.25, 1, 1));
  EXPECT_THAT(ValuesOf<int64_t>(plan[9]), ElementsAre(4));
  EXPECT_THAT(ValuesOf<int32_t>(plan[10]), ElementsAre(1, 1));
}

TEST_F(EmbeddingOpsTest, OnlySumsOfNoTermOrSeveralAreSpreadIntoNewRows) {
  const auto spread = [&](const Tensor& targets) {
    return tester_.Run("_SpreadRows",
                       {Floats({1, 20}), Ints({1, 0, 1, 0}), targets, Tensor::Scalar(4)});
  };
  ASSERT_OK_AND_ASSIGN(const std::vector<Tensor> result, spread(Ints({3, 0, 0, 2})));
  EXPECT_THAT(ValuesOf<float>(result[0]), ElementsAre(1, 20, 21, 0));
  EXPECT_THAT(ValuesOf<int32_t>(result[1]), ElementsAre(2, 3, 0, 1));
  EXPECT_ERROR(spread(Ints({3, 0, 0, 4})), kInvalidArgument, "not in [0, 4)");
}

TEST_F(EmbeddingOpsTest, InputsThatNoPassWouldGiveAreRefused) {
  const Tensor one = Ints({0});
  EXPECT_ERROR(Plan(Ints({1}), one, one), kInvalidArgument, "indices[0] = 1");
  EXPECT_ERROR(Plan(one, Ints({}), one), kInvalidArgument, "one length");
  EXPECT_ERROR(Plan(one, one, Ints({2})), kInvalidArgument, "partitions[0] = 2");
  EXPECT_ERROR(Plan(one, one, one, "[0, 2]"), kInvalidArgument, "part_of_shard");
  const Tensor table = Floats({1, 2});
  EXPECT_ERROR(SumTableRows(table, Ints({2}), one, one), kInvalidArgument, "not in [0, 2)");
  EXPECT_ERROR(SumTableRows(table, one, Ints({1}), one), kInvalidArgument, "not in [0, 1)");
  EXPECT_ERROR(SumTableRows(table, one, one, Ints({-1})), kInvalidArgument, "must be >= 0");
  EXPECT_ERROR(SumTableRows(Tensor::Scalar(1.0F), one, one, one), kInvalidArgument, "at least 1");
  EXPECT_ERROR(
      tester_.Run("_SumRows", {table, one, Ints({3}), Tensor::Scalar(3)}, {{"num_factors", "0"}}),
      kInvalidArgument, "not in [0, 3)");
}

TEST_F(EmbeddingOpsTest, TheDistinctIdsAreChosenIfManyRepeatAndNoneIsBad) {
  const auto choose = [&](int count, const std::string& num_rows) {
    const Tensor ids = Ints(std::vector<int32_t>(count, 7));
    return tester_.Run("_ChooseIds", {ids}, {{"num_handles", "0"}, {"num_rows", num_rows}}).value();
  };
  EXPECT_THAT(ValuesOf<int32_t>(choose(1000, "8")[0]), ElementsAre(7));
  EXPECT_THAT(ValuesOf<int32_t>(choose(100, "7")[1]), IsEmpty());
  EXPECT_THAT(ValuesOf<int32_t>(choose(3, "8")[0]), ElementsAre(7, 7, 7));
}

TEST_F(EmbeddingOpsTest, ASumSeesNoRowHalfUpdated) {
  constexpr int kRows = 8;
  constexpr int kWidth = 512;
  constexpr int kThreads = 6;
  constexpr int kTurns = 100;
  const Tensor table = RefTo(Tensor::Zeros(DataType::kFloat, {kRows, kWidth}).value());
  const Tensor all = Ints({0, 1, 2, 3, 4, 5, 6, 7});
  const Tensor zeros = Ints(std::vector<int32_t>(kRows));
  std::vector<std::thread> threads(kThreads);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int turn = 0; turn < kTurns; ++turn) {
        ASSERT_OK(tester_.Run("ScatterAdd", {table, all, Tensor::Scalar(1.0F)}));
        ASSERT_OK_AND_ASSIGN(const Tensor sum, SumTableRows(table, all, all, zeros));
        ASSERT_THAT(ValuesOf<float>(sum), Each(sum.scalar<float>()));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  ASSERT_OK_AND_ASSIGN(const Tensor sum, SumTableRows(table, all, all, zeros));
  EXPECT_THAT(ValuesOf<float>(sum), Each(kRows * kThreads * kTurns));
}

}  // namespace
}  // namespace tensord
