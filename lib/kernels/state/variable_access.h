// What lets one kernel serve both kinds of variable.
#ifndef TENSORD_LIB_KERNELS_STATE_VARIABLE_ACCESS_H_
#define TENSORD_LIB_KERNELS_STATE_VARIABLE_ACCESS_H_

#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/variable.h"

namespace tensord {

// The variable behind a reference or a resource handle. NOT_FOUND if a handle leads to none.
absl::StatusOr<VariableRef> FindVariable(const Context& context, const Tensor& input);
// The same, and INVALID_ARGUMENT unless it holds `dtype`.
absl::StatusOr<VariableRef> FindVariable(const Context& context, const Tensor& input,
                                         DataType dtype);
// The same for a handle, with ReadVariableOp's FAILED_PRECONDITION in place of NOT_FOUND.
absl::StatusOr<VariableRef> FindVariableToRead(const Context& context, const Tensor& handle,
                                               DataType dtype);

absl::Status CheckVariableType(const Variable& variable, DataType dtype);

// An op that changes a reference passes it on; its resource twin has no output.
inline void ForwardRef(Context& context) {
  if (context.num_outputs() > 0) context.set_output(0, context.TakeInput(0));
}

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_VARIABLE_ACCESS_H_
