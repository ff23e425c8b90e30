#include "tensord/lib/framework/running_save.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <limits>

#include "tensord/platform/memory_limit.h"
#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kFirstShare = 1.0 / 250;
constexpr double kMinFirstBudget = 8 << 20;
constexpr std::chrono::duration<double> kGrowthTime(4);

std::atomic<int> num_saves = 0;  // Changes under `mu`.
Mutex mu;
// Of the save that began when no other ran.
Clock::time_point began ABSL_GUARDED_BY(mu);
double first_budget ABSL_GUARDED_BY(mu) = 0;

}  // namespace

RunningSave::RunningSave() {
  const double share = kFirstShare * static_cast<double>(UsedMemoryBytes());
  MutexLock lock(mu);
  if (num_saves++ > 0) return;
  began = Clock::now();
  first_budget = std::max(kMinFirstBudget, share);
}

RunningSave::~RunningSave() {
  MutexLock lock(mu);
  --num_saves;
}

bool RunningSave::Exists() { return num_saves.load(std::memory_order_relaxed) > 0; }

double RunningSave::ChangedRowsBudget() {
  MutexLock lock(mu);
  if (num_saves == 0) return std::numeric_limits<double>::infinity();
  const double age = (Clock::now() - began) / kGrowthTime;
  // The linear term lets updates trickle on from the start, where the cubic one is still flat.
  return first_budget * (1 + age / 2 + age * age * age);
}

}  // namespace tensord
