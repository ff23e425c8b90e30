// How the TensorList kernels reach their lists.
#ifndef TENSORD_LIB_KERNELS_LISTS_LIST_ACCESS_H_
#define TENSORD_LIB_KERNELS_LISTS_LIST_ACCESS_H_

#include <memory>

#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/array/containers.h"
#include "tensord/platform/status.h"

namespace tensord {

// A vector with -1 for each unknown dimension, or the scalar -1 for an unknown rank.
absl::StatusOr<PartialShape> ReadElementShape(const Tensor& input);

// The list that `handle` holds, which must be of `dtype`.
absl::StatusOr<std::shared_ptr<const TensorList>> ReadList(const Tensor& handle, DataType dtype);

// Makes output 0 a list equal to that of input 0, and returns it for the kernel to change. It is
// the very same list if nothing else holds that, so a loop that fills a list takes linear time.
absl::StatusOr<TensorList*> ForwardList(Context& context);
// The same, for a list that must be of `dtype`.
absl::StatusOr<TensorList*> ForwardList(Context& context, DataType dtype);

// Makes output 0 an empty list, and returns it for the kernel to fill.
absl::StatusOr<TensorList*> OutputNewList(Context& context, DataType dtype,
                                          const Tensor& element_shape);

// All that the list and an element_shape input say of the shape of its items.
absl::StatusOr<PartialShape> KnownElementShape(const TensorList& list, const Tensor& element_shape);

bool IsFullyDefined(const PartialShape& shape);

// What an item that has not been set reads as. Fails unless the shape is fully defined.
absl::StatusOr<Tensor> UnsetItem(DataType dtype, const PartialShape& shape);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LISTS_LIST_ACCESS_H_
