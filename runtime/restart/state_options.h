#ifndef TENSORD_RUNTIME_RESTART_STATE_OPTIONS_H_
#define TENSORD_RUNTIME_RESTART_STATE_OPTIONS_H_

#include <functional>
#include <string>

#include "absl/time/time.h"

namespace tensord {

// Where and how often a task leaves its state to a successor.
struct StateOptions {
  std::string directory;                                  // Empty if it does not.
  absl::Duration snapshot_period = absl::ZeroDuration();  // Zero for only when it is stopped.
  // Called if another process has resumed as this very task, which must then end. May be null.
  std::function<void()> on_replaced;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RESTART_STATE_OPTIONS_H_
