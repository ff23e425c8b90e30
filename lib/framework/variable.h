#ifndef TENSORD_LIB_FRAMEWORK_VARIABLE_H_
#define TENSORD_LIB_FRAMEWORK_VARIABLE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "tensord/lib/framework/element_floor.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/framework/variable_lock.h"
#include "tensord/platform/mutex.h"

namespace tensord {

class ChangedRows;
class RowLocks;
class ThreadPool;

// A variable of either kind: a resource handle leads to one, and so does a reference. It is always
// owned by a shared_ptr. Thread-safe.
//
// A value that has been read never changes. While readers hold it, a dense update writes to a fresh
// tensor, and a sparse one to a side table of changed rows, which are written back when the readers
// have gone. Whatever finds no memory for that waits for the readers.
//
// It changes only through VariableWriter (all of it) and RowWriter (listed rows). RowReader gathers
// from it, and ValueSnapshot saves it. Any call that takes a waiter may give `VariableBusy()`,
// and has then changed nothing. The caller passes a null waiter if it must be quick, as on a
// network thread; the call is then also busy rather than start slow work.
class Variable : public Resource, public std::enable_shared_from_this<Variable> {
 public:
  static constexpr std::string_view kTypeName = "N10tensorflow3VarE";

  // `value` is empty, or has `dtype`.
  Variable(std::string name, DataType dtype, Tensor value = Tensor());
  ~Variable() override;

  const std::string& name() const { return name_; }
  DataType dtype() const { return dtype_; }

  // These two do not need the lock. The second is `Uninitialized()` if the first is false.
  bool is_initialized() const { return is_initialized_.load(std::memory_order_relaxed); }
  absl::StatusOr<Shape> shape() const ABSL_LOCKS_EXCLUDED(mu_);
  // Of its elements, without the text of strings. It does not need the lock either.
  int64_t num_bytes() const ABSL_LOCKS_EXCLUDED(mu_);
  // For the holder of any lock, if the variable is initialized.
  const Shape& locked_shape() const { return value_.shape(); }

  // Sparse updates keep it true, and every other change forgets it.
  ElementFloor& floor() { return floor_; }

  // The current value, or `Uninitialized()`. It is the reader that pays for a copy, and only if an
  // earlier one still holds a value that sparse updates have left behind.
  absl::StatusOr<Tensor> Read(VariableWaiter* waiter);

  absl::Status Uninitialized() const {
    return FailedPrecondition("Attempting to use uninitialized value ", name_);
  }

 private:
  friend class RowAccess;
  friend class RowReader;
  friend class RowWriter;
  friend class VariableLocks;
  friend class ValueSnapshot;
  friend class VariableWriter;

  // To copy this much takes about as long as to hand the work to another thread.
  static constexpr size_t kSmallBytes = 1 << 20;

  std::shared_ptr<VariableLock> shared_lock() { return {shared_from_this(), &lock_}; }
  RowLocks& row_locks();

  // A reader that finds changed rows while an earlier one holds the value makes a copy to write
  // them to. BeginCopy needs a lock, and is busy while it is better to wait for the earlier one.
  // EndCopy needs none, so updates go on while it copies.
  absl::StatusOr<Tensor> BeginCopy(VariableWaiter& waiter) ABSL_LOCKS_EXCLUDED(mu_);
  absl::Status EndCopy(Tensor value) ABSL_LOCKS_EXCLUDED(mu_);
  // For the holder of any lock. Whether the changed rows have somewhere to go.
  bool CanWriteBack() const ABSL_LOCKS_EXCLUDED(mu_);
  // Has `waiter` try again soon, to see whether the readers have let go.
  void PollReaders(VariableWaiter& waiter);
  // Returns `VariableBusy()`, or `shortage` if `waiter` has waited for too long.
  absl::Status AwaitReaders(const absl::Status& shortage, VariableWaiter* waiter);
  // Whether a second buffer would leave enough for the steps.
  bool CanSpareCopy() const;

  // The rest are for the holder of the write lock. `pool` may be null.
  absl::Status WriteBack(ThreadPool* pool, const VariableWaiter* waiter) ABSL_LOCKS_EXCLUDED(mu_);
  // A tensor like the value, beside it: uninitialized, or from `make`. They wait for room.
  absl::StatusOr<Tensor> AllocateSecond(VariableWaiter* waiter);
  absl::StatusOr<Tensor> MakeSecond(absl::FunctionRef<absl::StatusOr<Tensor>()> make,
                                    VariableWaiter* waiter);
  // Afterwards `value_` is up to date, and may be written.
  absl::Status MakeSoleOwner(ThreadPool* pool, VariableWaiter* waiter);
  // Returns the old one, so that it can be freed after the lock.
  Tensor Replace(Tensor value) ABSL_LOCKS_EXCLUDED(mu_);
  void DropChangedRows() ABSL_LOCKS_EXCLUDED(mu_);

  const std::string name_;
  const DataType dtype_;

  VariableLock lock_;
  // Guarded by `lock_`, and the contents of their rows also by `row_locks_`.
  Tensor value_;
  std::unique_ptr<ChangedRows> changed_rows_;  // Null if `value_` is up to date.

  // These four are read without the lock, so a reader may see them out of date.
  std::atomic<bool> is_initialized_ = false;
  // Whether the value's other holder is where it came from, such as another variable. Unlike a
  // reader, that may never let go.
  std::atomic<bool> is_borrowed_ = false;
  std::atomic<int64_t> lockable_row_width_ = 0;  // Zero unless rows can be locked singly.
  std::atomic<int> ops_to_lock_by_row_ = 0;      // Counts down from the last collision.

  ElementFloor floor_;

  std::once_flag row_locks_once_;
  std::unique_ptr<RowLocks> row_locks_;

  mutable Mutex mu_;
  PartialShape shape_ ABSL_GUARDED_BY(mu_);
  // The elements that a reader is copying or has copied, and that copy.
  const void* copied_ ABSL_GUARDED_BY(mu_) = nullptr;
  Tensor copy_ ABSL_GUARDED_BY(mu_);
};

// Holds the locks of some variables, all or none.
class VariableLocks {
 public:
  using Mode = VariableLock::Mode;

  VariableLocks() = default;
  VariableLocks(const VariableLocks&) = delete;
  VariableLocks& operator=(const VariableLocks&) = delete;
  ~VariableLocks() { Unlock(); }

  // Releases what it holds first. A variable may be listed twice; they must outlive the locks.
  bool TryLock(absl::Span<Variable* const> variables, Mode mode, VariableWaiter* waiter);
  void Unlock();

  // Each once, in the same order for every holder.
  absl::Span<Variable* const> variables() const { return locked_; }

 private:
  absl::InlinedVector<Variable*, 4> locked_;
  Mode mode_ = Mode::kRead;
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_VARIABLE_H_
