#include "tensord/lib/kernels/math/cast.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include "absl/base/casts.h"
#include "tensord/lib/framework/coded_types.h"
#include "tensord/lib/kernels/math/float8.h"
#include "tensord/lib/kernels/math/row_caster.h"

namespace tensord {
namespace {

constexpr double kNanosPerElement = 0.3;

// Zero for a type that is not a real float.
int SignificantBits(DataType dtype) {
  switch (dtype) {
    case DataType::kDouble:
      return std::numeric_limits<double>::digits;
    case DataType::kFloat:
      return std::numeric_limits<float>::digits;
    case DataType::kHalf:
      return 11;
    case DataType::kBFloat16:
      return 8;
    default:
      return IsFloat8(dtype) ? Float8SignificantBits(dtype) : 0;
  }
}

template <typename T, typename Bits>
void ClearLowBits(void* values, int64_t size, int count) {
  for (T& value : absl::MakeSpan(static_cast<T*>(values), size)) {
    if (std::isnan(+value)) continue;
    value = absl::bit_cast<T>(static_cast<Bits>(absl::bit_cast<Bits>(value) >> count << count));
  }
}

// A new tensor that `convert(in, count, out)` fills.
template <typename Convert>
absl::StatusOr<Tensor> MapRuns(const Tensor& tensor, DataType dtype, ThreadPool& pool,
                               const Convert& convert) {
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(dtype, tensor.shape()));
  const int64_t from_size = DataTypeSize(tensor.dtype());
  const int64_t to_size = DataTypeSize(dtype);
  pool.ParallelFor(tensor.num_elements(), kNanosPerElement, [&](int64_t begin, int64_t end) {
    convert(tensor.data() + begin * from_size, end - begin,
            result.mutable_data() + begin * to_size);
  });
  return result;
}

}  // namespace

absl::Status CheckCast(DataType from, DataType to) {
  const auto is_castable = [](DataType dtype) {
    return TypeSet(kPlainTypes).contains(dtype) || IsCoded(dtype);
  };
  if (from == to || (is_castable(from) && is_castable(to))) return absl::OkStatus();
  return Unimplemented("Cast ", from, " to ", to, " is not supported");
}

absl::StatusOr<Tensor> CastTensor(const Tensor& tensor, DataType dtype, ThreadPool& pool) {
  const DataType from = tensor.dtype();
  if (from == dtype) return tensor;
  RETURN_IF_ERROR(CheckCast(from, dtype));
  return MapRuns(tensor, dtype, pool, RowCaster(from, dtype));
}

absl::StatusOr<Tensor> CastTensorTruncating(const Tensor& tensor, DataType dtype,
                                            ThreadPool& pool) {
  const int lost = SignificantBits(tensor.dtype()) - SignificantBits(dtype);
  const bool stock_rounds = dtype == DataType::kBFloat16 && tensor.dtype() != DataType::kFloat;
  if (SignificantBits(dtype) == 0 || lost <= 0 || stock_rounds)
    return CastTensor(tensor, dtype, pool);
  if (tensor.dtype() == DataType::kBFloat16 || IsFloat8(tensor.dtype())) {
    ASSIGN_OR_RETURN(const Tensor wide, CastTensor(tensor, DataType::kFloat, pool));
    return CastTensorTruncating(wide, dtype, pool);
  }
  const RowCaster cast(tensor.dtype(), dtype);
  const int64_t from_size = DataTypeSize(tensor.dtype());
  return MapRuns(tensor, dtype, pool, [&](const char* in, int64_t size, char* out) {
    CastBuffer piece;
    for (int64_t first = 0; first < size; first += CastBuffer::kElements) {
      const int64_t count = std::min(CastBuffer::kElements, size - first);
      std::memcpy(piece.bytes, in + first * from_size, count * from_size);
      if (tensor.dtype() == DataType::kFloat) {
        ClearLowBits<float, uint32_t>(piece.bytes, count, lost);
      } else if (tensor.dtype() == DataType::kHalf) {
        ClearLowBits<Half, uint16_t>(piece.bytes, count, lost);
      } else {
        ClearLowBits<double, uint64_t>(piece.bytes, count, lost);
      }
      cast(piece.bytes, count, out + first * DataTypeSize(dtype));
    }
  });
}

}  // namespace tensord
