#include "tensord/lib/io/masked_crc.h"

#include <cstddef>
#include <cstring>

#ifdef __x86_64__
#include <nmmintrin.h>
#endif

namespace tensord {

#ifdef __x86_64__
namespace {

uint64_t Word(const char* bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

absl::crc32c_t Finish(uint64_t state) { return absl::crc32c_t{~static_cast<uint32_t>(state)}; }

[[gnu::target("sse4.2")]] absl::crc32c_t ExtendSerially(absl::crc32c_t crc,
                                                        std::string_view bytes) {
  uint64_t state = ~static_cast<uint32_t>(crc);
  for (; bytes.size() >= 8; bytes.remove_prefix(8))
    state = _mm_crc32_u64(state, Word(&bytes.front()));
  for (const char byte : bytes) state = _mm_crc32_u8(state, byte);
  return Finish(state);
}

// The instruction takes three cycles, and one can start in each.
[[gnu::target("sse4.2")]] absl::crc32c_t ExtendInThirds(absl::crc32c_t crc,
                                                        std::string_view bytes) {
  const size_t third = bytes.size() / 24 * 8;
  uint64_t first = ~static_cast<uint32_t>(crc);
  uint64_t second = ~uint32_t{0};
  uint64_t last = ~uint32_t{0};
  for (size_t at = 0; at < third; at += 8) {
    first = _mm_crc32_u64(first, Word(&bytes[at]));
    second = _mm_crc32_u64(second, Word(&bytes[at + third]));
    last = _mm_crc32_u64(last, Word(&bytes[at + 2 * third]));
  }
  crc = absl::ConcatCrc32c(Finish(first), Finish(second), third);
  return ExtendSerially(absl::ConcatCrc32c(crc, Finish(last), third), bytes.substr(3 * third));
}

}  // namespace
#endif

absl::crc32c_t ExtendCrc(absl::crc32c_t crc, std::string_view bytes) {
#ifdef __x86_64__
  constexpr size_t kWorthJoiningBytes = size_t{32} << 10;
  if (__builtin_cpu_supports("sse4.2")) {
    return bytes.size() < kWorthJoiningBytes ? ExtendSerially(crc, bytes)
                                             : ExtendInThirds(crc, bytes);
  }
#endif
  return absl::ExtendCrc32c(crc, bytes);
}

}  // namespace tensord
