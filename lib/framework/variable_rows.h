// Gathers and sparse updates. Where they overlap in time they lock only their rows, and run side by
// side; an op that is alone takes the whole variable, which costs less. Each row is read or updated
// at one moment. A call that fails has changed nothing, and may be busy: see variable.h.
#ifndef TENSORD_LIB_FRAMEWORK_VARIABLE_ROWS_H_
#define TENSORD_LIB_FRAMEWORK_VARIABLE_ROWS_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/row_offsets.h"
#include "tensord/lib/framework/variable.h"

namespace tensord {

class StripedRows;

// What each slice of a gather or an update covers. The parts of one row must be of one moment, and
// a row is not locked for so long, so such an op locks the whole variable.
enum class RowSlices { kWholeRows, kPartsOfRows };

// What the two below share.
class RowAccess {
 protected:
  using Mode = VariableLock::Mode;

  explicit RowAccess(const Context& context) : pool_(context.pool()), waiter_(context.waiter()) {}

  // These fail unless the variables have values.
  absl::Status LockAs(absl::Span<Variable* const> variables, Mode mode, VariableWaiter* waiter);
  // Takes `whole` or `by_row`, whichever suits.
  absl::Status LockEither(absl::Span<Variable* const> variables, int64_t num_rows, Mode whole,
                          Mode by_row);
  // Takes the write lock, and writes back what changed rows it can.
  absl::Status LockAndWriteBack(absl::Span<Variable* const> variables);
  bool CanWriteBack() const;

  ThreadPool& pool_;
  VariableWaiter* const waiter_;
  VariableLocks locks_;
  // In the order of `locks_`. Empty if whole variables are locked.
  absl::InlinedVector<RowLocks*, 4> row_locks_;
};

class RowReader : private RowAccess {
 public:
  explicit RowReader(const Context& context) : RowAccess(context) {}

  // `num_rows` is about how many will be read.
  absl::Status Lock(Variable& variable, int64_t num_rows, RowSlices slices);

  // Do not keep a copy of this tensor. Its elements may be read directly only if `is_direct`.
  const Tensor& value() const { return variable_->value_; }
  bool is_direct() const { return row_locks_.empty() && variable_->changed_rows_ == nullptr; }

  // Otherwise: copies slices of `width` elements, each within one row, to their `source` in `out`.
  // Thread-safe.
  void Copy(absl::Span<const RowOffsets> slices, int64_t width, char* out) const;

 private:
  Variable* variable_ = nullptr;
};

class RowWriter : private RowAccess {
 public:
  // Updates those slices of `tables`, which has an entry for each variable. It may be called many
  // times, from several threads, so it cannot fail for a reason that could have been checked.
  using Update =
      absl::FunctionRef<absl::Status(absl::Span<char* const> tables, absl::Span<const RowOffsets>)>;

  explicit RowWriter(const Context& context) : RowAccess(context) {}

  // The variables, such as a table and its slots, have one type. `num_rows` is about how many will
  // change.
  absl::Status Lock(absl::Span<Variable* const> variables, int64_t num_rows, RowSlices slices);

  // For variables of one shape. Slices of one row are updated in their order.
  absl::Status Apply(absl::Span<const RowOffsets> slices, int64_t width, Update change);

 private:
  using Tables = absl::InlinedVector<char*, 4>;

  // What has to happen before rows of a variable can change.
  enum class Preparation { kNone, kCopy, kKeepChangedRows };
  static Preparation PreparationOf(const Variable& variable, int64_t num_rows);

  absl::Status AddChangedRows(const StripedRows& rows, int num_shards);
  absl::Status UpdateChangedRows(const StripedRows& rows, int stripe,
                                 absl::Span<const RowOffsets> slices, Update update) const;

  absl::InlinedVector<Variable*, 4> variables_;  // In the caller's order.
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_VARIABLE_ROWS_H_
