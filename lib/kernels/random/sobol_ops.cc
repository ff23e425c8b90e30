#include "tensord/lib/kernels/random/sobol_ops.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "absl/numeric/bits.h"
#include "absl/strings/escaping.h"
#include "tensord/lib/kernels/array/integers.h"

namespace tensord {
namespace {

// It stays in the binary's file until a kernel reads it.
constexpr char kPackedDirections[] =
#include "lib/kernels/random/sobol_directions.inc"
    ;

constexpr int64_t kMaxDimensions = 21200;  // Stock's, which leaves out the last of the table.
constexpr int kPolynomialBits = 19;
constexpr int kMaxBitsPerDimension = kPolynomialBits * (kPolynomialBits - 1) / 2 + 1;
// Those of a point's number, and of each of its coordinates.
constexpr int kBits = 31;

class BitReader {
 public:
  explicit BitReader(std::string_view bytes) : next_(bytes.data()) {}

  uint32_t Take(int count) {
    for (; held_ < count; held_ += 8) buffer_ = buffer_ << 8 | static_cast<uint8_t>(*next_++);
    held_ -= count;
    return static_cast<uint32_t>(buffer_ >> held_) & ((1U << count) - 1);
  }

 private:
  const char* next_;
  uint64_t buffer_ = 0;
  int held_ = 0;
};

// Row k has, for each dimension, what bit k of a point's Gray code adds to that coordinate.
std::vector<int32_t> Directions(int64_t dimensions) {
  const std::string_view text(kPackedDirections, sizeof(kPackedDirections) - 1);
  std::string bytes;
  absl::Base64Unescape(text.substr(0, (dimensions * kMaxBitsPerDimension / 24 + 1) * 4), &bytes);
  BitReader bits(bytes);
  std::vector<int32_t> directions(kBits * dimensions);
  for (int64_t dimension = 0; dimension < dimensions; ++dimension) {
    const uint32_t polynomial = bits.Take(kPolynomialBits);
    const int degree = absl::bit_width(polynomial) - 1;
    std::array<uint32_t, kBits> m;
    for (int k = 0; k < kBits; ++k) {
      if (degree == 0) {
        m[k] = 1;
      } else if (k < degree) {
        m[k] = bits.Take(k) << 1 | 1;
      } else {
        m[k] = m[k - degree];
        for (int i = 1; i <= degree; ++i) m[k] ^= (polynomial >> (degree - i) & 1) * m[k - i] << i;
      }
      directions[k * dimensions + dimension] = static_cast<int32_t>(m[k] << (kBits - 1 - k));
    }
  }
  return directions;
}

// Rows [begin, end) of `samples` get the points from number `first` on.
template <typename T>
void FillPoints(const std::vector<int32_t>& directions, uint32_t first, int64_t begin, int64_t end,
                Tensor& samples) {
  const int64_t dimensions = samples.dim(1);
  std::vector<int32_t> point(dimensions);
  uint32_t gray_code = 0;
  for (uint32_t number = first; begin < end; ++begin, ++number) {
    const uint32_t wanted = number ^ (number >> 1);
    while (gray_code != wanted) {
      const int k = absl::countr_zero(gray_code ^ wanted);
      gray_code ^= 1U << k;
      for (int64_t i = 0; i < dimensions; ++i) point[i] ^= directions[k * dimensions + i];
    }
    std::transform(point.begin(), point.end(), samples.mutable_data<T>() + begin * dimensions,
                   [](int32_t x) { return static_cast<T>(x) * T{0x1p-31}; });
  }
}

template <typename T>
struct SobolSample {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& dim, const Tensor& num_results,
                                    const Tensor& skip) const {
    constexpr int64_t kLimit = std::numeric_limits<int32_t>::max();
    ASSIGN_OR_RETURN(const int64_t dimensions, ReadScalar(dim, "dim"));
    ASSIGN_OR_RETURN(const int64_t count, ReadScalar(num_results, "num_results"));
    ASSIGN_OR_RETURN(const int64_t skipped, ReadScalar(skip, "skip"));
    if (dimensions < 1) return InvalidArgument("dim must be at least one");
    if (dimensions > kMaxDimensions) return InvalidArgument("dim must be at most ", kMaxDimensions);
    if (count < 1) return InvalidArgument("num_results must be at least one");
    if (skipped < 0) return InvalidArgument("skip must be non-negative");
    if (count + skipped >= kLimit) {
      return InvalidArgument("num_results+skip must be less than ", kLimit);
    }
    ASSIGN_OR_RETURN(Tensor samples, context.Allocate(DataTypeOf<T>(), {count, dimensions}));
    const std::vector<int32_t> directions = Directions(dimensions);
    context.pool().ParallelFor(
        count, static_cast<double>(dimensions), [&](int64_t begin, int64_t end) {
          // The origin is left out.
          FillPoints<T>(directions, static_cast<uint32_t>(skipped + begin + 1), begin, end,
                        samples);
        });
    return samples;
  }
};

}  // namespace

void RegisterSobolOps(OpRegistry& ops) {
  ops.Add<SobolSample<float>>("SobolSample", {{"dtype", Types<float>()}})
      .Add<SobolSample<double>>("SobolSample", {{"dtype", Types<double>()}});
}

}  // namespace tensord
