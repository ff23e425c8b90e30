#ifndef TENSORD_LIB_KERNELS_RANDOM_INDEX_PERMUTATION_H_
#define TENSORD_LIB_KERNELS_RANDOM_INDEX_PERMUTATION_H_

#include <array>
#include <cstdint>

#include "absl/container/inlined_vector.h"

namespace tensord {

// A pseudorandom permutation of [0, max_index] that needs no table: the Simon cipher (Beaulieu et
// al., 2013) on the fewest bits that hold the range, applied until the result is inside it.
//
// It is stock's, bit for bit, unless `max_index` is a power of four from 2^16 up. There stock's
// cipher is one bit too narrow, and gives one value twice. Thread-safe.
class IndexPermutation {
 public:
  using Key = std::array<uint32_t, 3>;

  // `rounds` is even, and at least 4.
  IndexPermutation(const Key& key, uint64_t max_index, int rounds);

  // For an index in the range.
  uint64_t operator()(uint64_t index) const;

 private:
  uint64_t RotateLeft(uint64_t word, int distance) const;
  uint64_t Encrypt(uint64_t block) const;

  uint64_t max_index_;
  int word_bits_;  // A block is two words.
  uint64_t word_mask_;
  absl::InlinedVector<uint32_t, 8> round_keys_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RANDOM_INDEX_PERMUTATION_H_
