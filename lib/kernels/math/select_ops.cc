#include "tensord/lib/kernels/math/select_ops.h"

#include <cstdint>
#include <string>

#include "tensord/lib/framework/resource_handle.h"
#include "tensord/lib/framework/variant.h"
#include "tensord/lib/kernels/math/broadcast.h"

namespace tensord {
namespace {

constexpr double kNanosPerElement = 0.3;

// Masks, because a branch on random conditions is mispredicted half the time.
template <typename Word>
void SelectBits(const Row& row) {
  const auto* const condition = static_cast<const uint8_t*>(row.in[0]);
  const auto* const then = static_cast<const Word*>(row.in[1]);
  const auto* const otherwise = static_cast<const Word*>(row.in[2]);
  auto* const out = static_cast<Word*>(row.out);
  const int64_t size = row.size;
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) {
    const Word mask = condition[i] != 0 ? ~Word{0} : 0;
    out[i] = (then[i] & mask) | (otherwise[i] & ~mask);
  }
}

template <typename T>
void SelectObjects(const Row& row) {
  for (int64_t i = 0; i < row.size; ++i) {
    const void* const chosen =
        static_cast<const uint8_t*>(row.in[0])[i] != 0 ? row.in[1] : row.in[2];
    static_cast<T*>(row.out)[i] = static_cast<const T*>(chosen)[i];
  }
}

RowFunction SelectRow(DataType dtype) {
  if (dtype == DataType::kString) return SelectObjects<std::string>;
  if (dtype == DataType::kResource) return SelectObjects<ResourceHandle>;
  if (dtype == DataType::kVariant) return SelectObjects<Variant>;
  switch (DataTypeSize(dtype)) {
    case 1:
      return SelectBits<uint8_t>;
    case 2:
      return SelectBits<uint16_t>;
    case 4:
      return SelectBits<uint32_t>;
    case 8:
      return SelectBits<uint64_t>;
    default:
      return SelectObjects<Complex128>;
  }
}

absl::StatusOr<Tensor> Choose(Context& context, const Shape& shape, const Tensor& condition,
                              const Tensor& then, const Tensor& otherwise) {
  ASSIGN_OR_RETURN(Tensor result, context.ReuseOrAllocate({1, 2}, then.dtype(), shape));
  MapElements({SelectRow(then.dtype()), nullptr, kNanosPerElement}, {&condition, &then, &otherwise},
              result, context.pool());
  return result;
}

// The condition is for the whole tensor, for each row, or for each element.
struct Select {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& condition, const Tensor& then,
                                    const Tensor& otherwise) const {
    if (then.shape() != otherwise.shape()) {
      return InvalidArgument("'then' and 'else' must have the same size, but received: ",
                             then.shape(), " vs. ", otherwise.shape());
    }
    if (condition.rank() == 0) return condition.scalar<bool>() ? then : otherwise;
    if (condition.shape() == then.shape())
      return Choose(context, then.shape(), condition, then, otherwise);
    if (condition.rank() != 1 || then.rank() == 0 || condition.dim(0) != then.dim(0)) {
      return InvalidArgument("The condition must be a scalar, or match the shape ", then.shape(),
                             " of 'then' or its first dimension, got ", condition.shape());
    }
    Shape column = condition.shape();
    while (column.rank() < then.rank()) column.Append(1);
    return Choose(context, then.shape(), condition.Reshaped(column), then, otherwise);
  }
};

struct SelectV2 {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& condition, const Tensor& then,
                                    const Tensor& otherwise) const {
    if (condition.rank() == 0 && then.shape() == otherwise.shape())
      return condition.scalar<bool>() ? then : otherwise;
    ASSIGN_OR_RETURN(Shape shape, BroadcastShapes(then.shape(), otherwise.shape()));
    ASSIGN_OR_RETURN(shape, BroadcastShapes(condition.shape(), shape));
    return Choose(context, shape, condition, then, otherwise);
  }
};

}  // namespace

void RegisterSelectOps(OpRegistry& ops) { ops.Add<Select>("Select").Add<SelectV2>("SelectV2"); }

}  // namespace tensord
