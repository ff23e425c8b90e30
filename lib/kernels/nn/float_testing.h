// Checks float kernels, which are vectorized, against the same op on doubles, which is not.
#ifndef TENSORD_LIB_KERNELS_NN_FLOAT_TESTING_H_
#define TENSORD_LIB_KERNELS_NN_FLOAT_TESTING_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/platform/status_testing.h"

namespace tensord {

// Small whole numbers, so that sums are exact in any order and maxima often tie.
inline Tensor WholeFloats(const Shape& shape) {
  Tensor tensor = Tensor::Allocate(DataType::kFloat, shape).value();
  auto state = static_cast<uint32_t>(tensor.num_elements());
  for (float& value : tensor.mutable_span<float>()) {
    state = state * 1664525 + 1013904223;
    value = static_cast<float>(state >> 29) - 4;
  }
  return tensor;
}

inline Tensor SizesOf(const Shape& shape) {
  const std::vector<int32_t> sizes(shape.dims().begin(), shape.dims().end());
  return Tensor::Vector<int32_t>(sizes);
}

// Returns the float result.
inline Tensor ExpectSameAsDouble(KernelTester& tester, std::string_view op,
                                 std::vector<Tensor> inputs, const KernelTester::AttrTexts& attrs) {
  ThreadPool& pool = *tester.step().pool;
  const absl::StatusOr<Tensor> narrow = tester.RunOne(op, inputs, attrs);
  for (Tensor& input : inputs) {
    if (input.dtype() == DataType::kFloat) input = *CastTensor(input, DataType::kDouble, pool);
  }
  const absl::StatusOr<Tensor> wide = tester.RunOne(op, inputs, attrs);
  EXPECT_OK(narrow) << op;
  EXPECT_OK(wide) << op;
  if (!narrow.ok() || !wide.ok()) return {};
  EXPECT_EQ(narrow->shape(), wide->shape()) << op;
  EXPECT_EQ(ValuesOf<float>(*narrow), ValuesOf<float>(*CastTensor(*wide, DataType::kFloat, pool)))
      << op;
  return *narrow;
}

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_FLOAT_TESTING_H_
