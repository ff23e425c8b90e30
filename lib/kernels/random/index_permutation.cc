#include "tensord/lib/kernels/random/index_permutation.h"

#include <algorithm>
#include <utility>

#include "absl/numeric/bits.h"

namespace tensord {
namespace {

constexpr int kFewestWordBits = 8;
// The constants of Simon's key schedule.
constexpr uint64_t kAllButTwoBits = 0xFFFFFFFC;
constexpr uint64_t kBitSequence = 0x7369F885192C0EF5;

}  // namespace

IndexPermutation::IndexPermutation(const Key& key, uint64_t max_index, int rounds)
    : max_index_(max_index),
      word_bits_(std::max(kFewestWordBits, (static_cast<int>(absl::bit_width(max_index)) + 1) / 2)),
      word_mask_((uint64_t{1} << word_bits_) - 1) {
  for (const uint32_t word : key) round_keys_.push_back(word & word_mask_);
  uint64_t sequence = kBitSequence & word_mask_;
  for (int round = 3; round < rounds; ++round, sequence >>= 1) {
    const uint64_t last = round_keys_.back();
    const uint64_t mixed = RotateLeft(last, word_bits_ - 3) ^ RotateLeft(last, word_bits_ - 4);
    round_keys_.push_back((kAllButTwoBits ^ (sequence & 1) ^ round_keys_[round - 3] ^ mixed) &
                          word_mask_);
  }
}

uint64_t IndexPermutation::operator()(uint64_t index) const {
  // This ends, at the latest when the cycle is back at `index`.
  do {
    index = Encrypt(index);
  } while (index > max_index_);
  return index;
}

uint64_t IndexPermutation::RotateLeft(uint64_t word, int distance) const {
  return ((word << distance) | (word >> (word_bits_ - distance))) & word_mask_;
}

uint64_t IndexPermutation::Encrypt(uint64_t block) const {
  uint64_t high = block >> word_bits_;
  uint64_t low = block & word_mask_;
  for (const uint32_t round_key : round_keys_) {
    high ^= (RotateLeft(low, 1) & RotateLeft(low, 8)) ^ RotateLeft(low, 2) ^ round_key;
    std::swap(high, low);
  }
  return (high << word_bits_) | low;
}

}  // namespace tensord
