// The bound on the task's memory (--max_memory_mb). Thread-safe.
#ifndef TENSORD_PLATFORM_MEMORY_LIMIT_H_
#define TENSORD_PLATFORM_MEMORY_LIMIT_H_

#include <cstddef>
#include <string_view>

#include "tensord/platform/status.h"

namespace tensord {

// TaskLimits::max_memory_mb, or else 90% of what the cgroup or the machine has.
size_t MemoryLimitBytes();
// What counts against it: the process's resident memory, or its mappings if those are more, as they
// are until they have been written. It is measured, so it includes strings and messages.
size_t UsedMemoryBytes();

// Whether that many more bytes would be within the limit, once idle memory is given up. Ask before
// the heap grows by what a request dictates. It reserves nothing, and for small amounts it costs a
// subtraction. A double, so that a product cannot overflow.
bool HasRoomFor(double bytes);
// The error if not. `action` is like "reading a file".
absl::Status OutOfMemory(std::string_view action);

// Fresh pages that count from now on, or null if the limit or the system refuses.
void* MapPages(size_t bytes);
void UnmapPages(void* pages, size_t bytes);
// Names the function that unmaps what is only kept for reuse. It is called before any refusal.
void OnMemoryShortage(void (*release_idle)());

}  // namespace tensord

#endif  // TENSORD_PLATFORM_MEMORY_LIMIT_H_
