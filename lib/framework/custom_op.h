// Stable: later releases keep this interface working, and with it what kernel.h, attrs.h, context.h
// and tensor.h offer a kernel.
//
// The one include of a custom op. Write a kernel struct as kernel.h describes, register it outside
// any function, and build the file with tensord_op_library (//bazel:op_library.bzl):
//
//   struct Scale {
//     explicit Scale(const tensord::Attrs& attrs) : factor(attrs.Float("factor")) {}
//     absl::StatusOr<Tensor> operator()(tensord::Context& context, const Tensor& x) const;
//     float factor;
//   };
//   TENSORD_REGISTER_OP(Scale, "Scale(x: T) -> (y: T) {T: type; factor: float = 1}",
//                       tensord::kFullFloatTypes);
//
// Every server in a program that links the op has it, and every GraphBuilder knows it.
#ifndef TENSORD_LIB_FRAMEWORK_CUSTOM_OP_H_
#define TENSORD_LIB_FRAMEWORK_CUSTOM_OP_H_

#include "tensord/lib/framework/custom_op_list.h"
#include "tensord/lib/framework/kept_tensor.h"  // IWYU pragma: export
#include "tensord/lib/framework/kernel.h"       // IWYU pragma: export
#include "tensord/platform/mutex.h"             // IWYU pragma: export
#include "tensord/platform/status.h"            // IWYU pragma: export

// TENSORD_REGISTER_OP(KernelStruct, "SIGNATURE"), or with a third argument: a Types list (types.h)
// of the values of the attr `T` that the kernel supports.
//
// The signature is in the syntax of op_signature.h, in which semicolons separate the items:
//
//   "Count(x: T; step: int64) -> (total: int64) {T: type; start: int = 0} stateful"
//
// An op that has state or a side effect must say `stateful`, or it may be run ahead of time or
// merged with its like. For a stock op, give its name alone. Your kernel then serves the types that
// it lists, in place of any built-in one.
//
// A bad signature, one that the kernel does not fit, or a name that is taken is an error when a
// server starts. The error has the file and line of the registration.
#define TENSORD_REGISTER_OP(KernelStruct, ...)                                \
  [[maybe_unused]] static const bool TENSORD_JOIN(tensord_op_, __COUNTER__) = \
      ::tensord::LinkCustomOp(                                                \
          ::tensord::CustomOp::Of<KernelStruct>(__FILE__, __LINE__, __VA_ARGS__))

#endif  // TENSORD_LIB_FRAMEWORK_CUSTOM_OP_H_
