#ifndef TENSORD_LIB_FRAMEWORK_VARIABLE_WRITER_H_
#define TENSORD_LIB_FRAMEWORK_VARIABLE_WRITER_H_

#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/variable.h"

namespace tensord {

// Changes whole variables, which no one else uses until it is destroyed. A call that fails has
// changed nothing, and may be busy: see variable.h. So make them all before the first write.
class VariableWriter {
 public:
  // Where a change to all the elements reads them and writes them. The two may be the same.
  struct Buffers {
    const char* before;
    char* after;
  };

  VariableWriter(ThreadPool& pool, VariableWaiter* waiter) : pool_(pool), waiter_(waiter) {}
  explicit VariableWriter(const Context& context)
      : VariableWriter(context.pool(), context.waiter()) {}

  // Call it first, and once. The other methods take one of these variables.
  absl::Status Lock(absl::Span<Variable* const> variables);

  // For its shape, and whether it has one. Its elements may be out of date.
  static const Tensor& value(const Variable& variable) { return variable.value_; }
  static bool is_up_to_date(const Variable& variable) { return variable.changed_rows_ == nullptr; }

  // `value` has the variable's type, or is empty and leaves it uninitialized.
  void Assign(Variable& variable, Tensor value);
  // Assigns what `compute` makes from `operand`, which shares the elements of `value(variable)`.
  // Meanwhile the variable drops its own reference, so that they can be overwritten in place.
  absl::Status AssignComputed(Variable& variable, const Tensor& operand,
                              absl::FunctionRef<absl::StatusOr<Tensor>()> compute);

  // The rest are for a variable that has a value.

  // The value, to be changed in place. It is copied if a reader holds it.
  absl::StatusOr<Tensor*> Edit(Variable& variable);
  // For a change to every element, which needs no copy. If a reader holds the value, `after` is a
  // fresh tensor, which replaces it on `Commit`.
  absl::StatusOr<Buffers> Rewrite(Variable& variable);
  // The same for a change that does not read the old elements: `before` may be out of date.
  absl::StatusOr<Buffers> Overwrite(Variable& variable);
  void Commit();

 private:
  ThreadPool& pool_;
  VariableWaiter* const waiter_;
  // Fresh tensors until they are committed, and then old ones, which are freed after the locks.
  absl::InlinedVector<std::pair<Variable*, Tensor>, 1> spares_;
  VariableLocks locks_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_VARIABLE_WRITER_H_
