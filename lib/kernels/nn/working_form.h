// Convolutions, pooling and matrix products are compiled for a few types only, the working types,
// and for images with channels last. A tensor that has both is in the working form.
#ifndef TENSORD_LIB_KERNELS_NN_WORKING_FORM_H_
#define TENSORD_LIB_KERNELS_NN_WORKING_FORM_H_

#include <string_view>

#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/math/wrapping.h"
#include "tensord/platform/status.h"

namespace tensord {

// One of float, double, int64 and complex128.
DataType WorkingType(DataType dtype);

// What to multiply and add in, for a working type: integers wrap around, so they are unsigned.
template <typename T>
using WrappingType = decltype(Wrapping(T()));

// The order of the axes of a batch of images or volumes.
class DataFormat {
 public:
  // Channels last.
  DataFormat() = default;
  // By the value of an attr `data_format`, such as "NHWC" or "NCDHW".
  explicit DataFormat(std::string_view name) : channels_first_(name.substr(0, 2) == "NC") {}

  bool channels_first() const { return channels_first_; }

  // Reorders a shape, or any list with an entry for each axis, so that channels are last.
  Shape ToWorking(Shape shape) const;

  // A tensor that is in the wanted form already is shared, not copied.
  absl::StatusOr<Tensor> ToChannelsLast(Context& context, const Tensor& tensor) const;
  absl::StatusOr<Tensor> ToWorking(Context& context, const Tensor& tensor) const;
  absl::StatusOr<Tensor> FromWorking(Context& context, const Tensor& tensor, DataType dtype) const;

 private:
  bool channels_first_ = false;
};

// For a tensor whose axes stay as they are.
absl::StatusOr<Tensor> ToWorkingType(Context& context, const Tensor& tensor);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_WORKING_FORM_H_
