#include "tensord/platform/memory.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/cleanup/cleanup.h"
#include "absl/numeric/bits.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/scratch_scope.h"

namespace tensord {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr bool kRecycle = false;  // Recycling would hide overruns and stale pointers.
#else
constexpr bool kRecycle = true;
#endif

constexpr size_t kTinyBytes = 128;
// Few, since a thread that only frees what others allocated fills its share and never uses it.
constexpr int kMaxTinyBlocksPerThread = 64;
constexpr size_t kLargeBytes = size_t{128} << 10;
constexpr size_t kHugePageBytes = size_t{2} << 20;
constexpr size_t kMaxIdleBytes = size_t{512} << 20;
constexpr size_t kMaxIdleBlocks = 1024;

// Aligns by hand, since aligned_alloc bypasses malloc's per-thread cache. The distance back to
// what malloc returned is stored in the byte before the block.
void* AlignedMalloc(size_t bytes) {
  if (!kRecycle) {  // Padding would hide short overruns from the sanitizer.
    void* block = nullptr;
    return posix_memalign(&block, kBlockAlignment, bytes) == 0 ? block : nullptr;
  }
  auto* raw = static_cast<unsigned char*>(std::malloc(bytes + kBlockAlignment));
  if (raw == nullptr) return nullptr;
  const size_t padding = kBlockAlignment - reinterpret_cast<uintptr_t>(raw) % kBlockAlignment;
  raw[padding - 1] = static_cast<unsigned char>(padding);
  return raw + padding;
}

void AlignedFree(void* block) {
  if (!kRecycle) return std::free(block);
  auto* bytes = static_cast<unsigned char*>(block);
  std::free(bytes - bytes[-1]);
}

// One thread's free tiny blocks, linked through their first word. It has no destructor, so that
// it is still usable from the thread's last destructors.
class TinyBlocks {
 public:
  void* Take() {
    if (head_ == nullptr) return AlignedMalloc(kTinyBytes);
    void* block = head_;
    head_ = *static_cast<void**>(block);
    --count_;
    return block;
  }

  void Give(void* block) {
    if (count_ >= kMaxTinyBlocksPerThread) return AlignedFree(block);
    thread_local const absl::Cleanup close_at_thread_exit = [this] { Close(); };
    *static_cast<void**>(block) = head_;
    head_ = block;
    ++count_;
  }

 private:
  void Close() {
    while (head_ != nullptr) AlignedFree(Take());
    count_ = kMaxTinyBlocksPerThread;  // Later blocks are freed directly.
  }

  void* head_ = nullptr;
  int count_ = 0;
};

thread_local TinyBlocks tiny_blocks;

// Eight sizes to each power of two, so that batches of varying size share blocks.
size_t SizeClass(size_t bytes) {
  if (bytes > kMaxIdleBytes) return bytes;
  const size_t step = absl::bit_floor(bytes) / 8;
  return (bytes + step - 1) / step * step;
}

// Its lists grow under its lock and in destructors, where `new` must neither check nor refuse.
class LargeBlocks {
 public:
  LargeBlocks() {
    OnMemoryShortage([] {
      ReleaseIdleBlocks();
      ReleaseIdleBlocks();  // Those too that were freed a moment ago.
    });
  }

  void* Take(size_t bytes) {
    const ScratchScope suspended(nullptr);
    std::vector<Idle> oversized;
    {
      MutexLock lock(mu_);
      // The newest is the likeliest to be in the CPU's cache.
      const auto found = std::find_if(idle_.rbegin(), idle_.rend(),
                                      [&](const Idle& idle) { return idle.bytes == bytes; });
      if (found != idle_.rend()) {
        void* block = found->block;
        idle_bytes_ -= bytes;
        idle_.erase(std::next(found).base());
        return block;
      }
      oversized.swap(oversized_);
    }
    if (!oversized.empty() && oversized[0].bytes == bytes) return oversized[0].block;
    Unmap(oversized);
    void* block = MapPages(bytes);
    if (block == nullptr) return nullptr;
    if (bytes >= kHugePageBytes) madvise(block, bytes, MADV_HUGEPAGE);
    return block;
  }

  void Give(void* block, size_t bytes) {
    const ScratchScope suspended(nullptr);
    std::vector<Idle> oldest;
    if (bytes > kMaxIdleBytes) {
      MutexLock lock(mu_);
      oldest = std::exchange(oversized_, {{block, bytes, false}});
    } else {
      MutexLock lock(mu_);
      idle_.push_back({block, bytes, false});
      idle_bytes_ += bytes;
      while (idle_bytes_ > kMaxIdleBytes || idle_.size() > kMaxIdleBlocks) {
        oldest.push_back(TakeOldest());
      }
    }
    Unmap(oldest);
  }

  void ReleaseStale() {
    const ScratchScope suspended(nullptr);
    std::vector<Idle> stale;
    {
      MutexLock lock(mu_);
      if (!oversized_.empty() && std::exchange(oversized_[0].stale, true)) stale.swap(oversized_);
      while (!idle_.empty() && idle_.front().stale) stale.push_back(TakeOldest());
      for (Idle& idle : idle_) idle.stale = true;
    }
    Unmap(stale);
  }

  size_t idle_bytes() {
    MutexLock lock(mu_);
    return idle_bytes_ + (oversized_.empty() ? 0 : oversized_[0].bytes);
  }

 private:
  struct Idle {
    void* block;
    size_t bytes;
    bool stale;
  };

  static void Unmap(const std::vector<Idle>& blocks) {
    for (const Idle& idle : blocks) UnmapPages(idle.block, idle.bytes);
  }

  Idle TakeOldest() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    const Idle oldest = idle_.front();
    idle_.pop_front();
    idle_bytes_ -= oldest.bytes;
    return oldest;
  }

  Mutex mu_;
  std::deque<Idle> idle_ ABSL_GUARDED_BY(mu_);  // Oldest first.
  size_t idle_bytes_ ABSL_GUARDED_BY(mu_) = 0;
  // At most one block over kMaxIdleBytes. It goes before any other is mapped, to spare the peak.
  std::vector<Idle> oversized_ ABSL_GUARDED_BY(mu_);
};

LargeBlocks& Large() {
  static absl::NoDestructor<LargeBlocks> blocks;
  return *blocks;
}

}  // namespace

void* AllocateBlock(size_t bytes) {
  if (bytes <= kTinyBytes) return kRecycle ? tiny_blocks.Take() : AlignedMalloc(bytes);
  if (kRecycle && bytes >= kLargeBytes) return Large().Take(SizeClass(bytes));
  return HasRoomFor(static_cast<double>(bytes)) ? AlignedMalloc(bytes) : nullptr;
}

void FreeBlock(void* block, size_t bytes) {
  if (kRecycle && bytes <= kTinyBytes) return tiny_blocks.Give(block);
  if (kRecycle && bytes >= kLargeBytes) return Large().Give(block, SizeClass(bytes));
  AlignedFree(block);
}

void ReleaseIdleBlocks() { Large().ReleaseStale(); }
size_t IdleBlockBytes() { return Large().idle_bytes(); }

void TuneMallocForServing() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);  // The most that glibc accepts.
  // Each thread's arena may keep this much, and malloc_trim cannot take it back.
  mallopt(M_TRIM_THRESHOLD, static_cast<int>(std::min(size_t{128} << 20, MemoryLimitBytes() / 64)));
}

}  // namespace tensord
