// A network thread runs small steps itself, which spares a hand-over. But whether a kernel is quick
// is only a forecast. These classes keep a wrong one from silencing a connection.
#ifndef TENSORD_PLATFORM_THREAD_LOAN_H_
#define TENSORD_PLATFORM_THREAD_LOAN_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/functional/any_invocable.h"

namespace tensord {

class ThreadPool;
class Timer;

// While one exists, its thread runs no kernels: the steps that it wakes go to the pool.
class NoThreadLoans {
 public:
  NoThreadLoans();
  NoThreadLoans(const NoThreadLoans&) = delete;
  NoThreadLoans& operator=(const NoThreadLoans&) = delete;
  ~NoThreadLoans();
};

// Replaces the readers that stay in one loan for 10 to 20 ms. It costs nothing while none is lent.
// Thread-safe.
class ReaderWatch {
 public:
  // Both must outlive the readers. Only short callbacks should share `timer`.
  ReaderWatch(Timer& timer, ThreadPool& pool);

 private:
  friend class ReplaceableReader;
  friend class ThreadLoan;
  struct State;

  const std::shared_ptr<State> state_;
};

// Marks its thread as the only reader of a connection.
class ReplaceableReader {
 public:
  // `read_on` runs on a new thread, once at most, and sees all that this one did before its loan.
  // With a null `watch` it never runs.
  ReplaceableReader(const ReaderWatch* watch, absl::AnyInvocable<void()> read_on);
  ReplaceableReader(const ReplaceableReader&) = delete;
  ReplaceableReader& operator=(const ReplaceableReader&) = delete;
  ~ReplaceableReader();

  // Whether this thread must now leave the connection alone. Ask after whatever may run kernels.
  static bool IsReplaced();

 private:
  friend class ThreadLoan;
  friend struct ReaderWatch::State;

  ReaderWatch::State* const watch_;
  ReplaceableReader* const outer_;
  absl::AnyInvocable<void()> read_on_;
  // Counts the beginnings and ends of loans, so it is odd during one. A beginning publishes the
  // thread's work to its replacement.
  std::atomic<uint64_t> changes_ = 0;
};

// The time for which the executor has a thread that is not the pool's.
class ThreadLoan {
 public:
  static bool IsAllowed();

  ThreadLoan();
  ThreadLoan(const ThreadLoan&) = delete;
  ThreadLoan& operator=(const ThreadLoan&) = delete;
  ~ThreadLoan();

 private:
  ReplaceableReader* reader_ = nullptr;  // Null within another loan.
  uint64_t changes_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_PLATFORM_THREAD_LOAN_H_
