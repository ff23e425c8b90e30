#include "tensord/lib/kernels/random/index_shuffle_ops.h"

#include <algorithm>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/random/index_permutation.h"

namespace tensord {
namespace {

struct RandomIndexShuffle {
  static constexpr int kMostRounds = 1000;
  static constexpr int64_t kKeyWords = 3;

  explicit RandomIndexShuffle(const Attrs& attrs) : rounds(attrs.Int("rounds")) {
    if (rounds < 4 || rounds > kMostRounds || rounds % 2 != 0) {
      attrs.Reject(InvalidArgument("rounds must be an even integer between 4 and ", kMostRounds,
                                   ", but got ", rounds));
    }
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& index, const Tensor& seed,
                                    const Tensor& max_index) const {
    const bool is_scalar = index.rank() == 0 && seed.rank() == 1 && max_index.rank() == 0;
    const int64_t size = index.rank() > 0       ? index.dim(0)
                         : max_index.rank() > 0 ? max_index.dim(0)
                         : seed.rank() > 1      ? seed.dim(0)
                                                : 1;
    for (const Tensor* input : {&index, &max_index}) {
      if (input->rank() == 0 || input->shape() == Shape{size}) continue;
      return InvalidArgument("index and max_index must be scalars, or vectors of one size, got ",
                             index.shape(), " and ", max_index.shape());
    }
    if (seed.shape() != Shape{kKeyWords} && seed.shape() != Shape{size, kKeyWords}) {
      return InvalidArgument("Seed must be a vector of size [3] or a matrix of size [", size,
                             ", 3] but got ", seed.shape());
    }
    ASSIGN_OR_RETURN(Tensor result,
                     context.Allocate(DataType::kUint64, is_scalar ? Shape() : Shape{size}));
    const Integers indices(index);
    const Integers seeds(seed);
    const Integers limits(max_index);
    const bool is_signed = index.dtype() != DataType::kUint64;
    for (int64_t i = 0; i < size; ++i) {
      RETURN_IF_ERROR(context.step().cancellation.status());
      const int64_t from = indices[index.rank() > 0 ? i : 0];
      const int64_t limit = limits[max_index.rank() > 0 ? i : 0];
      if (is_signed && std::min(from, limit) < 0) {
        return InvalidArgument("index and max_index must be >= 0, got ", from, " and ", limit);
      }
      if (static_cast<uint64_t>(from) > static_cast<uint64_t>(limit)) {
        return InvalidArgument("max_index must be >= index, but ", static_cast<uint64_t>(limit),
                               " < ", static_cast<uint64_t>(from));
      }
      IndexPermutation::Key key;
      for (int word = 0; word < kKeyWords; ++word) {
        key[word] = static_cast<uint32_t>(seeds[(seed.rank() > 1 ? i * kKeyWords : 0) + word]);
      }
      result.mutable_data<uint64_t>()[i] = IndexPermutation(key, limit, rounds)(from);
    }
    return CastTensor(result, index.dtype(), context.pool());
  }

  int64_t rounds;
};

}  // namespace

void RegisterIndexShuffleOps(OpRegistry& ops) { ops.Add<RandomIndexShuffle>("RandomIndexShuffle"); }

}  // namespace tensord
