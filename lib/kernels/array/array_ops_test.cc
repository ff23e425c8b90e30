// One example of each op, and the inputs that would crash stock or that it cannot be given.
// tests/interop/test_ops_array.py compares many more with stock.
#include "tensord/lib/kernels/array/array_ops.h"

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/lib/framework/variable.h"
#include "tensord/lib/kernels/array/tensor_text.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
constexpr int64_t kMin = std::numeric_limits<int64_t>::min();
constexpr auto Ints = MakeTensor<int32_t>;
constexpr auto Longs = MakeTensor<int64_t>;

Tensor Int(int32_t value) { return Tensor::Scalar(value); }
Tensor Long(int64_t value) { return Tensor::Scalar(value); }
Tensor Text(std::string value) { return Tensor::Scalar(std::move(value)); }
Tensor Vec(absl::Span<const int32_t> values) { return Tensor::Vector(values); }

struct Example {
  const char* op;
  std::vector<Tensor> inputs;
  const char* expected;  // All the outputs, or part of the error.
  KernelTester::AttrTexts attrs;
};

class ArrayOpsTest : public testing::Test {
 protected:
  void ExpectOutputs(const std::vector<Example>& examples) {
    for (const Example& example : examples) {
      SCOPED_TRACE(example.op);
      ASSERT_OK_AND_ASSIGN(const auto outputs,
                           tester_.Run(example.op, example.inputs, example.attrs));
      std::string text;
      for (const Tensor& output : outputs)
        text += (text.empty() ? "" : ", ") + SummarizeEdges(output, -1);
      EXPECT_EQ(absl::StrReplaceAll(text, {{"\n ", ""}}), example.expected);
    }
  }

  void ExpectErrors(const std::vector<Example>& examples) {
    for (const Example& example : examples) {
      EXPECT_ERROR(tester_.Run(example.op, example.inputs, example.attrs), kInvalidArgument,
                   example.expected)
          << example.op;
    }
  }

  KernelTester tester_{RegisterArrayOps};
  const Tensor matrix_ = Ints({2, 3}, {1, 2, 3, 4, 5, 6});
};

TEST_F(ArrayOpsTest, ShapesAreReadAndChanged) {
  ExpectOutputs({
      {"ShapeN", {matrix_, Int(1)}, "[2 3], []"},
      {"Size", {matrix_}, "6"},
      {"Reshape", {matrix_, Vec({-1, 2})}, "[[1 2][3 4][5 6]]"},
      {"ExpandDims", {Vec({1, 2}), Int(-1)}, "[[1][2]]"},
      {"Squeeze", {Ints({1, 2, 1}, {1, 2})}, "[1 2]"},
      {"Bitcast", {Int(258)}, "[2 1 0 0]", {{"type", "DT_UINT8"}}},
  });
}

TEST_F(ArrayOpsTest, TensorsAreMadeFromAFewValues) {
  ExpectOutputs({
      {"Fill", {Vec({2}), Text("a")}, R"(["a" "a"])"},
      {"OnesLike", {Vec({5, 6})}, "[1 1]"},
      {"Range", {Int(7), Int(0), Int(-3)}, "[7 4 1]"},
      {"Range", {Long(kMax), Long(kMin), Long(kMin)}, "[9223372036854775807 -1]"},
      {"OneHot", {Vec({1, 5}), Int(2), Int(1), Int(0)}, "[[0 1][0 0]]"},
      {"SparseToDense", {Vec({0, 2}), Vec({3}), Int(7), Int(1)}, "[7 1 7]"},
  });
}

TEST_F(ArrayOpsTest, TensorsAreJoinedAndCut) {
  ExpectOutputs({
      {"ConcatV2", {matrix_, Ints({2, 1}, {7, 8}), Int(1)}, "[[1 2 3 7][4 5 6 8]]"},
      {"Pack", {Vec({1, 2}), Vec({3, 4})}, "[[1 3][2 4]]", {{"axis", "1"}}},
      {"Unpack", {matrix_}, "[1 2 3], [4 5 6]", {{"num", "2"}}},
      {"SplitV", {Vec({1, 2, 3}), Vec({-1, 1}), Int(0)}, "[1 2], [3]", {{"num_split", "2"}}},
      {"Slice", {matrix_, Vec({1, 1}), Vec({1, -1})}, "[[5 6]]"},
      {"StridedSlice",
       {matrix_, Longs({1}, {kMax}), Longs({1}, {kMin}), Longs({1}, {kMin})},
       "[[4 5 6]]"},
      {"StridedSliceGrad", {Vec({4}), Vec({3}), Vec({0}), Vec({-2}), Vec({1, 2})}, "[0 2 0 1]"},
      {"DynamicPartition",
       {Vec({5, 6, 7}), Vec({1, 0, 1})},
       "[6], [5 7]",
       {{"num_partitions", "2"}}},
      {"DynamicStitch", {Vec({3, 0}), Vec({0}), Vec({5, 6}), Vec({7})}, "[7 0 0 5]"},
  });
}

TEST_F(ArrayOpsTest, ElementsAreRearranged) {
  ExpectOutputs({
      {"Transpose", {matrix_, Vec({1, 0})}, "[[1 4][2 5][3 6]]"},
      {"ReverseV2", {matrix_, Vec({-1})}, "[[3 2 1][6 5 4]]"},
      {"Roll", {matrix_, Int(-1), Int(1)}, "[[2 3 1][5 6 4]]"},
      {"Tile", {Vec({1, 2}), Vec({2})}, "[1 2 1 2]"},
      {"PadV2", {Vec({1}), Ints({1, 2}, {1, 2}), Int(9)}, "[9 1 9 9]"},
      {"MirrorPad",
       {Vec({1, 2, 3}), Ints({1, 2}, {2, 1})},
       "[3 2 1 2 3 2]",
       {{"mode", "'REFLECT'"}}},
      {"MirrorPadGrad",
       {Vec({1, 2, 4, 8}), Ints({1, 2}, {1, 1})},
       "[3 12]",
       {{"mode", "'SYMMETRIC'"}}},
      {"SpaceToBatchND", {Ints({1, 3}, {1, 2, 3}), Vec({2}), Ints({1, 2}, {0, 1})}, "[[1 3][2 0]]"},
  });
}

TEST_F(ArrayOpsTest, ElementsAreSearched) {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  ExpectOutputs({
      {"UniqueWithCounts", {Vec({7, 3, 7})}, "[7 3], [0 1 0], [2 1]"},
      {"Unique", {MakeTensor<float>({4}, {0.0F, nan, -0.0F, nan})}, "[0 nan nan], [0 1 0 2]"},
      {"ListDiff", {Vec({1, 2, 3, 1}), Vec({2})}, "[1 3 1], [0 2 3]"},
      {"Where", {Ints({2, 2}, {0, 5, 6, 0})}, "[[0 1][1 0]]"},
  });
}

TEST_F(ArrayOpsTest, StringsAreBuilt) { ExpectOutputs({}); }

TEST_F(ArrayOpsTest, SizesThatOverflowAreRefused) {
  const Tensor huge_but_empty = Ints({kMax, 0}, {});
  ExpectErrors({
      {"Reshape", {matrix_, Longs({3}, {kMax, kMax, -1})}, "requested shape"},
      {"Shape", {huge_but_empty}, "does not fit in an int32"},
      {"Tile", {matrix_, Longs({2}, {1, kMax})}, "too large"},
      {"Tile", {matrix_, Longs({2}, {kMax / 4, kMax / 4})}, "too large"},
      {"Pad", {Vec({1}), Longs({1, 2}, {kMax, kMax})}, "too large"},
      {"ConcatV2", {huge_but_empty, huge_but_empty, Int(0)}, "too large"},
      {"Range", {Long(kMin), Long(kMax), Long(1)}, "too many elements"},
      {"SplitV",
       {matrix_, Longs({2}, {kMax, kMax}), Int(0)},
       "must either match",
       {{"num_split", "2"}}},
      {"BatchToSpaceND", {Ints({0, 4}, {}), Longs({1}, {kMax}), Ints({1, 2}, {})}, "too large"},
  });
  EXPECT_ERROR(tester_.Run("Fill", {Longs({1}, {int64_t{1} << 50}), Int(0)}), kResourceExhausted,
               "OOM when allocating tensor with shape[1125899906842624]");
}

TEST_F(ArrayOpsTest, MessagesThatClientsMatchAreStocks) {
  ExpectErrors({
      {"Placeholder",
       {},
       "You must feed a value for placeholder tensor 'node' with dtype float",
       {{"dtype", "DT_FLOAT"}}},
      {"Assert",
       {Tensor::Scalar(false), Text("why"), matrix_},
       "assertion failed: [why] [[1 2 3][4...]...]",
       {{"summarize", "4"}}},
  });
}

TEST_F(ArrayOpsTest, AssertKeepsALongMessageWhole) {
  const std::string message(1 << 20, 'x');
  EXPECT_ERROR(tester_.Run("Assert", {Tensor::Scalar(false), Text(message)}), kInvalidArgument,
               message);
}

TEST_F(ArrayOpsTest, ShapeReadsThroughAReference) {
  const auto variable = std::make_shared<Variable>("v", DataType::kInt32, matrix_);
  ExpectOutputs({{"Shape", {Tensor::Scalar(variable)}, "[2 3]"}});
}

}  // namespace
}  // namespace tensord
