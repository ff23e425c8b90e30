#include "tensord/platform/scratch_scope.h"

#include "tensord/platform/memory_limit.h"
#include "tensord/platform/unwind_check.h"

namespace tensord {

bool ScratchScope::MustSkip(size_t bytes) {
  if (current_ == nullptr || bytes == 0) return false;
  if (current_->has_failed()) return true;
  if (HasRoomFor(static_cast<double>(bytes))) return false;
  current_->root_->failed_action_.store("copying strings", std::memory_order_relaxed);
  return true;
}

bool ScratchScope::PrepareToThrow() {
  const Unwinding unwinding = PredictUnwinding(this);
  if (unwinding == Unwinding::kTerminates) {
    root_->failed_action_.store("allocating scratch", std::memory_order_relaxed);
  }
  return unwinding == Unwinding::kSafe;
}

absl::Status ScratchScope::Error() const {
  return OutOfMemory(root_->failed_action_.load(std::memory_order_relaxed));
}

}  // namespace tensord
