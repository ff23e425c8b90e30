#include "tensord/lib/kernels/random/distributions.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <type_traits>

#include "absl/base/casts.h"

namespace tensord {
namespace {

constexpr double kTwoPi = 6.283185307179586476925;
constexpr int kChunkBlocks = 256;

// Costs of a block, for sharding.
constexpr double kUniformNanos = 4;
constexpr double kNormalNanos = 40;

// The values that one block gives: a word each, or two for a 64-bit type.
template <typename T>
constexpr int kPerBlock = sizeof(T) == 8 ? 2 : 4;

template <typename T>
int64_t BlocksFor(const Tensor& out) {
  return (out.num_elements() + kPerBlock<T> - 1) / kPerBlock<T>;
}

// The low bits of the word become the significand of a number in [1, 2).
template <typename T>
T Uniform(const uint32_t* words) {
  if constexpr (std::is_same_v<T, double>) {
    return UniformDouble(words[0], words[1]);
  } else {
    constexpr int kBits = std::is_same_v<T, float> ? 23 : (std::is_same_v<T, Half> ? 10 : 7);
    const uint32_t significand = (words[0] & ((1U << kBits) - 1)) << (23 - kBits);
    return T(absl::bit_cast<float>(significand | 0x3F800000) - 1);
  }
}

// A block's worth of normal values, by the Box-Muller transform. Vector approximations of the
// logarithm and the sine would be faster, but their last bits would differ from stock's.
template <typename T>
auto Normals(const uint32_t* words) {
  using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;
  constexpr ptrdiff_t kWords = Philox::kBlockWords / kPerBlock<T>;
  std::array<Real, kPerBlock<T>> values;
  for (int i = 0; i < kPerBlock<T>; i += 2, words += 2 * kWords) {
    const Real positive = std::max(Uniform<Real>(words), static_cast<Real>(1e-7));
    const Real radius = std::sqrt(-2 * std::log(positive));
    const auto angle = static_cast<Real>(kTwoPi * Uniform<Real>(words + kWords));
    values[i] = std::sin(angle) * radius;
    values[i + 1] = std::cos(angle) * radius;
  }
  return values;
}

// Fills `out` by calling `convert(words, values)` for one block after another.
template <typename T, typename Convert>
void FillByBlock(ThreadPool& pool, const Philox& first, double nanos, Tensor& out,
                 Convert convert) {
  pool.ParallelFor(BlocksFor<T>(out), nanos, [&](int64_t begin, int64_t end) {
    Philox philox = first.Skipped(begin);
    uint32_t words[kChunkBlocks * Philox::kBlockWords];
    T values[kChunkBlocks * kPerBlock<T>];
    for (; begin < end; begin += kChunkBlocks) {
      const int64_t blocks = std::min<int64_t>(kChunkBlocks, end - begin);
      philox.Generate(blocks, words);
      for (int64_t i = 0; i < blocks; ++i) {
        convert(words + i * Philox::kBlockWords, values + i * kPerBlock<T>);
      }
      const int64_t offset = begin * kPerBlock<T>;
      std::copy_n(values, std::min(blocks * kPerBlock<T>, out.num_elements() - offset),
                  out.mutable_data<T>() + offset);
    }
  });
}

// The same by calling `convert(words)` for each value.
template <typename T, typename Convert>
void FillByValue(ThreadPool& pool, const Philox& philox, Tensor& out, Convert convert) {
  FillByBlock<T>(pool, philox, kUniformNanos, out, [&](const uint32_t* words, T* values) {
    for (ptrdiff_t i = 0; i < kPerBlock<T>; ++i) {
      values[i] = convert(words + i * (Philox::kBlockWords / kPerBlock<T>));
    }
  });
}

// Rejection takes an unknown number of words, so each group of values has a stretch of the stream
// to itself.
template <typename T>
void FillTruncatedGroup(const Philox& first, int64_t group, Tensor& out) {
  constexpr int kBlocksPerValue = 64;
  int64_t next = group * kPerBlock<T>;
  const int64_t end = std::min(next + kPerBlock<T>, out.num_elements());
  Philox philox = first.Skipped(next * kBlocksPerValue);
  while (next < end) {
    for (const auto value : Normals<T>(philox.Next().data())) {
      if (next < end && std::abs(value) < 2) out.mutable_data<T>()[next++] = T(value);
    }
  }
}

// `convert` maps random bits to the bits of a value, signed or not.
template <typename Convert>
absl::Status FillFromBits(ThreadPool& pool, const Philox& philox, Tensor& out, Convert convert) {
  switch (out.dtype()) {
    case DataType::kInt32:
    case DataType::kUint32:
      FillByValue<uint32_t>(pool, philox, out,
                            [&](const uint32_t* words) { return convert(words[0]); });
      return absl::OkStatus();
    case DataType::kInt64:
    case DataType::kUint64:
      FillByValue<uint64_t>(pool, philox, out, [&](const uint32_t* words) {
        return convert(JoinWords(words[1], words[0]));
      });
      return absl::OkStatus();
    default:
      return UnsupportedType(out.dtype());
  }
}

}  // namespace

double UniformDouble(uint32_t first, uint32_t second) {
  return absl::bit_cast<double>(JoinWords((first & 0xFFFFF) | 0x3FF00000, second)) - 1;
}

absl::Status FillUniform(ThreadPool& pool, const Philox& philox, Tensor& out) {
  return VisitType(kFloatTypes, out.dtype(), [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    FillByValue<T>(pool, philox, out, [](const uint32_t* words) { return Uniform<T>(words); });
  });
}

absl::Status FillNormal(ThreadPool& pool, const Philox& philox, Tensor& out) {
  return VisitType(kFloatTypes, out.dtype(), [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    FillByBlock<T>(pool, philox, kNormalNanos, out, [](const uint32_t* words, T* values) {
      for (const auto value : Normals<T>(words)) *values++ = T(value);
    });
  });
}

absl::Status FillTruncatedNormal(ThreadPool& pool, const Philox& philox, Tensor& out) {
  return VisitType(kFloatTypes, out.dtype(), [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    pool.ParallelFor(BlocksFor<T>(out), 2 * kNormalNanos, [&](int64_t begin, int64_t end) {
      for (int64_t group = begin; group < end; ++group) FillTruncatedGroup<T>(philox, group, out);
    });
  });
}

absl::Status FillBits(ThreadPool& pool, const Philox& philox, Tensor& out) {
  return FillFromBits(pool, philox, out, [](auto bits) { return bits; });
}

absl::Status FillIntegers(ThreadPool& pool, const Philox& philox, uint64_t low, uint64_t range,
                          Tensor& out) {
  return FillFromBits(pool, philox, out, [=](auto bits) {
    using Bits = decltype(bits);
    return static_cast<Bits>(low) + bits % static_cast<Bits>(range);
  });
}

}  // namespace tensord
