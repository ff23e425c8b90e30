// The comparison of every op with stock TensorFlow is in tests/interop/test_ops_math.py.
#include "tensord/lib/kernels/math/math_ops.h"

#include <cmath>
#include <cstdint>
#include <iterator>
#include <limits>
#include <random>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/lib/kernels/math/activation.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using testing::ElementsAre;
using testing::FloatEq;

constexpr int64_t kInt64Max = std::numeric_limits<int64_t>::max();
constexpr int32_t kInt32Min = std::numeric_limits<int32_t>::min();

Tensor Floats(const std::vector<float>& values) { return Tensor::Vector<float>(values); }
Tensor Ints(const std::vector<int32_t>& values) { return Tensor::Vector<int32_t>(values); }
Tensor Zeros(const Shape& shape) { return Tensor::Zeros(DataType::kFloat, shape).value(); }

// The place in `part` of the element that is at `index` in `whole`, to which `part` broadcasts.
int64_t SourceIndex(const Shape& part, const Shape& whole, int64_t index) {
  int64_t source = 0;
  int64_t stride = 1;
  for (int back = 1; back <= part.rank(); ++back) {
    const int64_t dim = whole[whole.rank() - back];
    if (part[part.rank() - back] != 1) source += index % dim * stride;
    stride *= part[part.rank() - back];
    index /= dim;
  }
  return source;
}

class MathOpsTest : public testing::Test {
 protected:
  // Up to four axes, of lengths on both sides of the kernels' blocks.
  Shape RandomShape() {
    constexpr int64_t kLengths[] = {1, 2, 3, 5, 17, 130, 1025, 9000};
    Shape shape;
    for (int rank = static_cast<int>(random_() % 5); rank > 0; --rank) {
      const int64_t length = kLengths[random_() % std::size(kLengths)];
      if (shape.num_elements() * length < 20000) shape.Append(length);
    }
    return shape;
  }

  Shape WithRandomOnes(Shape shape) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (random_() % 2 == 0) shape[axis] = 1;
    }
    return shape;
  }

  // Small whole numbers, on which arithmetic is exact.
  Tensor RandomTensor(const Shape& shape) {
    Tensor tensor = Zeros(shape);
    for (float& value : tensor.mutable_span<float>()) value = static_cast<float>(random_() % 100);
    return tensor;
  }

  Tensor As(DataType dtype, const Tensor& tensor) {
    return CastTensor(tensor, dtype, pool()).value();
  }
  std::vector<float> AsFloats(const Tensor& tensor) {
    return ValuesOf<float>(As(DataType::kFloat, tensor));
  }
  ThreadPool& pool() { return *tester_.step().pool; }

  std::mt19937 random_{1};
  KernelTester tester_{RegisterMathOps};
};

TEST_F(MathOpsTest, BroadcastingReadsTheRightElements) {
  for (int trial = 0; trial < 300; ++trial) {
    const Shape whole = RandomShape();
    const Tensor x = RandomTensor(WithRandomOnes(whole));
    const Tensor y =
        RandomTensor(WithRandomOnes(whole).Sub(trial % 2 * whole.rank() / 2, whole.rank()));
    const DataType dtype = trial % 3 == 0 ? DataType::kDouble : DataType::kFloat;
    ASSERT_OK_AND_ASSIGN(const Tensor z, tester_.RunOne("Sub", {As(dtype, x), As(dtype, y)}));
    std::vector<float> want(z.num_elements());
    for (int64_t i = 0; i < z.num_elements(); ++i) {
      want[i] = x.data<float>()[SourceIndex(x.shape(), z.shape(), i)] -
                y.data<float>()[SourceIndex(y.shape(), z.shape(), i)];
    }
    ASSERT_EQ(AsFloats(z), want) << x.shape().ToString() << y.shape().ToString();
  }
}

TEST_F(MathOpsTest, SumsOverAnySetOfAxes) {
  for (int trial = 0; trial < 300; ++trial) {
    const Tensor x = RandomTensor(RandomShape());
    const Shape kept = WithRandomOnes(x.shape());
    std::vector<int32_t> axes;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (kept[axis] == 1) axes.push_back(axis - trial % 2 * x.rank());
    }
    std::vector<float> want(kept.num_elements());
    for (int64_t i = 0; i < x.num_elements(); ++i)
      want[SourceIndex(kept, x.shape(), i)] += x.data<float>()[i];
    const DataType dtype = trial % 3 == 0 ? DataType::kInt64 : DataType::kFloat;
    ASSERT_OK_AND_ASSIGN(const Tensor sum, tester_.RunOne("Sum", {As(dtype, x), Ints(axes)},
                                                          {{"keep_dims", "true"}}));
    ASSERT_EQ(sum.shape(), kept);
    ASSERT_EQ(AsFloats(sum), want) << x.shape().ToString() << kept.ToString();
  }
}

TEST_F(MathOpsTest, LongMeansStayAccurate) {
  const Tensor tenths = Floats(std::vector<float>(3 << 20, 0.1));
  for (const Shape& shape : {Shape{3 << 20}, Shape{1 << 20, 3}, Shape{3 << 10, 1 << 10}}) {
    ASSERT_OK_AND_ASSIGN(const Tensor mean,
                         tester_.RunOne("Mean", {tenths.Reshaped(shape), Ints({0})}));
    EXPECT_NEAR(mean.scalar<float>(), 0.1, 2e-7) << shape.ToString();
  }
}

TEST_F(MathOpsTest, AnInputIsOverwrittenOnlyIfNoOneElseHoldsIt) {
  for (const char* op : {"Tanh", "Relu", "Softmax"}) {
    std::vector<Tensor> inputs;
    inputs.push_back(Floats({-1, 2}));
    const char* const address = inputs[0].data();
    ASSERT_OK_AND_ASSIGN(const Tensor copied, tester_.RunOne(op, inputs));
    EXPECT_THAT(ValuesOf<float>(inputs[0]), ElementsAre(-1, 2)) << op;
    ASSERT_OK_AND_ASSIGN(const Tensor in_place, tester_.RunOne(op, std::move(inputs)));
    EXPECT_EQ(in_place.data(), address) << op;
    EXPECT_EQ(ValuesOf<float>(in_place), ValuesOf<float>(copied)) << op;
  }
}

TEST_F(MathOpsTest, AddNMayReuseItsSecondInput) {
  const Tensor shared = Floats(std::vector<float>(5000, 1));
  std::vector<Tensor> terms = {shared, shared, shared};
  terms[1] = Floats(std::vector<float>(5000, 10));
  ASSERT_OK_AND_ASSIGN(const Tensor sum, tester_.RunOne("AddN", std::move(terms)));
  EXPECT_EQ(ValuesOf<float>(sum), std::vector<float>(5000, 12));
}

TEST_F(MathOpsTest, TheLowestIntegerDividesByMinusOne) {
  for (const auto& [op, want] :
       {std::pair("Div", kInt32Min), {"FloorDiv", kInt32Min}, {"Mod", 0}, {"FloorMod", 0}}) {
    ASSERT_OK_AND_ASSIGN(const Tensor z, tester_.RunOne(op, {Ints({kInt32Min}), Ints({-1})}));
    EXPECT_THAT(ValuesOf<int32_t>(z), ElementsAre(want)) << op;
  }
}

TEST_F(MathOpsTest, PrivateOpsOfStockRun) {
  const Tensor x = Floats({-1, 4});
  ASSERT_OK_AND_ASSIGN(
      const Tensor composed,
      tester_.RunOne("_UnaryOpsComposition", {x}, {{"op_names", "['Abs', 'Sqrt', 'Neg']"}}));
  EXPECT_THAT(ValuesOf<float>(composed), ElementsAre(-1, -2));
  EXPECT_ERROR(tester_.RunOne("_UnaryOpsComposition", {x}, {{"op_names", "['Abs', 'Mul']"}}),
               kInvalidArgument, "Mul");
  ASSERT_OK_AND_ASSIGN(const Tensor swish, tester_.RunOne("_MklSwish", {x}));
  EXPECT_THAT(ValuesOf<float>(swish), ElementsAre(FloatEq(-0.26894142), FloatEq(3.92805516)));
  ASSERT_OK_AND_ASSIGN(const Tensor mish, tester_.RunOne("_MklFusedMish", {x}));
  EXPECT_THAT(ValuesOf<float>(mish), ElementsAre(FloatEq(-0.30340146), FloatEq(3.99741281)));
}

TEST_F(MathOpsTest, TopKPutsNanLastAndTiesInOrder) {
  std::vector<float> values(100, std::nanf(""));
  values[7] = -0.f;
  values[50] = 0;
  values[99] = 1;
  ASSERT_OK_AND_ASSIGN(const auto top, tester_.Run("TopKV2", {Floats(values), Tensor::Scalar(5)}));
  EXPECT_THAT(ValuesOf<int32_t>(top[1]), ElementsAre(99, 7, 50, 0, 1));
}

TEST_F(MathOpsTest, BadInputIsNamed) {
  const Tensor pair = Floats({1, 2});
  const Tensor two = Tensor::Scalar(2);
  const Tensor huge_id = Tensor::Vector<int64_t>({0, kInt64Max});
  const struct {
    const char* op;
    std::vector<Tensor> inputs;
    const char* message;
  } cases[] = {
      {"Mul", {pair, Floats({1, 2, 3})}, "Incompatible shapes: [2] vs. [3]"},
      {"Mul", {Zeros({0, 1LL << 40, 1}), Zeros({0, 1, 1LL << 40})}, "too large"},
      {"FloorMod", {two, Ints({1, 0})}, "Integer division by zero"},
      {"Sum", {pair, Ints({kInt32Min})}, "Invalid reduction dimension"},
      {"Softmax", {Tensor::Scalar(1.f)}, ">= 1 dimension"},
      {"SegmentSum", {pair, huge_id}, "too large"},
      {"UnsortedSegmentSum", {pair, huge_id, two}, "out of range [0, 2)"},
      {"SparseSegmentSum", {pair, Ints({2}), Ints({0})}, "indices[0] == 2 out of range"},
      {"SparseSegmentSumGrad", {pair, Ints({0}), Ints({-1}), two}, "segment_ids[0] == -1"},
      {"SparseSoftmaxCrossEntropyWithLogits", {Zeros({2, 3}), huge_id}, "valid range of [0, 3)"},
  };
  for (const auto& bad : cases)
    EXPECT_ERROR(tester_.Run(bad.op, bad.inputs), kInvalidArgument, bad.message);
}

TEST_F(MathOpsTest, EmptyTensorsWithHugeAxesTakeNoTime) {
  const Tensor empty = Zeros({1LL << 60, 0});
  EXPECT_OK(tester_.Run("Softmax", {empty}));
  EXPECT_OK(tester_.Run("Cumsum", {empty, Tensor::Scalar(0)}));
  EXPECT_OK(tester_.Run("ArgMax", {empty, Tensor::Scalar(0)}));
  EXPECT_OK(tester_.Run("Sum", {empty, Ints({0})}));
  EXPECT_OK(tester_.Run("TopKV2", {empty, Tensor::Scalar(0)}));
  EXPECT_OK(tester_.Run("SparseSegmentMeanGrad", {empty, Ints({}), Ints({}), Tensor::Scalar(1)}));
  EXPECT_ERROR(tester_.Run("Sum", {empty, Ints({1})}), kResourceExhausted, "OOM");
}

TEST_F(MathOpsTest, CastsChainThroughWiderTypes) {
  const Tensor x = As(DataType::kHalf, Floats({-2.5, 0, 300}));
  EXPECT_THAT(ValuesOf<uint8_t>(As(DataType::kUint8, x)), ElementsAre(254, 0, 44));
  EXPECT_THAT(AsFloats(As(DataType::kBFloat16, As(DataType::kComplex64, x))),
              ElementsAre(-2.5, 0, 300));
  EXPECT_ERROR(CastTensor(x, DataType::kString, pool()), kUnimplemented, "half to string");
}

TEST_F(MathOpsTest, AFusedActivationFollowsTheBias) {
  ASSERT_OK_AND_ASSIGN(const Activation leaky, Activation::Named("LeakyRelu", 0.5));
  std::vector<float> matrix = {1, 2, -5, 20};
  const float bias[] = {1, -10};
  leaky.AddBiasAndApply(matrix.data(), 2, 2, bias, pool());
  EXPECT_THAT(matrix, ElementsAre(2, -4, -2, 10));
  EXPECT_ERROR(Activation::Named("Mul"), kUnimplemented, "Mul");
}

}  // namespace
}  // namespace tensord
