// What lets one kernel serve both kinds of variable, under the rules of variable.h.
#ifndef TENSORD_LIB_KERNELS_STATE_VARIABLE_ACCESS_H_
#define TENSORD_LIB_KERNELS_STATE_VARIABLE_ACCESS_H_

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/variable.h"

namespace tensord {

// The variable behind a reference or a resource handle. NOT_FOUND if a handle leads to none.
absl::StatusOr<VariableRef> FindVariable(const Context& context, const Tensor& input);
// The same, and INVALID_ARGUMENT unless it holds `dtype`.
absl::StatusOr<VariableRef> FindVariable(const Context& context, const Tensor& input,
                                         DataType dtype);

absl::Status CheckVariableType(const Variable& variable, DataType dtype);

// An op that changes a reference passes it on; its resource twin has no output.
inline void ForwardRef(Context& context) {
  if (context.num_outputs() > 0) context.set_output(0, context.TakeInput(0));
}

// Locks variables for writing, in an order that cannot deadlock. A variable may be listed twice.
class WriteLocks {
 public:
  explicit WriteLocks(absl::Span<const VariableRef> variables);
  WriteLocks(const WriteLocks&) = delete;
  WriteLocks& operator=(const WriteLocks&) = delete;
  ~WriteLocks();

 private:
  absl::InlinedVector<Variable*, 4> locked_;
};

// Prepares a locked variable for a change to some of its elements, by copying the value if anything
// but a live share holds it.
absl::Status MakeSoleOwner(Variable& variable);

// Where a change to all the elements of a locked value goes: to the value itself, unless it is
// shared, and then to a fresh tensor that replaces it on `Commit`. No copy is made either way.
class Rewrite {
 public:
  absl::Status Begin(Tensor& value);

  const void* before() const { return value_->data(); }
  void* after() { return (fresh_.has_value() ? fresh_ : *value_).mutable_data(); }
  void Commit();

 private:
  Tensor* value_ = nullptr;
  Tensor fresh_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_VARIABLE_ACCESS_H_
