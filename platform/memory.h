// Memory for tensors. Freed blocks are kept for reuse, because faulting in fresh pages costs more
// than most kernels do. Thread-safe.
#ifndef TENSORD_PLATFORM_MEMORY_H_
#define TENSORD_PLATFORM_MEMORY_H_

#include <cstddef>

namespace tensord {

inline constexpr size_t kBlockAlignment = 64;

// Returns null if the request cannot be met, or would pass the limit of memory_limit.h.
void* AllocateBlock(size_t bytes);
// `bytes` is the size that the block was allocated with.
void FreeBlock(void* block, size_t bytes);

// Returns to the system the large blocks that have lain unused since the previous call.
void ReleaseIdleBlocks();
size_t IdleBlockBytes();

// Makes malloc keep freed memory too, for gRPC's read buffers. It affects the whole process, so
// only main() should call it.
void TuneMallocForServing();

}  // namespace tensord

#endif  // TENSORD_PLATFORM_MEMORY_H_
