#ifndef TENSORD_LIB_KERNELS_ARRAY_WRITABLE_INPUT_H_
#define TENSORD_LIB_KERNELS_ARRAY_WRITABLE_INPUT_H_

#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

// The value of an input, to be changed in place: the input itself at its last use, else a copy.
inline absl::StatusOr<Tensor> WritableInput(Context& context, int index) {
  if (context.input(index).IsSoleOwner()) return context.TakeInput(index);
  return context.input(index).Clone();
}

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_WRITABLE_INPUT_H_
