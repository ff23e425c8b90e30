#include "tensord/lib/kernels/math/conversion_ops.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/numeric/bits.h"
#include "tensord/lib/kernels/math/cast.h"

namespace tensord {
namespace {

struct Cast {
  explicit Cast(const Attrs& attrs) : dtype(attrs.Type("DstT")), truncates(attrs.Bool("Truncate")) {
    attrs.Reject(CheckCast(attrs.Type("SrcT"), dtype));
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& x) const {
    return truncates ? CastTensorTruncating(x, dtype, context.pool())
                     : CastTensor(x, dtype, context.pool());
  }

  DataType dtype;
  bool truncates;
};

struct Bucketize {
  static constexpr double kNanosPerElement = 10;

  explicit Bucketize(const Attrs& attrs) {
    const std::vector<float> floats = attrs.Floats("boundaries");
    boundaries.assign(floats.begin(), floats.end());
    if (!std::is_sorted(boundaries.begin(), boundaries.end())) {
      attrs.Reject(InvalidArgument("Expected sorted boundaries"));
    }
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(Tensor buckets, context.Allocate(DataType::kInt32, input.shape()));
    // As in stock, an integer is rounded to float before it is compared.
    const bool is_double = input.dtype() == DataType::kDouble;
    ASSIGN_OR_RETURN(
        const Tensor values,
        CastTensor(input, is_double ? input.dtype() : DataType::kFloat, context.pool()));
    context.pool().ParallelFor(
        values.num_elements(), kNanosPerElement, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            const double value = is_double ? values.data<double>()[i] : values.data<float>()[i];
            const auto above = std::upper_bound(boundaries.begin(), boundaries.end(), value);
            buckets.mutable_data<int32_t>()[i] = static_cast<int32_t>(above - boundaries.begin());
          }
        });
    return buckets;
  }

  std::vector<double> boundaries;
};

struct PopulationCount {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(Tensor counts, Tensor::Zeros(DataType::kUint8, input.shape()));
    const int size = DataTypeSize(input.dtype());
    context.pool().ParallelFor(input.num_elements(), size, [&](int64_t begin, int64_t end) {
      const uint8_t* byte = input.data<uint8_t>() + begin * size;
      for (uint8_t& count : counts.mutable_span<uint8_t>().subspan(begin, end - begin)) {
        for (int i = 0; i < size; ++i) count += absl::popcount(*byte++);
      }
    });
    return counts;
  }
};

}  // namespace

void RegisterConversionOps(OpRegistry& ops) {
  ops.Add<Cast>("Cast").Add<Bucketize>("Bucketize").Add<PopulationCount>("PopulationCount");
}

}  // namespace tensord
