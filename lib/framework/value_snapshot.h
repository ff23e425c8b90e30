#ifndef TENSORD_LIB_FRAMEWORK_VALUE_SNAPSHOT_H_
#define TENSORD_LIB_FRAMEWORK_VALUE_SNAPSHOT_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/framework/row_offsets.h"
#include "tensord/lib/framework/variable.h"

namespace tensord {

// The value that a variable had at one moment. Unlike Variable::Read it never copies the variable
// or waits for other readers, at the price of being read piece by piece.
class ValueSnapshot {
 public:
  // Of one moment for all of them: no op has updated one and not another. May be busy.
  static absl::StatusOr<std::vector<ValueSnapshot>> Take(absl::Span<Variable* const> variables,
                                                         VariableWaiter* waiter);
  // For a caller that cannot be run again, such as a debugger. It passes the lock's queue, and
  // blocks its thread during any update that is under way.
  static absl::StatusOr<Tensor> ReadBlocking(Variable& variable);

  DataType dtype() const { return value_.dtype(); }
  const Shape& shape() const { return value_.shape(); }

  // If so, `ToTensor` copies nothing. If not, the elements are plain.
  bool is_contiguous() const { return rows_.empty(); }
  absl::StatusOr<Tensor> ToTensor() const;
  // For plain elements, from an offset in bytes.
  void CopyOut(int64_t offset, absl::Span<char> bytes) const;

 private:
  // The variable is locked. The rows are left unsorted.
  static absl::StatusOr<ValueSnapshot> Of(const Variable& variable);
  void SortRows();

  Tensor value_;
  // The rows that differ from `value_`: where each belongs, and where it is in `row_contents_`.
  // Both count bytes.
  std::vector<RowOffsets> rows_;
  int64_t row_bytes_ = 0;
  Tensor row_contents_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_VALUE_SNAPSHOT_H_
