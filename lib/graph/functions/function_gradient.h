// The function that a SymbolicGradient node calls.
#ifndef TENSORD_LIB_GRAPH_FUNCTIONS_FUNCTION_GRADIENT_H_
#define TENSORD_LIB_GRAPH_FUNCTIONS_FUNCTION_GRADIENT_H_

#include "absl/types/span.h"
#include "tensord/lib/graph/functions/function_body.h"

namespace tensord {

// Stands for the gradient of `function` wherever a function is called. That takes the function's
// arguments and then the gradient of each result, and returns the gradient of each argument, in
// `gradient_types`. A variable's gradient has the type of its value.
tensorflow::NameAttrList GradientOf(const tensorflow::NameAttrList& function,
                                    absl::Span<const DataType> gradient_types);

// As FunctionBody::Instantiate, but also for what GradientOf returns. That is the function which
// the library declares as the gradient, if there is one. Otherwise the body is differentiated,
// which is UNIMPLEMENTED if it needs an op that derivatives.h lacks. The arguments of such a body
// are not its first nodes.
absl::StatusOr<FunctionBody> InstantiateFunctionOrGradient(const tensorflow::NameAttrList& function,
                                                           const FunctionLibrary& library,
                                                           const OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_FUNCTIONS_FUNCTION_GRADIENT_H_
