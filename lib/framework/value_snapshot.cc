#include "tensord/lib/framework/value_snapshot.h"

#include <algorithm>
#include <cstring>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "tensord/lib/framework/changed_rows.h"

namespace tensord {

absl::StatusOr<std::vector<ValueSnapshot>> ValueSnapshot::Take(
    absl::Span<Variable* const> variables, VariableWaiter* waiter) {
  std::vector<ValueSnapshot> snapshots;
  snapshots.reserve(variables.size());
  VariableLocks locks;
  if (!locks.TryLock(variables, VariableLock::Mode::kRead, waiter)) return VariableBusy();
  // Changed rows that no reader needs any more may be too many to copy.
  std::vector<Variable*> unsettled;
  for (Variable* variable : locks.variables()) {
    if (variable->CanWriteBack()) unsettled.push_back(variable);
  }
  if (!unsettled.empty()) {
    if (!locks.TryLock(unsettled, VariableLock::Mode::kWrite, waiter)) return VariableBusy();
    for (Variable* variable : unsettled) {
      if (variable->CanWriteBack()) RETURN_IF_ERROR(variable->WriteBack(nullptr, waiter));
    }
    if (!locks.TryLock(variables, VariableLock::Mode::kRead, waiter)) return VariableBusy();
  }
  for (const Variable* variable : variables) {
    ASSIGN_OR_RETURN(ValueSnapshot snapshot, Of(*variable));
    snapshots.push_back(std::move(snapshot));
  }
  locks.Unlock();
  for (ValueSnapshot& snapshot : snapshots) snapshot.SortRows();
  return snapshots;
}

absl::StatusOr<Tensor> ValueSnapshot::ReadBlocking(Variable& variable) {
  ValueSnapshot snapshot;
  {
    while (!variable.lock_.TryLockIgnoringQueue(VariableLock::Mode::kRead))
      std::this_thread::yield();
    const absl::Cleanup unlock = [&] { variable.lock_.Unlock(VariableLock::Mode::kRead); };
    ASSIGN_OR_RETURN(snapshot, Of(variable));
  }
  snapshot.SortRows();
  return snapshot.ToTensor();
}

absl::StatusOr<ValueSnapshot> ValueSnapshot::Of(const Variable& variable) {
  if (!variable.value_.has_value()) return variable.Uninitialized();
  ValueSnapshot snapshot;
  snapshot.value_ = variable.value_;
  const ChangedRows* const changed = variable.changed_rows_.get();
  if (changed == nullptr) return snapshot;
  snapshot.row_bytes_ = changed->row_bytes();
  ASSIGN_OR_RETURN(snapshot.row_contents_,
                   Tensor::Allocate(DataType::kUint8, {changed->num_rows(), changed->row_bytes()}));
  snapshot.rows_.reserve(changed->num_rows());
  const int64_t element_size = DataTypeSize(variable.dtype());
  for (int stripe = 0; stripe < kNumStripes; ++stripe) {
    changed->ForEach(stripe, [&](int64_t row, const char* bytes) {
      const int64_t source = static_cast<int64_t>(snapshot.rows_.size()) * snapshot.row_bytes_;
      std::memcpy(snapshot.row_contents_.mutable_data() + source, bytes, snapshot.row_bytes_);
      snapshot.rows_.push_back({row * element_size, source});
    });
  }
  return snapshot;
}

void ValueSnapshot::SortRows() {
  std::sort(rows_.begin(), rows_.end(),
            [](const RowOffsets& a, const RowOffsets& b) { return a.target < b.target; });
}

absl::StatusOr<Tensor> ValueSnapshot::ToTensor() const {
  if (is_contiguous()) return value_;
  ASSIGN_OR_RETURN(Tensor copy, Tensor::Allocate(dtype(), shape()));
  CopyOut(0, {copy.mutable_data(), copy.num_bytes()});
  return copy;
}

void ValueSnapshot::CopyOut(int64_t offset, absl::Span<char> bytes) const {
  std::memcpy(bytes.data(), value_.data() + offset, bytes.size());
  const int64_t end = offset + static_cast<int64_t>(bytes.size());
  auto row = std::partition_point(rows_.begin(), rows_.end(), [&](const RowOffsets& earlier) {
    return earlier.target + row_bytes_ <= offset;
  });
  for (; row != rows_.end() && row->target < end; ++row) {
    const int64_t first = std::max(offset, row->target);
    std::memcpy(bytes.data() + (first - offset),
                row_contents_.data() + row->source + (first - row->target),
                std::min(end, row->target + row_bytes_) - first);
  }
}

}  // namespace tensord
