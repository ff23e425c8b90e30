#ifndef TENSORD_PLATFORM_ASYNC_LOOP_H_
#define TENSORD_PLATFORM_ASYNC_LOOP_H_

#include <atomic>

namespace tensord {

// Chains asynchronous calls, each started when the one before has ended, without growing the stack.
// A call's callback may run before the call returns, or on another thread. So both sides ask
// `ShouldContinue`, and only the later of the two starts the next call:
//
//   void Advance() {
//     do {
//       if (IsFinished()) return End();
//       loop_.BeginCall();
//       StartCall([this] { if (loop_.ShouldContinue()) Advance(); });
//     } while (loop_.ShouldContinue());
//   }
class AsyncLoop {
 public:
  void BeginCall() { has_been_asked_.store(false, std::memory_order_relaxed); }
  // False for the first side, which must then leave the loop's state alone. True for the second,
  // which sees all that the first wrote.
  bool ShouldContinue() { return has_been_asked_.exchange(true, std::memory_order_acq_rel); }

 private:
  std::atomic<bool> has_been_asked_ = false;
};

}  // namespace tensord

#endif  // TENSORD_PLATFORM_ASYNC_LOOP_H_
