#include "tensord/platform/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <thread>
#include <utility>
#include <vector>

#include "tensord/platform/blocking_threads.h"
#include "tensord/platform/cgroup.h"
#include "tensord/platform/denormals.h"
#include "tensord/platform/exception_status.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/scratch_scope.h"

namespace tensord {
namespace {

// Waking a thread takes tens of microseconds, so a smaller shard is over before help arrives.
constexpr double kMinShardNanos = 50'000;
// More shards than threads, so that a late or slow helper holds up little.
constexpr int kShardsPerThread = 4;
constexpr int kMaxBlockingThreads = 4096;

thread_local bool in_shard = false;

// One call of RunShards. A helper may start after the call has returned, and then finds no work.
class ShardSet {
 public:
  ShardSet(int count, absl::FunctionRef<void(int)> shard) : count_(count), shard_(shard) {}

  bool is_open() const { return next_.load(std::memory_order_relaxed) < count_; }

  void Work() {
    in_shard = true;
    int finished = 0;
    for (int i = 0; (i = next_.fetch_add(1, std::memory_order_relaxed)) < count_; ++finished) {
      const ScratchScope scope(scratch_scope_);
      if (const absl::Status error = CatchExceptions([&] { shard_(i); }); !error.ok()) {
        MutexLock lock(mu_);
        thrown_.Update(error);
      }
    }
    in_shard = false;
    if (finished == 0) return;
    MutexLock lock(mu_);
    finished_ += finished;
    if (finished_ == count_) all_finished_.NotifyOne();
  }

  void Wait() {
    MutexLock lock(mu_);
    while (finished_ < count_) all_finished_.Wait(mu_);
    if (thrown_.ok()) return;
    // A shard cannot tell whether its caller is noexcept. If so, the caller's scope fails instead.
    if (scratch_scope_ != nullptr && absl::IsResourceExhausted(thrown_) &&
        !scratch_scope_->PrepareToThrow() && scratch_scope_->has_failed()) {
      return;
    }
    // The exception goes on from here, as it would have if the caller had run every shard.
    throw absl::BadStatusOrAccess(thrown_);
  }

 private:
  const int count_;
  const absl::FunctionRef<void(int)> shard_;
  ScratchScope* const scratch_scope_ = ScratchScope::Current();
  std::atomic<int> next_ = 0;  // Hands out indices; `mu_` orders the shards' writes.
  Mutex mu_;
  CondVar all_finished_;
  int finished_ ABSL_GUARDED_BY(mu_) = 0;
  absl::Status thrown_ ABSL_GUARDED_BY(mu_);
};

}  // namespace

int AvailableCpus() {
  cpu_set_t allowed;
  const int64_t cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : std::max(1U, std::thread::hardware_concurrency());
  // More threads than the quota would use it up early in each period, and then all stall.
  return static_cast<int>(std::min(cpus, CgroupLimits::OfThisProcess().cpus.value_or(cpus)));
}

class ThreadPool::Impl {
 public:
  explicit Impl(int num_threads) : num_threads_(num_threads) {
    for (int i = 0; i < num_threads; ++i) threads_.emplace_back([this] { Serve(); });
  }

  void Stop() {
    // Each kind of thread may hand work to the other.
    do {
      MutexLock lock(mu_);
      while (busy_ > 0 || !queue_.empty()) is_idle_.Wait(mu_);
    } while (blocking_.Drain());
    {
      MutexLock lock(mu_);
      stopping_ = true;
    }
    has_work_.NotifyAll();
    for (std::thread& thread : threads_) thread.join();
  }

  BlockingThreads& blocking() { return blocking_; }

  int num_threads() const { return num_threads_; }

  void Schedule(absl::AnyInvocable<void()> work) {
    {
      MutexLock lock(mu_);
      queue_.push_back(std::move(work));
    }
    has_work_.NotifyOne();
  }

  void RunShards(int count, absl::FunctionRef<void(int)> shard) {
    const auto shards = std::make_shared<ShardSet>(count, shard);
    int helpers = 0;
    {
      MutexLock lock(mu_);
      OldestOpenShards();  // Forgets those that are done.
      open_shards_.push_back(shards);
      helpers = std::min(std::min(count, num_threads_) - 1, num_threads_ - busy_);
    }
    for (int i = 0; i < helpers; ++i) has_work_.NotifyOne();
    shards->Work();
    shards->Wait();
  }

 private:
  std::shared_ptr<ShardSet> OldestOpenShards() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    while (!open_shards_.empty() && !open_shards_.front()->is_open()) open_shards_.pop_front();
    return open_shards_.empty() ? nullptr : open_shards_.front();
  }

  // Work that has begun comes before new work, so that its result is ready sooner.
  absl::AnyInvocable<void()> TakeWork() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    if (auto shards = OldestOpenShards()) return [shards = std::move(shards)] { shards->Work(); };
    if (queue_.empty()) return nullptr;
    absl::AnyInvocable<void()> work = std::move(queue_.front());
    queue_.pop_front();
    return work;
  }

  void Serve() {
    pthread_setname_np(pthread_self(), "tensord-pool");
    const ScopedFlushDenormals flush_denormals;
    MutexLock lock(mu_);
    while (!queue_.empty() || !stopping_) {
      absl::AnyInvocable<void()> work = TakeWork();
      if (!work) {
        has_work_.Wait(mu_);
        continue;
      }
      ++busy_;
      mu_.unlock();
      LogExceptions(work);
      work = nullptr;
      mu_.lock();
      if (--busy_ == 0) is_idle_.NotifyAll();
    }
  }

  const int num_threads_;
  Mutex mu_;
  CondVar has_work_;
  CondVar is_idle_;
  std::deque<absl::AnyInvocable<void()>> queue_ ABSL_GUARDED_BY(mu_);
  std::deque<std::shared_ptr<ShardSet>> open_shards_ ABSL_GUARDED_BY(mu_);
  int busy_ ABSL_GUARDED_BY(mu_) = 0;
  bool stopping_ ABSL_GUARDED_BY(mu_) = false;
  std::vector<std::thread> threads_;
  BlockingThreads blocking_{kMaxBlockingThreads};
};

ThreadPool::ThreadPool(int num_threads) : impl_(std::make_unique<Impl>(num_threads)) {}
ThreadPool::~ThreadPool() { impl_->Stop(); }

int ThreadPool::num_threads() const { return impl_->num_threads(); }
bool ThreadPool::InShard() { return in_shard; }

void ThreadPool::Schedule(absl::AnyInvocable<void()> work) { impl_->Schedule(std::move(work)); }

void ThreadPool::ScheduleBlocking(absl::AnyInvocable<void()> work) {
  impl_->blocking().Schedule(std::move(work));
}

void ThreadPool::RunShards(int count, absl::FunctionRef<void(int)> shard) {
  if (count <= 1 || in_shard) {
    for (int i = 0; i < count; ++i) shard(i);
    return;
  }
  impl_->RunShards(count, shard);
}

void ThreadPool::ParallelFor(int64_t total, double nanos_per_item,
                             absl::FunctionRef<void(int64_t, int64_t)> range) {
  if (total <= 0) return;
  const auto items = static_cast<double>(total);
  const double most = std::min<double>(items, num_threads() * kShardsPerThread);
  const int count = static_cast<int>(std::min(most, items * nanos_per_item / kMinShardNanos));
  if (count <= 1 || num_threads() == 1) {
    range(0, total);
    return;
  }
  const int64_t size = total / count;
  const int64_t longer = total % count;
  const auto start = [&](int64_t i) { return i * size + std::min(i, longer); };
  RunShards(count, [&](int i) { range(start(i), start(i + 1)); });
}

}  // namespace tensord
