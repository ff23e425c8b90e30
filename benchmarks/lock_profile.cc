#include "tensord/benchmarks/lock_profile.h"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "absl/debugging/symbolize.h"
#include "tensord/platform/monotonic_clock.h"

namespace tensord {
namespace {

// Those that live for one step are taken less often than this, and get no record.
constexpr int64_t kMinHolds = 2000;

// Guarded by the mutex that it describes.
struct alignas(64) Record {
  const void* place;
  int64_t num_holds;
  int64_t nanos_held;
  int64_t taken_nanos;
  uint64_t marks;
};

std::array<Record, 1 << 14> records;
std::atomic<size_t> num_records;
std::atomic<bool> is_counting;
std::atomic<uint64_t> current_marks;
int64_t clock_nanos;  // What reading the clock adds to a hold.

// Kept in two words that only a robust mutex uses, and that a new mutex has zeroed.
struct Tag {
  int64_t num_holds;
  Record* record;
};
static_assert(sizeof(Tag) == sizeof(pthread_mutex_t::__data.__list));

Tag TagOf(const pthread_mutex_t& mutex) {
  Tag tag = {};
  std::memcpy(&tag, &mutex.__data.__list, sizeof tag);
  return tag;
}

void OnTaken(pthread_mutex_t& mutex, const void* place) {
  Tag tag = TagOf(mutex);
  if (tag.record == nullptr) {
    if (++tag.num_holds == kMinHolds && num_records < records.size() / 2) {
      tag.record = &records[num_records++];
      tag.record->place = place;
    }
    std::memcpy(&mutex.__data.__list, &tag, sizeof tag);
    return;
  }
  tag.record->marks |= current_marks.load(std::memory_order_relaxed);
  tag.record->taken_nanos = is_counting.load(std::memory_order_relaxed) ? MonotonicNanos() : 0;
}

void OnReleasing(const pthread_mutex_t& mutex) {
  Record* const record = TagOf(mutex).record;
  if (record == nullptr || record->taken_nanos == 0) return;
  record->nanos_held += std::max<int64_t>(0, MonotonicNanos() - record->taken_nanos - clock_nanos);
  record->taken_nanos = 0;
  ++record->num_holds;
}

// Calls glibc's function of that name. Its default version is not what dlsym finds for all.
template <auto kReplacement, typename... Arguments>
int CallOriginal(const char* name, Arguments... arguments) {
  static std::atomic<void*> original;
  if (original == nullptr) original = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
  if (original == nullptr) original = dlsym(RTLD_NEXT, name);
  return reinterpret_cast<int (*)(Arguments...)>(original.load())(arguments...);
}

template <auto kReplacement, typename... Arguments>
int Wait(const char* name, pthread_cond_t* condition, pthread_mutex_t* mutex, Arguments... rest) {
  OnReleasing(*mutex);
  const int result = CallOriginal<kReplacement>(name, condition, mutex, rest...);
  OnTaken(*mutex, __builtin_return_address(0));
  return result;
}

}  // namespace

void StartLockProfile() {
  clock_nanos = 1000;
  for (int i = 0; i < 1000; ++i) {
    const int64_t before = MonotonicNanos();
    clock_nanos = std::min(clock_nanos, MonotonicNanos() - before);
  }
  is_counting = true;
}

void StopLockProfile() { is_counting = false; }
void MarkLocks(uint64_t marks) { current_marks = marks; }

std::vector<LockUse> LockProfile() {
  std::vector<LockUse> uses;
  for (size_t i = 0; i < num_records; ++i) {
    const Record& record = records[i];
    char name[200] = "?";
    absl::Symbolize(record.place, name, sizeof name);
    uses.push_back(
        {name, record.num_holds, static_cast<double>(record.nanos_held) / 1e9, record.marks});
  }
  return uses;
}

}  // namespace tensord

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

int pthread_mutex_lock(pthread_mutex_t* mutex) {
  const int result = tensord::CallOriginal<pthread_mutex_lock>(__func__, mutex);
  if (result == 0) tensord::OnTaken(*mutex, __builtin_return_address(0));
  return result;
}

int pthread_mutex_trylock(pthread_mutex_t* mutex) {
  const int result = tensord::CallOriginal<pthread_mutex_trylock>(__func__, mutex);
  if (result == 0) tensord::OnTaken(*mutex, __builtin_return_address(0));
  return result;
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) {
  tensord::OnReleasing(*mutex);
  return tensord::CallOriginal<pthread_mutex_unlock>(__func__, mutex);
}

int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return tensord::Wait<pthread_cond_wait>(__func__, condition, mutex);
}

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* end) {
  return tensord::Wait<pthread_cond_timedwait>(__func__, condition, mutex, end);
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const timespec* end) {
  return tensord::Wait<pthread_cond_clockwait>(__func__, condition, mutex, clock, end);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
