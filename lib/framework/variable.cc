#include "tensord/lib/framework/variable.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/numeric/bits.h"
#include "tensord/lib/framework/changed_rows.h"
#include "tensord/lib/framework/copy_elements.h"
#include "tensord/lib/framework/row_stripes.h"
#include "tensord/lib/framework/running_save.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/memory_shortage.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {
namespace {

using Mode = VariableLock::Mode;

// A reader may be the waiting step itself, and then never lets go.
constexpr absl::Duration kMaxWaitForReaders = absl::Seconds(20);
constexpr absl::Duration kFirstPhase = absl::Milliseconds(50);
// The cost of copying into fresh pages.
constexpr double kCopyNanosPerByte = 0.5;
// Before a second buffer is made from the last of the memory.
constexpr double kCopiesToWaitFor = 20;
constexpr absl::Duration kMaxWaitToSpareMemory = absl::Seconds(1);
// A wider row would hold its stripe for too long.
constexpr int64_t kMaxLockableRowBytes = 64 << 10;

int64_t LockableRowWidth(const Tensor& value) {
  if (!value.has_value() || value.rank() == 0 || !IsPlain(value.dtype())) return 0;
  const int64_t width = value.shape().Product(1, value.rank());
  return width <= kMaxLockableRowBytes / DataTypeSize(value.dtype()) ? width : 0;
}

}  // namespace

Variable::Variable(std::string name, DataType dtype, Tensor value)
    : name_(std::move(name)), dtype_(dtype) {
  Replace(std::move(value));
}

Variable::~Variable() = default;

absl::StatusOr<Shape> Variable::shape() const {
  MutexLock lock(mu_);
  if (!shape_) return Uninitialized();
  return *shape_;
}

int64_t Variable::num_bytes() const {
  MutexLock lock(mu_);
  return shape_ ? shape_->num_elements() * DataTypeSize(dtype_) : 0;
}

absl::StatusOr<Tensor> Variable::Read(VariableWaiter* waiter) {
  if (!lock_.TryLock(Mode::kHoldValue, waiter)) {
    if (waiter != nullptr) waiter->AwaitLock(shared_lock(), Mode::kHoldValue);
    return VariableBusy();
  }
  Tensor to_copy;
  {
    const absl::Cleanup unlock = [&] { lock_.Unlock(Mode::kHoldValue); };
    if (!value_.has_value()) return Uninitialized();
    if (is_borrowed_.load(std::memory_order_relaxed) && value_.IsSoleOwner()) is_borrowed_ = false;
    if (changed_rows_ == nullptr) return value_;
    if (waiter == nullptr) return VariableBusy();
    if (!CanWriteBack()) {
      ASSIGN_OR_RETURN(to_copy, BeginCopy(*waiter));
    }
  }
  if (to_copy.has_value()) RETURN_IF_ERROR(EndCopy(std::move(to_copy)));

  VariableLocks locks;
  if (!locks.TryLock({this}, Mode::kWrite, waiter)) return VariableBusy();
  if (CanWriteBack()) RETURN_IF_ERROR(WriteBack(nullptr, waiter));
  if (!value_.has_value()) return Uninitialized();
  if (changed_rows_ == nullptr) return value_;
  PollReaders(*waiter);
  return VariableBusy();
}

absl::StatusOr<Tensor> Variable::BeginCopy(VariableWaiter& waiter) {
  // Most readers are brief, so this one waits for as long as a copy would take before it makes one.
  const double copy_nanos = kCopyNanosPerByte * static_cast<double>(value_.num_bytes());
  const bool is_worthwhile =
      RunningSave::Exists() || waiter.waited() > absl::Nanoseconds(copy_nanos);
  // After the longest wait, a copy that only just fits is better than an error.
  if (!is_worthwhile || !CanSpareCopy()) RETURN_IF_ERROR(AwaitReaders(absl::OkStatus(), &waiter));
  PollReaders(waiter);
  MutexLock lock(mu_);
  if (std::exchange(copied_, value_.data()) != nullptr) return VariableBusy();
  return value_;
}

// `value` is taken by value, so that this reference to the old elements ends on return.
// NOLINTNEXTLINE(performance-unnecessary-value-param)
absl::Status Variable::EndCopy(Tensor value) {
  absl::StatusOr<Tensor> copy = value.Clone();
  MutexLock lock(mu_);
  if (copied_ != value.data()) return absl::OkStatus();  // The variable has moved on.
  if (copy.ok()) {
    copy_ = std::move(*copy);
  } else {
    copied_ = nullptr;
  }
  return copy.status();
}

RowLocks& Variable::row_locks() {
  std::call_once(row_locks_once_, [&] { row_locks_ = std::make_unique<RowLocks>(); });
  return *row_locks_;
}

bool Variable::CanWriteBack() const {
  if (changed_rows_ == nullptr) return false;
  if (value_.IsSoleOwner()) return true;
  MutexLock lock(mu_);
  return copy_.has_value();
}

void Variable::PollReaders(VariableWaiter& waiter) {
  // New readers are held back, or the value might never be free. But an old one may have to read
  // again before it lets go. So phases with and without the hold alternate, each twice as long as
  // the one before.
  const auto phase = absl::bit_width(static_cast<uint64_t>(waiter.waited() / kFirstPhase));
  const bool holds_back = phase % 2 == 0 && !RunningSave::Exists();
  waiter.AwaitReaders(holds_back ? shared_lock() : nullptr);
}

absl::Status Variable::AwaitReaders(const absl::Status& shortage, VariableWaiter* waiter) {
  if (waiter == nullptr) return VariableBusy();
  if (RunningSave::Exists()) waiter->RestartClock();
  if (waiter->waited() > kMaxWaitForReaders) return shortage;
  PollReaders(*waiter);
  return VariableBusy();
}

bool Variable::CanSpareCopy() const {
  const KeepOffersScope keep_sessions;
  const size_t left_free = MemoryLimitBytes() / 8;
  return HasRoomFor(static_cast<double>(value_.num_bytes() + left_free));
}

absl::Status Variable::WriteBack(ThreadPool* pool, const VariableWaiter* waiter) {
  const bool is_small = changed_rows_->num_bytes() <= static_cast<int64_t>(kSmallBytes / 8);
  if (waiter == nullptr && !is_small) return VariableBusy();
  if (!value_.IsSoleOwner()) {
    MutexLock lock(mu_);
    std::swap(value_, copy_);
  }
  const int64_t element_size = DataTypeSize(dtype_);
  const auto write_stripe = [&](int stripe) {
    changed_rows_->ForEach(stripe, [&](int64_t row, const char* bytes) {
      std::memcpy(value_.mutable_data() + row * element_size, bytes, changed_rows_->row_bytes());
    });
  };
  if (pool != nullptr && !is_small) {
    pool->RunShards(kNumStripes, write_stripe);
  } else {
    for (int stripe = 0; stripe < kNumStripes; ++stripe) write_stripe(stripe);
  }
  DropChangedRows();
  is_borrowed_ = false;
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Variable::AllocateSecond(VariableWaiter* waiter) {
  return MakeSecond([&] { return Tensor::Allocate(dtype_, value_.shape()); }, waiter);
}

absl::StatusOr<Tensor> Variable::MakeSecond(absl::FunctionRef<absl::StatusOr<Tensor>()> make,
                                            VariableWaiter* waiter) {
  // Old values must not crowd out the steps. A save holds every variable at once, and is waited
  // for. Each worker may hold a value of its own, but a reader may also be this very step.
  const auto bytes = static_cast<double>(value_.num_bytes());
  const absl::Duration patience = std::min(
      kMaxWaitToSpareMemory, absl::Nanoseconds(kCopiesToWaitFor * kCopyNanosPerByte * bytes));
  const bool is_patient = RunningSave::Exists() || waiter == nullptr || waiter->waited() < patience;
  if (bytes > kSmallBytes && is_patient && !CanSpareCopy()) {
    RETURN_IF_ERROR(AwaitReaders(absl::OkStatus(), waiter));
  }
  // An abandoned session is closed for this only once waiting has not helped.
  std::optional<KeepOffersScope> keep_sessions;
  if (waiter == nullptr || waiter->waited() < kMaxWaitForReaders) keep_sessions.emplace();
  absl::StatusOr<Tensor> second = make();
  if (absl::IsResourceExhausted(second.status())) return AwaitReaders(second.status(), waiter);
  return second;
}

absl::Status Variable::MakeSoleOwner(ThreadPool* pool, VariableWaiter* waiter) {
  if (!value_.IsSoleOwner() && !CanWriteBack()) {
    if (waiter == nullptr && value_.num_bytes() > kSmallBytes) return VariableBusy();
    ASSIGN_OR_RETURN(Tensor copy, AllocateSecond(waiter));
    RETURN_IF_ERROR(CopyElements(dtype_, value_.data(), copy.mutable_data(), copy.num_elements()));
    value_ = std::move(copy);
  }
  is_borrowed_.store(false, std::memory_order_relaxed);
  return changed_rows_ != nullptr ? WriteBack(pool, waiter) : absl::OkStatus();
}

Tensor Variable::Replace(Tensor value) {
  if (changed_rows_ != nullptr) DropChangedRows();
  if (value.has_value() != value_.has_value() || value.shape() != value_.shape()) {
    MutexLock lock(mu_);
    shape_ = value.has_value() ? PartialShape(value.shape()) : std::nullopt;
    is_initialized_ = value.has_value();
    lockable_row_width_ = LockableRowWidth(value);
  }
  is_borrowed_.store(!value.IsSoleOwner(), std::memory_order_relaxed);
  return std::exchange(value_, std::move(value));
}

void Variable::DropChangedRows() {
  changed_rows_.reset();
  Tensor unused_copy;
  MutexLock lock(mu_);
  unused_copy = std::move(copy_);
  copied_ = nullptr;
}

bool VariableLocks::TryLock(absl::Span<Variable* const> variables, Mode mode,
                            VariableWaiter* waiter) {
  Unlock();
  mode_ = mode;
  locked_.assign(variables.begin(), variables.end());
  if (locked_.size() > 1) {
    std::sort(locked_.begin(), locked_.end(), std::less<>());
    locked_.erase(std::unique(locked_.begin(), locked_.end()), locked_.end());
  }
  size_t count = 0;
  while (count < locked_.size() && locked_[count]->lock_.TryLock(mode, waiter)) ++count;
  if (count == locked_.size()) return true;

  const auto wanted = locked_;
  locked_.resize(count);
  // With a place in every queue, what is free now is still free at the next attempt.
  for (size_t i = 0; waiter != nullptr && i < wanted.size(); ++i) {
    if (i == count) {
      waiter->AwaitLock(wanted[i]->shared_lock(), mode);
    } else {
      waiter->KeepPlace(wanted[i]->shared_lock(), mode);
    }
  }
  Unlock();
  return false;
}

void VariableLocks::Unlock() {
  for (Variable* variable : locked_) variable->lock_.Unlock(mode_);
  locked_.clear();
}

}  // namespace tensord
