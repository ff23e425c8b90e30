// The rules for what an edge may carry. Any edge may carry a reference in place of the variable's
// value, because nodes that only pass a tensor on leave it unread. That stands in for stock's
// aliasing of the variable's buffer, by which a late consumer sees later updates.
#ifndef TENSORD_LIB_EXECUTOR_EDGE_VALUES_H_
#define TENSORD_LIB_EXECUTOR_EDGE_VALUES_H_

#include "absl/types/span.h"
#include "tensord/lib/executor/plan.h"
#include "tensord/lib/framework/node_def.h"
#include "tensord/lib/framework/tensor.h"

#include <cstdint>
#include <optional>

namespace tensord {

inline bool IsRef(const Tensor& value) { return value.dtype() == DataType::kRef; }

// Reads the references among those inputs that the node needs as values. Returns whether there were
// any. May give `VariableBusy()`, and can then be called again.
absl::StatusOr<bool> ReadRefInputs(const Plan::Node& node, absl::Span<Tensor> inputs,
                                   VariableWaiter* waiter);

// The value that a consumer would get now. It is empty if dead or uninitialized.
Tensor PeekValue(const Tensor& value);

// What PeekType gives: the type and shape of PeekValue, without reading the elements.
struct ValueType {
  DataType dtype;
  Shape shape;

  int64_t num_bytes() const { return shape.num_elements() * DataTypeSize(dtype); }
};
std::optional<ValueType> PeekType(const Tensor& value);

// Fails for a reference to a variable that has no value.
absl::Status CheckInitialized(const Tensor& value);

// Kernels index their inputs unchecked, so nothing of another type may enter an edge.
absl::Status CheckOutputs(absl::Span<const EdgeType> declared, absl::Span<const Tensor> outputs);

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_EDGE_VALUES_H_
