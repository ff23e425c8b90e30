#ifndef TENSORD_LIB_KERNELS_RANDOM_PHILOX_H_
#define TENSORD_LIB_KERNELS_RANDOM_PHILOX_H_

#include <array>
#include <cstdint>

#include "absl/numeric/int128.h"

namespace tensord {

// The Philox 4x32-10 generator (Salmon et al., 2011). A block is a function of the key and the
// counter alone, so any part of a stream can be made without the parts before it.
class Philox {
 public:
  static constexpr int kBlockWords = 4;
  using Block = std::array<uint32_t, kBlockWords>;

  Philox(uint64_t key, absl::uint128 counter) : key_(key), counter_(counter) {}

  uint64_t key() const { return key_; }
  absl::uint128 counter() const { return counter_; }

  // The same stream, that many blocks later.
  Philox Skipped(uint64_t blocks) const { return {key_, counter_ + blocks}; }

  Block Next();
  // The words of the next `blocks` blocks, several times faster than by Next.
  void Generate(int64_t blocks, uint32_t* words);

 private:
  uint64_t key_;
  absl::uint128 counter_;
};

// Reads a stream one word at a time.
class PhiloxWords {
 public:
  explicit PhiloxWords(const Philox& philox) : philox_(philox) {}

  uint32_t Next() {
    if (used_ == Philox::kBlockWords) {
      block_ = philox_.Next();
      used_ = 0;
    }
    return block_[used_++];
  }

 private:
  Philox philox_;
  Philox::Block block_ = {};
  int used_ = Philox::kBlockWords;
};

constexpr uint64_t JoinWords(uint32_t high, uint32_t low) { return (uint64_t{high} << 32) | low; }

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RANDOM_PHILOX_H_
