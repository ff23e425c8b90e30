#include "tensord/lib/kernels/random/distributions.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/random/variates.h"

namespace tensord {
namespace {

constexpr int kChunkBlocks = 256;

// Costs of a block, for sharding.
constexpr double kUniformNanos = 4;
constexpr double kNormalNanos = 40;

template <typename T>
int64_t BlocksFor(const Tensor& out) {
  return (out.num_elements() + kPerBlock<T> - 1) / kPerBlock<T>;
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

// A uint64 keeps its bits.
absl::StatusOr<int64_t> ReadBound(ThreadPool& pool, const Tensor& bound, const char* what) {
  ASSIGN_OR_RETURN(const Tensor wide, CastTensor(bound, DataType::kInt64, pool));
  return ReadScalar(wide, what);
}

}  // namespace

absl::StatusOr<Tensor> AllocateFromDims(const Tensor& dims, DataType dtype) {
  RETURN_IF_ERROR(CheckVector(dims, "shape"));
  ASSIGN_OR_RETURN(Shape shape, ReadDims(dims, "shape"));
  return Tensor::Allocate(dtype, std::move(shape));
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

absl::Status FillBetween(ThreadPool& pool, const Philox& philox, const Tensor& minval,
                         const Tensor& maxval, Tensor& out) {
  ASSIGN_OR_RETURN(const int64_t low, ReadBound(pool, minval, "minval"));
  ASSIGN_OR_RETURN(const int64_t high, ReadBound(pool, maxval, "maxval"));
  if (out.num_elements() == 0) return absl::OkStatus();
  const auto low_bits = static_cast<uint64_t>(low);
  const auto high_bits = static_cast<uint64_t>(high);
  if (out.dtype() == DataType::kUint64 ? low_bits >= high_bits : low >= high) {
    return InvalidArgument("Need minval < maxval, got ", low, " >= ", high);
  }
  return FillFromBits(pool, philox, out, [=](auto bits) {
    using Bits = decltype(bits);
    return static_cast<Bits>(low_bits) + bits % static_cast<Bits>(high_bits - low_bits);
  });
}

}  // namespace tensord
