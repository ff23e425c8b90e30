#include "tensord/lib/kernels/function/kernel_call.h"

#include <utility>

namespace tensord {

std::vector<Tensor> TakeInputs(Context& context, int first) {
  std::vector<Tensor> inputs;
  inputs.reserve(context.num_inputs() - first);
  for (int i = first; i < context.num_inputs(); ++i) inputs.push_back(context.TakeInput(i));
  return inputs;
}

absl::Status SetOutputs(Context& context, const Callee& source, std::vector<Tensor> values) {
  if (static_cast<int>(values.size()) != context.num_outputs()) {
    return InvalidArgument("The function ", source.name(), " returns ", values.size(),
                           " values, but the node has ", context.num_outputs(), " outputs");
  }
  for (int i = 0; i < context.num_outputs(); ++i) context.set_output(i, std::move(values[i]));
  return absl::OkStatus();
}

void CallFunction(const Context& context, const Callee& callee, std::string_view device,
                  std::vector<Tensor> args, DoneWith<std::vector<Tensor>> done) {
  FunctionRuntime* const functions = context.step().functions;
  if (functions == nullptr) {
    return done(FailedPrecondition("The function ", callee.name(), " is called outside a step"));
  }
  functions->Call(callee, device, context.step(), std::move(args), std::move(done));
}

void DelegateToFunction(Context& context, const Callee& callee, std::string_view device,
                        int first_input, Done done) {
  CallFunction(
      context, callee, device, TakeInputs(context, first_input),
      [&context, &callee,
       done = std::move(done)](absl::StatusOr<std::vector<Tensor>> results) mutable {
        done(results.ok() ? SetOutputs(context, callee, *std::move(results)) : results.status());
      });
}

}  // namespace tensord
