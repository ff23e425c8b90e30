// Reading and making tensors of strings.
#ifndef TENSORD_LIB_KERNELS_STRINGS_STRING_TENSORS_H_
#define TENSORD_LIB_KERNELS_STRINGS_STRING_TENSORS_H_

#include <string_view>

#include "absl/types/span.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

// RESOURCE_EXHAUSTED if strings of so many bytes in all are too much for the machine. A kernel
// whose result can outgrow its inputs asks first: malloc would grant the strings one by one until
// the system killed the task. A double cannot overflow.
absl::Status CheckTextFits(double bytes);

// The sum of the strings' lengths.
double TextBytes(const Tensor& strings);

// The only string of a scalar. Errors call the tensor `what`.
absl::StatusOr<std::string_view> ReadString(const Tensor& scalar, std::string_view what);

// Copies of `pieces`, in a shape that has as many elements.
absl::StatusOr<Tensor> MakeStrings(Shape shape, absl::Span<const std::string_view> pieces);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STRINGS_STRING_TENSORS_H_
