// Times how long each mutex of this process is held. Linking it replaces glibc's functions for
// them. It does not see the locks within malloc and the kernel.
#ifndef TENSORD_BENCHMARKS_LOCK_PROFILE_H_
#define TENSORD_BENCHMARKS_LOCK_PROFILE_H_

#include <cstdint>
#include <string>
#include <vector>

namespace tensord {

struct LockUse {
  std::string place;  // A function that takes it.
  int64_t num_holds;
  double seconds_held;
  uint64_t marks;
};

// Only the holds between these two are counted.
void StartLockProfile();
void StopLockProfile();
// From now on, each mutex that is taken gets these bits.
void MarkLocks(uint64_t marks);
// Of the mutexes that have been taken often.
std::vector<LockUse> LockProfile();

}  // namespace tensord

#endif  // TENSORD_BENCHMARKS_LOCK_PROFILE_H_
