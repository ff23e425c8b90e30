#include "tensord/platform/memory.h"

#include <malloc.h>
#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "tensord/platform/large_blocks.h"
#include "tensord/platform/memory_limit.h"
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

LargeBlocks& Large() {
  static LargeBlocks* const blocks = [] {
    const ScratchScope suspended(nullptr);
    OnMemoryShortage([] {
      ReleaseIdleBlocks();
      ReleaseIdleBlocks();  // Those too that were freed a moment ago.
    });
    return new LargeBlocks(static_cast<int>(std::thread::hardware_concurrency()));
  }();
  return *blocks;
}

bool IsLarge(size_t bytes) { return kRecycle && bytes >= LargeBlocks::kMinBytes; }

}  // namespace

void* AllocateBlock(size_t bytes) {
  if (bytes <= kTinyBytes) return kRecycle ? tiny_blocks.Take() : AlignedMalloc(bytes);
  if (IsLarge(bytes)) return Large().Take(bytes, sched_getcpu());
  return HasRoomFor(static_cast<double>(bytes)) ? AlignedMalloc(bytes) : nullptr;
}

void FreeBlock(void* block, size_t bytes) {
  if (kRecycle && bytes <= kTinyBytes) return tiny_blocks.Give(block);
  if (IsLarge(bytes)) return Large().Give(block, bytes, sched_getcpu());
  AlignedFree(block);
}

void ReleaseIdleBlocks() { Large().ReleaseStale(); }
size_t IdleBlockBytes() { return Large().idle_bytes(); }

void TuneMallocForServing() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);  // The most that glibc accepts.
  // Each arena may keep this much, and malloc_trim cannot take it back.
  mallopt(M_TRIM_THRESHOLD, static_cast<int>(std::min(size_t{128} << 20, MemoryLimitBytes() / 64)));
  // Fast bins never merge their blocks, which scatters the heap and makes each large malloc sweep.
  mallopt(M_MXFAST, 0);
  // Threads come and go. By default they would fill eight arenas for each CPU, one after another.
  mallopt(M_ARENA_MAX, static_cast<int>(std::max(2U, std::thread::hardware_concurrency())));
}

}  // namespace tensord
