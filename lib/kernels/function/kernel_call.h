// How a kernel passes its inputs to a function, and the results on as its outputs.
#ifndef TENSORD_LIB_KERNELS_FUNCTION_KERNEL_CALL_H_
#define TENSORD_LIB_KERNELS_FUNCTION_KERNEL_CALL_H_

#include <string_view>
#include <vector>

#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/function_runtime.h"

namespace tensord {

// Moves out the inputs from `first` on.
std::vector<Tensor> TakeInputs(Context& context, int first);

// Checks the number of values. The executor checks their types.
absl::Status SetOutputs(Context& context, const Callee& source, std::vector<Tensor> values);

// Calls the function with the step's runtime.
void CallFunction(const Context& context, const Callee& callee, std::string_view device,
                  std::vector<Tensor> args, DoneWith<std::vector<Tensor>> done);

// The same, with the inputs from `first_input` on, and the results as the kernel's outputs.
// `callee` must last until `done` is called.
void DelegateToFunction(Context& context, const Callee& callee, std::string_view device,
                        int first_input, Done done);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_FUNCTION_KERNEL_CALL_H_
