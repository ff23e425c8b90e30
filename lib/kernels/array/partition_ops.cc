#include "tensord/lib/kernels/array/partition_ops.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/row_copier.h"

namespace tensord {
namespace {

// The shape of what each index stands for.
absl::StatusOr<Shape> RowShape(const Tensor& data, const Tensor& indices) {
  if (data.rank() < indices.rank() || data.shape().Sub(0, indices.rank()) != indices.shape()) {
    return InvalidArgument("The shape of the data, ", data.shape(),
                           ", must start with that of its indices, ", indices.shape());
  }
  return data.shape().Sub(indices.rank(), data.rank());
}

// Appends each element to its part. `next` has the end of each.
template <size_t kBytes>
void DealWords(const char* words, absl::Span<const int32_t> parts, char** next) {
  for (const int32_t part : parts) {
    char* const to = next[part];
    next[part] = to + kBytes;
    std::memcpy(to, words, kBytes);
    words += kBytes;
  }
}

struct DynamicPartition {
  absl::Status operator()(Context& context, const Tensor& data, const Tensor& partitions) const {
    ASSIGN_OR_RETURN(Shape shape, RowShape(data, partitions));
    const RowCopier copy(data.dtype(), shape.num_elements());
    const int count = context.num_outputs();
    const absl::Span<const int32_t> parts = partitions.span<int32_t>();
    absl::InlinedVector<int64_t, 16> sizes(count);
    int64_t* const size_of = sizes.data();
    for (int64_t i = 0; i < parts.size(); ++i) {
      if (!InRange(parts[i], count)) {
        return InvalidArgument("partitions", PositionText(partitions.shape(), i), " = ", parts[i],
                               " is not in [0, ", count, ")");
      }
      ++size_of[parts[i]];
    }
    shape.Insert(0, 0);
    absl::InlinedVector<char*, 16> next(count);
    for (int part = 0; part < count; ++part) {
      shape[0] = sizes[part];
      ASSIGN_OR_RETURN(Tensor output, context.Allocate(data.dtype(), shape));
      next[part] = output.mutable_data();
      context.set_output(part, std::move(output));
    }
    if (copy.bytes() == 4) {
      DealWords<4>(data.data(), parts, next.data());
    } else if (copy.bytes() == 8) {
      DealWords<8>(data.data(), parts, next.data());
    } else {
      const char* row = data.data();
      for (const int32_t part : parts) {
        copy(row, next[part]);
        row += copy.bytes();
        next[part] += copy.bytes();
      }
    }
    return absl::OkStatus();
  }
};

// Of the rows that have one index the last wins. A row that no index names is zero.
struct DynamicStitch {
  absl::StatusOr<Tensor> operator()(Context& context) const {
    const int count = context.num_inputs() / 2;
    const absl::Span<const Tensor> indices = context.inputs().first(count);
    const absl::Span<const Tensor> data = context.inputs().last(count);
    ASSIGN_OR_RETURN(Shape shape, RowShape(data[0], indices[0]));
    int32_t lowest = 0;
    int32_t highest = -1;
    for (int i = 0; i < count; ++i) {
      ASSIGN_OR_RETURN(const Shape row_shape, RowShape(data[i], indices[i]));
      if (row_shape != shape) {
        return InvalidArgument("data[", i, "] has rows of shape ", row_shape,
                               ", but data[0] of shape ", shape);
      }
      for (const int32_t index : indices[i].span<int32_t>()) {
        lowest = std::min(lowest, index);
        highest = std::max(highest, index);
      }
    }
    if (lowest < 0) return InvalidArgument("The index ", lowest, " is out of range");
    const RowCopier copy(data[0].dtype(), shape.num_elements());
    shape.Insert(0, int64_t{highest} + 1);
    ASSIGN_OR_RETURN(Tensor result, Tensor::Zeros(data[0].dtype(), std::move(shape)));
    for (int i = 0; i < count; ++i) {
      int64_t row = 0;
      for (const int32_t index : indices[i].span<int32_t>()) {
        copy(data[i].data(), row++, result.mutable_data(), index);
      }
    }
    return result;
  }
};

}  // namespace

void RegisterPartitionOps(OpRegistry& ops) {
  ops.Add<DynamicPartition>("DynamicPartition");
  ops.Add<DynamicStitch>("DynamicStitch").Add<DynamicStitch>("ParallelDynamicStitch");
}

}  // namespace tensord
