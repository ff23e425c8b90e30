#include "tensord/lib/kernels/random/philox.h"

#include <limits>

#include "tensord/lib/kernels/math/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lib/kernels/random/philox.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kRounds = 10;
constexpr uint32_t kMultipliers[] = {0xD2511F53, 0xCD9E8D57};
constexpr uint32_t kKeySteps[] = {0x9E3779B9, 0xBB67AE85};

// One block for each lane. The counter's lowest word must not wrap within them.
template <typename D>
HWY_INLINE void StoreBlocks(D d, const Philox& philox, uint32_t* words) {
  const absl::uint128 counter = philox.counter();
  auto x0 = hn::Iota(d, static_cast<uint32_t>(counter));
  auto x1 = hn::Set(d, static_cast<uint32_t>(counter >> 32));
  auto x2 = hn::Set(d, static_cast<uint32_t>(counter >> 64));
  auto x3 = hn::Set(d, static_cast<uint32_t>(counter >> 96));
  const auto m0 = hn::Set(d, kMultipliers[0]);
  const auto m1 = hn::Set(d, kMultipliers[1]);
  auto key0 = static_cast<uint32_t>(philox.key());
  auto key1 = static_cast<uint32_t>(philox.key() >> 32);
  for (int round = 0; round < kRounds; ++round, key0 += kKeySteps[0], key1 += kKeySteps[1]) {
    const auto next0 = hn::Xor3(hn::MulHigh(x2, m1), x1, hn::Set(d, key0));
    const auto next2 = hn::Xor3(hn::MulHigh(x0, m0), x3, hn::Set(d, key1));
    x1 = hn::Mul(x2, m1);
    x3 = hn::Mul(x0, m0);
    x0 = next0;
    x2 = next2;
  }
  hn::StoreInterleaved4(x0, x1, x2, x3, d, words);
}

void GenerateBlocks(const Philox& first, int64_t blocks, uint32_t* words) {
  const hn::ScalableTag<uint32_t> d;
  const auto lanes = static_cast<uint32_t>(hn::Lanes(d));
  for (int64_t done = 0; done < blocks;) {
    const Philox philox = first.Skipped(done);
    const bool wraps =
        static_cast<uint32_t>(philox.counter()) > std::numeric_limits<uint32_t>::max() - lanes;
    uint32_t* const out = words + done * Philox::kBlockWords;
    if (blocks - done >= lanes && !wraps) {
      StoreBlocks(d, philox, out);
      done += lanes;
    } else {
      StoreBlocks(hn::CappedTag<uint32_t, 1>(), philox, out);
      ++done;
    }
  }
}

}  // namespace
}  // namespace tensord::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord {

HWY_EXPORT(GenerateBlocks);

Philox::Block Philox::Next() {
  Block block;
  Generate(1, block.data());
  return block;
}

void Philox::Generate(int64_t blocks, uint32_t* words) {
  HWY_DYNAMIC_DISPATCH(GenerateBlocks)(*this, blocks, words);
  counter_ += blocks;
}

}  // namespace tensord
#endif  // HWY_ONCE
