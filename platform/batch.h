#ifndef TENSORD_PLATFORM_BATCH_H_
#define TENSORD_PLATFORM_BATCH_H_

#include "absl/functional/any_invocable.h"

namespace tensord {

// Holds back a thread's network writes while it does a burst of small work, so that all which the
// burst produces leaves together. Scopes nest; the outermost one flushes.
class BatchScope {
 public:
  BatchScope();
  BatchScope(const BatchScope&) = delete;
  BatchScope& operator=(const BatchScope&) = delete;
  ~BatchScope();

  // Runs `write` at this thread's next flush, or at once outside any scope. Hold no lock.
  static void Defer(absl::AnyInvocable<void()> write);
  // Call it before slow work, which would otherwise delay what is held back. Hold no lock.
  static void Flush();
};

}  // namespace tensord

#endif  // TENSORD_PLATFORM_BATCH_H_
