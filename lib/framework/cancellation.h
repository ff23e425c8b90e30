#ifndef TENSORD_LIB_FRAMEWORK_CANCELLATION_H_
#define TENSORD_LIB_FRAMEWORK_CANCELLATION_H_

#include <cstdint>
#include <memory>
#include <utility>

#include "tensord/platform/status.h"

namespace tensord {

// Tells waiting work to give up, and why. Copies are the same signal. Thread-safe.
class Cancellation {
  struct State;

 public:
  // Withdraws its callback when destroyed or replaced. That does not wait for a callback that has
  // started, so a callback must own, or hold weakly, all that it uses.
  class Subscription {
   public:
    Subscription() = default;
    Subscription(Subscription&& other) noexcept = default;
    Subscription& operator=(Subscription&& other) noexcept;
    ~Subscription();

   private:
    friend class Cancellation;
    Subscription(std::shared_ptr<State> state, uint64_t id) : state_(std::move(state)), id_(id) {}

    std::shared_ptr<State> state_;
    uint64_t id_ = 0;
  };

  Cancellation();

  // Runs the callbacks on this thread. The first reason is kept; it must not be OK.
  void Cancel(const absl::Status& why) const;

  bool cancelled() const;
  // OK until cancelled.
  absl::Status status() const;

  // Calls `callback` with the reason and no lock held: at once, if already cancelled.
  [[nodiscard]] Subscription OnCancel(Done callback) const;

  // Cancels `child` along with this one.
  [[nodiscard]] Subscription Propagate(const Cancellation& child) const;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_CANCELLATION_H_
