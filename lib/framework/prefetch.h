// For loops that read rows of a big table in the order of a list of indices. Such rows miss the
// cache, and the hardware cannot tell which one comes next.
#ifndef TENSORD_LIB_FRAMEWORK_PREFETCH_H_
#define TENSORD_LIB_FRAMEWORK_PREFETCH_H_

#include <algorithm>
#include <cstdint>

namespace tensord {

// How many rows ahead of the current one to prefetch.
inline constexpr int64_t kPrefetchRows = 8;

// Only the start, since the hardware follows a long row once it has seen the first lines. Always
// inlined: GCC drops a call to a function that does nothing but prefetch.
[[gnu::always_inline]] inline void PrefetchRow(const char* row, int64_t bytes) {
  constexpr int64_t kCacheLineBytes = 64;
  const int64_t end = std::min(bytes, 4 * kCacheLineBytes);
  for (int64_t at = 0; at < end; at += kCacheLineBytes) __builtin_prefetch(row + at);
}

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_PREFETCH_H_
