#include "tensord/lib/kernels/growing/table_arena.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

namespace tensord {
namespace {

constexpr size_t kHugePageBytes = 2 << 20;
constexpr size_t kMinHugeTableBytes = 8 << 20;  // A smaller table pays only for what it touches.
constexpr size_t kMaxRegionBytes = 1 << 30;
constexpr size_t kMaxBytesAhead = 32 << 20;
constexpr size_t kCacheLineBytes = 64;
constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, which older headers lack.

// The others are the first segments of an index, and very wide rows.
bool IsPooled(size_t bytes) { return bytes >= (16 << 10) && bytes <= (64 << 10); }

size_t RoundUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

}  // namespace

TableArena::~TableArena() {
  for (const absl::Span<char> region : regions_) munmap(region.data(), region.size());
}

int64_t TableArena::free_bytes() const {
  const MutexLock lock(mu_);
  return free_bytes_;
}

void* TableArena::do_allocate(size_t bytes, size_t /*alignment*/) {
  if (!IsPooled(bytes)) return ::operator new(bytes);
  const MutexLock lock(mu_);
  if (FreeBlock*& first = free_by_size_[bytes]; first != nullptr) {
    FreeBlock* const block = first;
    first = block->next;
    free_bytes_ -= bytes;
    return block;
  }
  const size_t taken = RoundUp(bytes, kCacheLineBytes);
  if (untouched_.size() < taken) AddRegion();
  untouched_.remove_prefix(taken);
  return untouched_.data() - taken;
}

void TableArena::do_deallocate(void* block, size_t bytes, size_t /*alignment*/) {
  if (!IsPooled(bytes)) return ::operator delete(block);
  const MutexLock lock(mu_);
  FreeBlock*& first = free_by_size_.at(bytes);
  first = new (block) FreeBlock{first};
  free_bytes_ += bytes;
}

// Regions grow with the table, so that there are few. A page is resident only once it is written.
void TableArena::AddRegion() {
  const size_t usable = std::clamp(mapped_bytes_ * 4, kMinHugeTableBytes, kMaxRegionBytes);
  const size_t size = usable + kHugePageBytes;
  regions_.reserve(regions_.size() + 1);
  void* const pages = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  const auto address = reinterpret_cast<uintptr_t>(pages);
  untouched_ = regions_.emplace_back(static_cast<char*>(pages), size)
                   .subspan(RoundUp(address, kHugePageBytes) - address, usable);
  if (mapped_bytes_ > 0) {
    madvise(pages, size, MADV_HUGEPAGE);
    faulted_in_ = untouched_.data();
  }
  mapped_bytes_ += usable;
}

absl::Span<char> TableArena::NextToFaultIn() const {
  if (faulted_in_ == nullptr) return {};
  const size_t used = mapped_bytes_ - untouched_.size();
  const absl::Span<char> wanted =
      untouched_.subspan(0, std::clamp(used / 48, 2 * kHugePageBytes, kMaxBytesAhead));
  const size_t done = std::max<ptrdiff_t>(faulted_in_ - wanted.data(), 0);
  return done < wanted.size() ? wanted.subspan(done) : absl::Span<char>();
}

bool TableArena::ClaimFaultingIn() {
  const MutexLock lock(mu_);
  if (is_faulting_in_ || NextToFaultIn().empty()) return false;
  is_faulting_in_ = true;
  return true;
}

// The call changes no byte, so the pages may be in use by then. Before Linux 5.14 it only fails.
void TableArena::FaultInAhead() {
  while (true) {
    char* page = nullptr;
    {
      const MutexLock lock(mu_);
      const absl::Span<char> next = NextToFaultIn();
      is_faulting_in_ = !next.empty();
      if (next.empty()) return;
      page = next.data() - reinterpret_cast<uintptr_t>(next.data()) % kHugePageBytes;
      faulted_in_ = page + kHugePageBytes;
    }
    madvise(page, kHugePageBytes, kPopulateWrite);
  }
}

}  // namespace tensord
