#include "tensord/platform/file_cancellation.h"

#include <utility>

namespace tensord {
namespace {

thread_local FileCancellation* innermost = nullptr;

}  // namespace

FileCancellation::FileCancellation(const void* signal, absl::Status (*status_of)(const void*))
    : signal_(signal), status_of_(status_of), outer_(std::exchange(innermost, this)) {}

FileCancellation::~FileCancellation() { innermost = outer_; }

absl::Status FileCancellation::Check(std::chrono::milliseconds grace) {
  if (innermost == nullptr || innermost->signal_ == nullptr) return absl::OkStatus();
  absl::Status why = innermost->status_of_(innermost->signal_);
  if (why.ok()) return why;
  const std::chrono::steady_clock::time_point now = std::chrono::steady_clock::now();
  if (!innermost->noticed_) innermost->noticed_ = now;
  return now - *innermost->noticed_ < grace ? absl::OkStatus() : why;
}

}  // namespace tensord
