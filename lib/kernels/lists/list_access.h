// How kernels reach their lists, and make and check the items.
#ifndef TENSORD_LIB_KERNELS_LISTS_LIST_ACCESS_H_
#define TENSORD_LIB_KERNELS_LISTS_LIST_ACCESS_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/array/containers.h"
#include "tensord/platform/status.h"

namespace tensord {

// A vector with -1 for each unknown dimension, or the scalar -1 for an unknown rank.
absl::StatusOr<PartialShape> ReadElementShape(const Tensor& input);

absl::Status CheckListType(const TensorList& list, DataType dtype);

// The list that `handle` holds, which must be of `dtype`.
absl::StatusOr<std::shared_ptr<const TensorList>> ReadList(const Tensor& handle, DataType dtype);

// Makes output 0 a list equal to that of input 0, and returns it for the kernel to change. It is
// the very same list if nothing else holds that, so a loop that fills a list takes linear time.
absl::StatusOr<TensorList*> ForwardList(Context& context);
// The same, for a list that must be of `dtype`.
absl::StatusOr<TensorList*> ForwardList(Context& context, DataType dtype);

// The list of `dtype` in an element that the caller may overwrite, for the caller to change. A list
// that others hold is replaced by a copy first.
absl::StatusOr<TensorList*> OwnList(Variant& element, DataType dtype);

// Makes output 0 an empty list, and returns it for the kernel to fill.
absl::StatusOr<TensorList*> OutputNewList(Context& context, DataType dtype,
                                          const Tensor& element_shape);

// All that the list and an element_shape input say of the shape of its items.
absl::StatusOr<PartialShape> KnownElementShape(const TensorList& list, const Tensor& element_shape);

bool IsFullyDefined(const PartialShape& shape);

// What an item that has not been set reads as, if the shape is fully defined. `otherwise` is the
// error, which gets the shape appended.
absl::StatusOr<Tensor> UnsetItem(DataType dtype, const PartialShape& shape, const char* otherwise);

// One row of a tensor, as a view. That wastes no memory where all the rows are kept.
Tensor RowOf(const Tensor& tensor, int64_t row);

// In the words that clients of these ops match.
absl::Status CheckIsVector(const Tensor& tensor, const char* what);

// Views of consecutive runs of rows, which must cover a tensor that is at least a vector.
absl::StatusOr<std::vector<Tensor>> SplitRows(const Tensor& tensor,
                                              absl::Span<const int64_t> lengths);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LISTS_LIST_ACCESS_H_
