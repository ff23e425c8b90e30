#ifndef TENSORD_LIB_KERNELS_STRINGS_MAP_STRINGS_H_
#define TENSORD_LIB_KERNELS_STRINGS_MAP_STRINGS_H_

#include <cstdint>
#include <string>

#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

// The tensor of `map(text)` for each string of `input`. `map` may run on several threads, and
// takes about `nanos` for a short string.
template <typename Result, typename Map>
absl::StatusOr<Tensor> MapStrings(Context& context, const Tensor& input, double nanos, Map map) {
  ASSIGN_OR_RETURN(Tensor result, context.Allocate(DataTypeOf<Result>(), input.shape()));
  const auto* const from = input.data<std::string>();
  auto* const to = result.mutable_data<Result>();
  context.pool().ParallelFor(input.num_elements(), nanos, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) to[i] = map(from[i]);
  });
  return result;
}

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STRINGS_MAP_STRINGS_H_
