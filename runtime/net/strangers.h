#ifndef TENSORD_RUNTIME_NET_STRANGERS_H_
#define TENSORD_RUNTIME_NET_STRANGERS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

#include "tensord/lib/framework/cancellation.h"
#include "tensord/platform/mutex.h"

namespace tensord {

// Bounds the connections whose callers have yet to be admitted, so that they cannot use up the
// task's descriptors or memory. Past the limit the oldest makes room. Thread-safe.
class Strangers : public std::enable_shared_from_this<Strangers> {
 public:
  // A connection is counted while it holds this. It must hang up when the signal is cancelled.
  using Place = std::shared_ptr<const Cancellation>;

  // 4,096, or a quarter of the limit on open files if that is less.
  static size_t DefaultLimit();

  explicit Strangers(size_t limit) : limit_(limit) {}

  Place Enter();

 private:
  const size_t limit_;
  Mutex mu_;
  std::map<uint64_t, Cancellation> places_ ABSL_GUARDED_BY(mu_);  // By age.
  uint64_t num_entered_ ABSL_GUARDED_BY(mu_) = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_NET_STRANGERS_H_
