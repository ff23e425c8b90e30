#ifndef TENSORD_LIB_KERNELS_DATA_SEEDED_DATASET_H_
#define TENSORD_LIB_KERNELS_DATA_SEEDED_DATASET_H_

#include <cstdint>
#include <limits>

#include "absl/numeric/int128.h"
#include "tensord/lib/kernels/data/dataset_op.h"
#include "tensord/lib/kernels/random/philox.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/random.h"

namespace tensord {

// The words of the Philox stream of two seeds.
class SeededWords {
 public:
  SeededWords(int64_t seed, int64_t seed2) : seed_(seed), seed2_(seed2), words_(Stream()) {}

  int64_t seed() const { return seed_; }
  int64_t seed2() const { return seed2_; }

  bool IsAheadOf(const SeededWords& other) const {
    return seed_ == other.seed_ && seed2_ == other.seed2_ && num_drawn_ > other.num_drawn_;
  }

  uint32_t Next() {
    ++num_drawn_;
    return words_.Next();
  }

  void Checkpoint(IteratorState& state) {
    state.Fields(seed_, seed2_, num_drawn_);
    state.Expect(num_drawn_ >= 0 && num_drawn_ < std::numeric_limits<int64_t>::max() / 2);
    words_ = PhiloxWords(Stream().Skipped(num_drawn_ / Philox::kBlockWords));
    for (int i = 0; i < num_drawn_ % Philox::kBlockWords; ++i) words_.Next();
  }

 private:
  Philox Stream() const { return {static_cast<uint64_t>(seed_), absl::MakeUint128(seed2_, 0)}; }

  int64_t seed_;
  int64_t seed2_;
  int64_t num_drawn_ = 0;
  PhiloxWords words_;
};

// The base of datasets that give each pass a random stream: the same one, or a new one that is
// seeded from it. Seeds that are both zero are chosen at random.
class SeededDataset : public Dataset {
 public:
  SeededDataset(DatasetArgs& args, bool reseeds)
      : Dataset(args.definition()),
        reseeds_(reseeds),
        words_(FromSeeds(args.Int("seed"), args.Int("seed2"))) {}

  SeededWords NextStream() const {
    MutexLock lock(mu_);
    if (!reseeds_) return words_;
    const uint32_t seed = words_.Next();
    return {seed, words_.Next()};
  }

  // The stream of the dataset's own seeds, whatever passes there have been.
  SeededWords FirstStream() const {
    MutexLock lock(mu_);
    return {words_.seed(), words_.seed2()};
  }

  void Checkpoint(IteratorState& state) const final {
    MutexLock lock(mu_);
    words_.Checkpoint(state);
  }

  bool has_memory() const final { return true; }
  void CheckpointMemory(IteratorState& state) const final {
    MutexLock lock(mu_);
    SeededWords words = words_;
    words.Checkpoint(state);
    if (!words_.IsAheadOf(words)) words_ = words;
  }

 private:
  static SeededWords FromSeeds(int64_t seed, int64_t seed2) {
    if (seed != 0 || seed2 != 0) return {seed, seed2};
    return {static_cast<int64_t>(RandomId()), static_cast<int64_t>(RandomId())};
  }

  const bool reseeds_;
  mutable Mutex mu_;
  mutable SeededWords words_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_SEEDED_DATASET_H_
