#ifndef TENSORD_PLATFORM_TIMER_H_
#define TENSORD_PLATFORM_TIMER_H_

#include <cstdint>
#include <memory>
#include <thread>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/time/time.h"

namespace tensord {

// Runs short callbacks later, on a thread of its own. Thread-safe.
class Timer {
  struct State;

 public:
  // Withdraws its callback when destroyed or replaced. That does not wait for a callback that has
  // started, so a callback must own, or hold weakly, all that it uses. May outlive the timer.
  class Alarm {
   public:
    Alarm() = default;
    Alarm(Alarm&& other) noexcept = default;
    Alarm& operator=(Alarm&& other) noexcept;
    ~Alarm();

   private:
    friend class Timer;
    Alarm(std::shared_ptr<State> state, uint64_t id) : state_(std::move(state)), id_(id) {}

    std::shared_ptr<State> state_;
    uint64_t id_ = 0;
  };

  Timer();
  ~Timer() { Stop(); }

  [[nodiscard]] Alarm After(absl::Duration delay, absl::AnyInvocable<void()> callback);
  [[nodiscard]] Alarm Every(absl::Duration period, absl::AnyInvocable<void()> callback);

  // Waits for a running callback. No other runs afterwards.
  void Stop();

 private:
  Alarm Add(absl::Duration delay, bool repeats, absl::AnyInvocable<void()> callback);

  const std::shared_ptr<State> state_;
  std::thread thread_;
};

}  // namespace tensord

#endif  // TENSORD_PLATFORM_TIMER_H_
