// Replaces `new` with one that keeps a ScratchScope within the memory limit. Elsewhere it is
// malloc, as the standard library's is. It affects the whole program, so only a main() should link
// it. The symbols are weak, so an allocator that is linked statically takes their place. A
// sanitizer keeps its own.
#include <algorithm>
#include <cstdlib>
#include <new>

#include "absl/base/config.h"
#include "absl/base/optimization.h"
#include "tensord/platform/exception_status.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/scratch_scope.h"

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) && \
    !ABSL_HAVE_FEATURE(address_sanitizer) && !ABSL_HAVE_FEATURE(thread_sanitizer)

namespace tensord {
namespace {

constexpr size_t kMallocOverheadBytes = 16;

[[gnu::noinline]] void CheckLimit(size_t bytes) {
  ScratchScope* const scope = ScratchScope::Current();
  const ScratchScope suspended(nullptr);
  if (HasRoomFor(static_cast<double>(std::max(bytes, ScratchScope::kUncheckedBytes)))) return;
  if (!scope->PrepareToThrow()) return;
  throw AllocationRefused(
      OutOfMemory(absl::StrCat("allocating ", bytes, " more bytes of scratch")));
}

}  // namespace
}  // namespace tensord

// The standard library's forms for arrays and std::nothrow call these.
[[gnu::weak]] void* operator new(size_t bytes) {
  if (ABSL_PREDICT_FALSE(
          tensord::ScratchScope::IsCheckDue(bytes + tensord::kMallocOverheadBytes))) {
    tensord::CheckLimit(bytes);
  }
  while (true) {
    if (void* const block = std::malloc(std::max<size_t>(bytes, 1))) return block;
    const std::new_handler make_room = std::get_new_handler();
    if (make_room == nullptr) throw std::bad_alloc();
    make_room();
  }
}

[[gnu::weak]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::weak]] void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }

#endif
