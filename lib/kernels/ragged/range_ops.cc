#include "tensord/lib/kernels/ragged/range_ops.h"

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/wrapping.h"

namespace tensord {
namespace {

constexpr auto kRangeTypes = kFullFloatTypes | kIndexTypes;

// The number of steps of `delta`, which is not zero, that start before `limit`. The largest uint64
// stands for more, and for NaN.
template <typename T>
uint64_t CountSteps(T start, T limit, T delta) {
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  if constexpr (std::is_integral_v<T>) {
    const auto distance = Wrapping(delta > 0 ? kSubtract(limit, start) : kSubtract(start, limit));
    return (distance - 1) / Wrapping(delta > 0 ? delta : kNegate(delta)) + 1;
  } else {
    const T steps = std::ceil(std::abs((limit - start) / delta));
    return steps < 0x1p64 ? static_cast<uint64_t>(steps) : std::numeric_limits<uint64_t>::max();
  }
}

// The inputs are vectors of one length, or scalars that serve every row.
struct RaggedRange {
  explicit RaggedRange(const Attrs& attrs) : splits_type(attrs.Type("Tsplits")) {}

  absl::Status operator()(Context& context, const Tensor& starts) const {
    std::optional<int64_t> rows;
    for (const Tensor& input : context.inputs()) {
      if (input.rank() == 0) continue;
      if (input.rank() > 1) {
        return InvalidArgument("Each of starts, limits and deltas must be a scalar or vector, got ",
                               input.shape());
      }
      if (rows.value_or(input.dim(0)) != input.dim(0)) {
        return InvalidArgument("starts, limits, and deltas must have the same shape");
      }
      rows = input.dim(0);
    }
    return VisitType(kRangeTypes, starts.dtype(), [&](auto tag) {
      return Generate<TypeOf<decltype(tag)>>(context, rows.value_or(1));
    });
  }

  template <typename T>
  absl::Status Generate(Context& context, int64_t rows) const {
    const auto read = [&](int input, int64_t row) {
      return context.input(input).data<T>()[context.input(input).rank() * row];
    };
    const int64_t most = splits_type == DataType::kInt32 ? std::numeric_limits<int32_t>::max()
                                                         : std::numeric_limits<int64_t>::max();
    std::vector<int64_t> splits(rows + 1);
    for (int64_t row = 0; row < rows; ++row) {
      if (read(2, row) == 0) return InvalidArgument("Requires delta != 0");
      const uint64_t steps = CountSteps(read(0, row), read(1, row), read(2, row));
      if (steps > static_cast<uint64_t>(most - splits[row])) {
        return InvalidArgument("Requires ((limit - start) / delta) <= ", most, " over all rows");
      }
      splits[row + 1] = splits[row] + static_cast<int64_t>(steps);
    }
    ASSIGN_OR_RETURN(Tensor values, context.Allocate(DataTypeOf<T>(), {splits.back()}));
    for (int64_t row = 0; row < rows; ++row) {
      T value = read(0, row);
      const T delta = read(2, row);
      // Stock accumulates, which rounds differently from multiplying.
      for (int64_t i = splits[row]; i < splits[row + 1]; ++i, value = kAdd(value, delta)) {
        values.mutable_data<T>()[i] = value;
      }
    }
    ASSIGN_OR_RETURN(Tensor row_splits, MakeIntegers(splits_type, {rows + 1}, splits));
    context.set_output(0, std::move(row_splits));
    context.set_output(1, std::move(values));
    return absl::OkStatus();
  }

  DataType splits_type;
};

}  // namespace

void RegisterRaggedRangeOps(OpRegistry& ops) { ops.Add<RaggedRange>("RaggedRange", kRangeTypes); }

}  // namespace tensord
