#ifndef TENSORD_LIB_KERNELS_GROWING_TABLE_ARENA_H_
#define TENSORD_LIB_KERNELS_GROWING_TABLE_ARENA_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory_resource>
#include <vector>

#include "absl/types/span.h"
#include "tensord/platform/mutex.h"

namespace tensord {

// Memory for one table's chunks and segments, which come in a few sizes. Unlike malloc, it puts
// them in huge pages, so a random row costs no walk of the page table, and it gives all back to the
// system when it ends. Until then, freed blocks are only reused. It ignores the memory limit, which
// its user checks beforehand. Thread-safe.
class TableArena final : public std::pmr::memory_resource {
 public:
  TableArena() = default;
  TableArena(const TableArena&) = delete;
  TableArena& operator=(const TableArena&) = delete;
  ~TableArena() override;

  // Of the blocks that wait to be reused.
  int64_t free_bytes() const ABSL_LOCKS_EXCLUDED(mu_);

  // To fault a huge page in can take many milliseconds. If this is true, the caller should let
  // another thread call `FaultInAhead`, so that no step has to.
  bool ClaimFaultingIn() ABSL_LOCKS_EXCLUDED(mu_);
  void FaultInAhead() ABSL_LOCKS_EXCLUDED(mu_);

 private:
  struct FreeBlock {
    FreeBlock* next;
  };

  void* do_allocate(size_t bytes, size_t alignment) override;
  void do_deallocate(void* block, size_t bytes, size_t alignment) override;
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
  absl::Span<char> NextToFaultIn() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void AddRegion() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  mutable Mutex mu_;
  std::vector<absl::Span<char>> regions_ ABSL_GUARDED_BY(mu_);
  size_t mapped_bytes_ ABSL_GUARDED_BY(mu_) = 0;
  absl::Span<char> untouched_ ABSL_GUARDED_BY(mu_);
  char* faulted_in_ ABSL_GUARDED_BY(mu_) = nullptr;  // How far, in the last region if that is huge.
  bool is_faulting_in_ ABSL_GUARDED_BY(mu_) = false;
  std::map<size_t, FreeBlock*> free_by_size_ ABSL_GUARDED_BY(mu_);
  int64_t free_bytes_ ABSL_GUARDED_BY(mu_) = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_GROWING_TABLE_ARENA_H_
