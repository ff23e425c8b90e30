#ifndef TENSORD_LIB_KERNELS_STATE_QUEUE_SPEC_H_
#define TENSORD_LIB_KERNELS_STATE_QUEUE_SPEC_H_

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/framework/tensor.h"

namespace tensord {

// One element of a queue: a tensor for each component.
using Tuple = std::vector<Tensor>;

// What a queue holds, and how batches of that are taken apart and put together.
struct QueueSpec {
  // A priority queue gives the tuple with the lowest first component, which is an int64 scalar.
  // The numbers are stored, with a task's state.
  enum class Kind { kFifo = 0, kPaddingFifo = 1, kPriority = 2, kRandomShuffle = 3 };

  // As errors name it: "FIFOQueue".
  std::string_view KindName() const;

  absl::Status Validate() const;
  // Whether a node that asks for `wanted` may share a queue made from this.
  absl::Status CheckSharedWith(const QueueSpec& wanted) const;

  absl::Status CheckTypes(absl::Span<const DataType> types) const;
  absl::Status CheckTuple(absl::Span<const Tensor> tuple) const;

  // Checks a batch, and copies out its tuples.
  absl::StatusOr<std::vector<Tuple>> Split(absl::Span<const Tensor> batch) const;
  // The reverse, for a spec with shapes. Unknown dimensions are padded with zeros to the longest.
  absl::StatusOr<Tuple> Stack(absl::Span<const Tuple> tuples) const;

  Kind kind = Kind::kFifo;
  std::vector<DataType> dtypes;
  // One for each component, or none for any shapes. Only a padding queue has unknown dimensions.
  std::vector<PartialShape> shapes;
  int64_t capacity = std::numeric_limits<int32_t>::max();

  // For a random shuffle queue. Two zero seeds ask for random ones.
  int64_t min_after_dequeue = 0;
  int64_t seed = 0;
  int64_t seed2 = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_QUEUE_SPEC_H_
