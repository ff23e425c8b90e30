// Arithmetic is compiled for a few wide types only. A kernel of a narrower type converts its inputs
// up and its results back. Integers wrap to the same bits; half and bfloat16 are rounded once.
#ifndef TENSORD_LIB_KERNELS_MATH_COMPUTE_TYPE_H_
#define TENSORD_LIB_KERNELS_MATH_COMPUTE_TYPE_H_

#include <cstdint>

#include "tensord/lib/framework/kernel.h"
#include "tensord/lib/framework/types.h"

namespace tensord {

inline constexpr Types<Complex64, Complex128> kComplexTypes;
inline constexpr auto kNumberTypes = kRealTypes | kComplexTypes;

// What kRealTypes and kNumberTypes are computed in.
inline constexpr Types<float, double, int32_t, int64_t, uint64_t> kWideRealTypes;
inline constexpr auto kWideNumberTypes = kWideRealTypes | Types<Complex128>();

constexpr DataType ComputeType(DataType dtype) {
  switch (dtype) {
    case DataType::kHalf:
    case DataType::kBFloat16:
      return DataType::kFloat;
    case DataType::kInt8:
    case DataType::kUint8:
    case DataType::kInt16:
    case DataType::kUint16:
      return DataType::kInt32;
    case DataType::kUint32:
      return DataType::kInt64;
    case DataType::kComplex64:
      return DataType::kComplex128;
    default:
      return dtype;
  }
}

// The attr "T", or bool for the logical ops, which have none.
DataType ElementType(const Attrs& attrs);

// Runs `kernel` with the inputs of type `narrow` widened. Of its first `data_outputs` outputs,
// those of the wide type are converted back.
absl::Status ComputeWidened(const Kernel& kernel, DataType narrow, int data_outputs,
                            Context& context);

// The kernel K, which then sees only compute types.
template <typename K, int kDataOutputs = 1>
class Widened {
 public:
  explicit Widened(const Attrs& attrs)
      : kernel_(attrs), dtype_(ElementType(attrs)), is_wide_(ComputeType(dtype_) == dtype_) {}

  absl::Status operator()(Context& context) const {
    return is_wide_ ? kernel_.Compute(context)
                    : ComputeWidened(kernel_, dtype_, kDataOutputs, context);
  }

 private:
  BoundKernel<K> kernel_;
  DataType dtype_;
  bool is_wide_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_COMPUTE_TYPE_H_
