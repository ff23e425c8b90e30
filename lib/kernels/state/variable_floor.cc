#include "tensord/lib/kernels/state/variable_floor.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "tensord/lib/framework/variable_rows.h"
#include "tensord/platform/mutex.h"

namespace tensord {

absl::StatusOr<std::optional<double>> FloorOf(const Context& context, Variable& variable) {
  constexpr double kNanosPerElement = 0.3;
  if (const std::optional<double> known = variable.floor().Get()) return known;
  if (context.waiter() == nullptr) return VariableBusy();
  RowReader reader(context);
  RETURN_IF_ERROR(reader.Lock(variable, /*num_rows=*/0, RowSlices::kPartsOfRows));
  if (!reader.is_direct()) return std::nullopt;
  const Tensor& value = reader.value();
  Mutex mu;
  std::optional<double> floor = INFINITY;
  context.pool().ParallelFor(
      value.num_elements(), kNanosPerElement, [&](int64_t begin, int64_t end) {
        const std::optional<double> least = ElementFloor::Of(
            value.dtype(), value.data() + begin * DataTypeSize(value.dtype()), end - begin);
        MutexLock lock(mu);
        floor = std::min(floor, least);  // An empty one is the lesser.
      });
  variable.floor().Set(floor);
  return floor;
}

}  // namespace tensord
