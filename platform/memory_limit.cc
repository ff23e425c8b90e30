#include "tensord/platform/memory_limit.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "tensord/platform/cgroup.h"
#include "tensord/platform/memory_shortage.h"
#include "tensord/platform/task_limits.h"

namespace tensord {
namespace {

// A thread measures the process again when it has asked for this much, or for this share of what
// was free. Measuring is a system call.
constexpr double kMaxUnmeasuredBytes = 16 << 20;
constexpr double kUnmeasuredShare = 1.0 / 64;
thread_local double unmeasured_allowance = 0;

// Relaxed is enough for both: no other data is published through them.
std::atomic<size_t> mapped_bytes = 0;
std::atomic<void (*)()> release_idle_memory = nullptr;

// Without mapped files, which the kernel can drop. Zero where there is no /proc.
size_t ResidentBytes() {
  static const int statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  char text[128];
  const ssize_t size = pread(statm, text, sizeof text, 0);
  if (size <= 0) return 0;
  size_t pages[3] = {};  // Mapped, resident, and resident from files.
  const auto fields = absl::StrSplit(std::string_view(text, size), ' ');
  auto field = fields.begin();
  for (size_t& count : pages) {
    if (field == fields.end() || !absl::SimpleAtoi(*field, &count)) return 0;
    ++field;
  }
  return (pages[1] - pages[2]) * sysconf(_SC_PAGESIZE);
}

// `own_bytes` have been counted for the caller, but are not yet mapped.
size_t UsedBytesBesides(size_t own_bytes) {
  return std::max(mapped_bytes.load(std::memory_order_relaxed) - own_bytes, ResidentBytes());
}

bool MakeRoom(double bytes, size_t own_bytes) {
  const auto limit = static_cast<double>(MemoryLimitBytes());
  if (bytes > limit) return false;
  const auto spare = [&] {
    return limit - static_cast<double>(UsedBytesBesides(own_bytes)) - bytes;
  };
  double left = spare();
  const auto fits_without_idle_memory = [&] {
    if (const auto release = release_idle_memory.load(std::memory_order_relaxed)) release();
    malloc_trim(0);
    left = spare();
    return left >= 0;
  };
  if (left < 0 && !fits_without_idle_memory()) GiveUpUntil(bytes, fits_without_idle_memory);
  unmeasured_allowance = std::min(kMaxUnmeasuredBytes, left * kUnmeasuredShare);
  return left >= 0;
}

}  // namespace

size_t MemoryLimitBytes() {
  if (task_limits.max_memory_mb > 0) return static_cast<size_t>(task_limits.max_memory_mb) << 20;
  static const size_t machine = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const size_t group = CgroupLimits::OfThisProcess().memory_bytes.value_or(machine);
  // The rest is for what grows between two measurements, and for the kernel's buffers.
  return std::min(machine, group) / 10 * 9;
}

size_t UsedMemoryBytes() { return UsedBytesBesides(0); }

bool HasRoomFor(double bytes) {
  if (bytes >= unmeasured_allowance) return MakeRoom(bytes, 0);
  unmeasured_allowance -= bytes;
  return true;
}

absl::Status OutOfMemory(std::string_view action) {
  return ResourceExhausted("OOM when ", action, ". The task holds ", UsedMemoryBytes() >> 20,
                           " MiB and may hold ", MemoryLimitBytes() >> 20, " (--max_memory_mb).");
}

void* MapPages(size_t bytes) {
  if (bytes > MemoryLimitBytes()) return nullptr;
  // Counted first, so that threads which ask at once cannot each be given the same room.
  mapped_bytes.fetch_add(bytes, std::memory_order_relaxed);
  if (MakeRoom(static_cast<double>(bytes), bytes)) {
    void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages != MAP_FAILED) return pages;
  }
  mapped_bytes.fetch_sub(bytes, std::memory_order_relaxed);
  return nullptr;
}

void UnmapPages(void* pages, size_t bytes) {
  munmap(pages, bytes);
  mapped_bytes.fetch_sub(bytes, std::memory_order_relaxed);
}

void OnMemoryShortage(void (*release_idle)()) {
  release_idle_memory.store(release_idle, std::memory_order_relaxed);
}

}  // namespace tensord
