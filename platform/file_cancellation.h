// How a file system that waits for a network learns that its caller has given up. Stable.
#ifndef TENSORD_PLATFORM_FILE_CANCELLATION_H_
#define TENSORD_PLATFORM_FILE_CANCELLATION_H_

#include <chrono>
#include <optional>

#include "absl/status/status.h"

namespace tensord {

// While one lives, the calls to Files() and to open files that its thread makes may fail early
// once `signal` is cancelled. The innermost counts. Every blocking kernel runs under its step's.
class FileCancellation {
 public:
  // `signal` is a Cancellation, or whatever has its `status()`, and outlives this object.
  template <typename Signal>
  explicit FileCancellation(const Signal& signal)
      : FileCancellation(&signal,
                         [](const void* of) { return static_cast<const Signal*>(of)->status(); }) {}
  // Is never cancelled, for work that outlasts its step.
  FileCancellation() : FileCancellation(nullptr, nullptr) {}
  FileCancellation(const FileCancellation&) = delete;
  FileCancellation& operator=(const FileCancellation&) = delete;
  ~FileCancellation();

  // For a file system to poll while it waits: the error to end this thread's call with, or OK. With
  // a `grace` it stays OK for that long after the cancellation was first noticed, which leaves a
  // cancelled caller the time to delete what it has begun.
  static absl::Status Check(std::chrono::milliseconds grace = {});

 private:
  FileCancellation(const void* signal, absl::Status (*status_of)(const void*));

  const void* const signal_;
  absl::Status (*const status_of_)(const void*);
  FileCancellation* const outer_;
  mutable std::optional<std::chrono::steady_clock::time_point> noticed_;
};

}  // namespace tensord

#endif  // TENSORD_PLATFORM_FILE_CANCELLATION_H_
