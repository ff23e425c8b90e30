// What cannot be compared with stock, since stock crashes on it, refuses it or gets it wrong.
#include "tensord/lib/kernels/strings/strings_ops.h"

#include <cstdint>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using testing::ElementsAre;

Tensor Text(const std::string& text) { return Tensor::Scalar(text); }
Tensor Longs(const std::vector<int64_t>& values) { return Tensor::Vector<int64_t>(values); }

class StringsOps : public testing::Test {
 protected:
  KernelTester tester_{RegisterStringsOps};
};

TEST_F(StringsOps, AsStringRefusesAnAbsurdWidth) {
  EXPECT_ERROR(tester_.Run("AsString", {Tensor::Scalar(1)}, {{"width", "2000000000"}}),
               kInvalidArgument, "at most");
}

TEST_F(StringsOps, ChangingCaseGoesOnPastAZeroByte) {
  ASSERT_OK_AND_ASSIGN(const Tensor upper, tester_.RunOne("StringUpper", {Text({"é\0ß", 5})},
                                                          {{"encoding", "'utf-8'"}}));
  EXPECT_THAT(ValuesOf<std::string>(upper), ElementsAre(std::string("É\0SS", 5)));
}

TEST_F(StringsOps, SubstrBroadcastsAtAnyRank) {
  ASSERT_OK_AND_ASSIGN(const Tensor parts,
                       tester_.RunOne("Substr", {MakeTensor<std::string>({2, 1, 1}, {"ab", "cd"}),
                                                 Longs({0, 1}), Longs({INT64_MAX, INT64_MIN})}));
  EXPECT_EQ(parts.shape(), Shape({2, 1, 2}));
  EXPECT_THAT(ValuesOf<std::string>(parts), ElementsAre("ab", "b", "cd", "d"));
}

TEST_F(StringsOps, AByteOrderMarkAloneIsNoCharacter) {
  ASSERT_OK_AND_ASSIGN(const Tensor splits, tester_.RunOne("UnicodeDecode", {Text("\xFF\xFE")},
                                                           {{"input_encoding", "'UTF-16'"}}));
  EXPECT_THAT(ValuesOf<int64_t>(splits), ElementsAre(0, 0));
}

TEST_F(StringsOps, ALegacyEncodingGoesOnPastMalformedBytes) {
  ASSERT_OK_AND_ASSIGN(const std::vector<Tensor> decoded,
                       tester_.Run("UnicodeDecodeWithOffsets", {Text("\xFF\x8F\x70\x8F")},
                                   {{"input_encoding", "'shift_jis'"}}));
  EXPECT_THAT(ValuesOf<int32_t>(decoded[1]), ElementsAre(0xFFFD, U'術', 0xFFFD));
  EXPECT_THAT(ValuesOf<int64_t>(decoded[2]), ElementsAre(0, 1, 3));
}

TEST_F(StringsOps, ACrossCostsNothingForEmptyRows) {
  constexpr int64_t kRows = int64_t{1} << 60;
  ASSERT_OK_AND_ASSIGN(
      const std::vector<Tensor> crossed,
      tester_.Run(
          "SparseCrossV2",
          {MakeTensor<int64_t>({1, 2}, {kRows - 1, 0}), Longs({7}), Longs({kRows, 1}), Text("")},
          {{"N", "1"}, {"sparse_types", "[DT_INT64]"}, {"dense_types", "[]"}}));
  EXPECT_THAT(ValuesOf<int64_t>(crossed[0]), ElementsAre(kRows - 1, 0));
  EXPECT_THAT(ValuesOf<std::string>(crossed[1]), ElementsAre("7"));
}

TEST_F(StringsOps, RaggedCrossChecksItsSplits) {
  const KernelTester::AttrTexts attrs = {{"Nsparse", "0"},
                                         {"input_order", "'R'"},
                                         {"hashed_output", "false"},
                                         {"num_buckets", "0"},
                                         {"hash_key", "0"},
                                         {"ragged_values_types", "[DT_INT64]"},
                                         {"ragged_splits_types", "[DT_INT64]"},
                                         {"sparse_values_types", "[]"},
                                         {"dense_types", "[]"},
                                         {"out_values_type", "DT_STRING"},
                                         {"out_row_splits_type", "DT_INT64"}};
  EXPECT_OK(tester_.Run("RaggedCross", {Longs({7, 8}), Longs({0, 2})}, attrs));
  for (const Tensor& splits : {Longs({}), Longs({-1, 2}), Longs({0, 3}), Longs({0, 2, 1, 2})}) {
    EXPECT_ERROR(tester_.Run("RaggedCross", {Longs({7, 8}), splits}, attrs), kInvalidArgument,
                 "Invalid RaggedTensor");
  }
}

}  // namespace
}  // namespace tensord
