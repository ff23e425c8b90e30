#include "tensord/platform/thread_loan.h"

#include <limits>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/shards_by_id.h"
#include "tensord/platform/thread_pool.h"
#include "tensord/platform/timer.h"

namespace tensord {
namespace {

// Ten times what a loan should last.
constexpr absl::Duration kCheckPeriod = absl::Milliseconds(10);
constexpr size_t kMostReaders = 10'000;  // It only decides the number of shards.
// Odd, so no further loan is counted.
constexpr uint64_t kReplaced = std::numeric_limits<uint64_t>::max();

thread_local int num_refusals = 0;
thread_local ReplaceableReader* current_reader = nullptr;

bool IsLent(uint64_t changes) { return changes % 2 == 1; }

}  // namespace

NoThreadLoans::NoThreadLoans() { ++num_refusals; }
NoThreadLoans::~NoThreadLoans() { --num_refusals; }

struct ReaderWatch::State : std::enable_shared_from_this<State> {
  struct Shard {
    Mutex mu;
    absl::flat_hash_map<ReplaceableReader*, uint64_t> readers ABSL_GUARDED_BY(mu);
  };

  State(Timer& timer, ThreadPool& pool) : timer(timer), pool(pool) {}

  // A reader is on its thread's stack, so each thread keeps to a few shards.
  Shard& ShardOf(const ReplaceableReader* reader) {
    return shards.Of(reinterpret_cast<intptr_t>(reader));
  }

  void CheckSoon() {
    if (is_check_due.load() || is_check_due.exchange(true)) return;
    MutexLock lock(mu);
    alarm = timer.After(kCheckPeriod, [weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->Check();
    });
  }

  void Check() {
    is_check_due = false;
    bool is_any_lent = false;
    for (Shard& shard : shards) {
      MutexLock lock(shard.mu);
      for (auto& [reader, last_seen] : shard.readers) {
        uint64_t changes = reader->changes_.load();
        if (!IsLent(changes) || changes == kReplaced) continue;
        is_any_lent = true;
        if (std::exchange(last_seen, changes) == changes &&
            reader->changes_.compare_exchange_strong(changes, kReplaced)) {
          pool.ScheduleBlocking(std::move(reader->read_on_));
        }
      }
    }
    if (is_any_lent) CheckSoon();
  }

  Timer& timer;
  ThreadPool& pool;
  // Cleared before a check and read after a loan begins, so one of the two sees the other.
  std::atomic<bool> is_check_due = false;
  ShardsById<Shard> shards{kMostReaders};
  Mutex mu;
  Timer::Alarm alarm ABSL_GUARDED_BY(mu);
};

ReaderWatch::ReaderWatch(Timer& timer, ThreadPool& pool)
    : state_(std::make_shared<State>(timer, pool)) {}

ReplaceableReader::ReplaceableReader(const ReaderWatch* watch, absl::AnyInvocable<void()> read_on)
    : watch_(watch == nullptr ? nullptr : watch->state_.get()),
      outer_(current_reader),
      read_on_(std::move(read_on)) {
  if (watch_ != nullptr) {
    ReaderWatch::State::Shard& shard = watch_->ShardOf(this);
    MutexLock lock(shard.mu);
    shard.readers[this] = 0;
  }
  current_reader = this;
}

ReplaceableReader::~ReplaceableReader() {
  current_reader = outer_;
  if (watch_ == nullptr) return;
  ReaderWatch::State::Shard& shard = watch_->ShardOf(this);
  MutexLock lock(shard.mu);
  shard.readers.erase(this);
}

bool ReplaceableReader::IsReplaced() {
  return current_reader != nullptr && current_reader->changes_.load() == kReplaced;
}

bool ThreadLoan::IsAllowed() { return num_refusals == 0; }

ThreadLoan::ThreadLoan() {
  ReplaceableReader* const reader = current_reader;
  if (reader == nullptr || reader->watch_ == nullptr || IsLent(reader->changes_.load())) return;
  reader_ = reader;
  changes_ = ++reader->changes_;
  reader->watch_->CheckSoon();
}

ThreadLoan::~ThreadLoan() {
  if (reader_ != nullptr) reader_->changes_.compare_exchange_strong(changes_, changes_ + 1);
}

}  // namespace tensord
