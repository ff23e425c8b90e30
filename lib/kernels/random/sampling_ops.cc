#include "tensord/lib/kernels/random/sampling_ops.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "tensord/lib/kernels/array/gather.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/math/row_caster.h"
#include "tensord/lib/kernels/random/class_totals.h"
#include "tensord/lib/kernels/random/random_source.h"
#include "tensord/lib/kernels/random/variates.h"

namespace tensord {
namespace {

int64_t WholeBlocks(int64_t words) {
  return (words + Philox::kBlockWords - 1) / Philox::kBlockWords;
}

// Fisher-Yates, with a word for each row but the last.
absl::StatusOr<Tensor> ShuffleRows(Context& context, const Tensor& value, const Philox& philox) {
  const int64_t rows = value.dim(0);
  ASSIGN_OR_RETURN(Tensor permutation, context.Allocate(DataType::kInt64, {rows}));
  auto* const order = permutation.mutable_data<int64_t>();
  std::iota(order, order + rows, int64_t{0});
  PhiloxWords words(philox);
  for (int64_t i = 0; i + 1 < rows; ++i) std::swap(order[i], order[i + words.Next() % (rows - i)]);
  return Gather(context, value, permutation, /*axis=*/0, /*batch_dims=*/0);
}

template <typename Source>
struct Shuffle {
  explicit Shuffle(const Attrs& attrs) : source(attrs) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& value) const {
    const int64_t swaps = value.num_elements() <= 1 ? 0 : value.dim(0) - 1;
    ASSIGN_OR_RETURN(const Philox philox,
                     source.Take(context.inputs().subspan(1), WholeBlocks(swaps)));
    if (swaps == 0) return value;
    return ShuffleRows(context, value, philox);
  }

  Source source;
};

// Each draw takes two words, in row-major order. That is stock's order when it uses one thread;
// with more, its samples depend on how it shards the rows.
absl::Status DrawClasses(Context& context, const Tensor& logits, const Philox& philox,
                         Tensor& samples) {
  const RowCaster widen(logits.dtype(), DataType::kDouble);
  const int64_t classes = logits.dim(1);
  const int64_t draws = samples.dim(1);
  const auto nanos = static_cast<double>(3 * classes + 20 * draws);
  context.pool().ParallelFor(logits.dim(0), nanos, [&](int64_t begin, int64_t end) {
    constexpr int64_t kDrawsPerBlock = kPerBlock<double>;
    constexpr int64_t kBatchBlocks = 128;
    std::array<uint32_t, kBatchBlocks * Philox::kBlockWords> words;
    int64_t first_draw = 0;  // These two say whose words those are.
    int64_t end_draw = 0;
    std::vector<double> totals(classes);
    for (int64_t row = begin; row < end; ++row) {
      widen(logits.data() + row * classes * DataTypeSize(logits.dtype()), classes, totals.data());
      AccumulateLogits(absl::MakeSpan(totals));
      for (int64_t i = row * draws; i < (row + 1) * draws; ++i) {
        if (i >= end_draw) {
          const int64_t blocks = std::min(kBatchBlocks, (end * draws - i) / kDrawsPerBlock + 1);
          philox.Skipped(i / kDrawsPerBlock).Generate(blocks, words.data());
          first_draw = i - i % kDrawsPerBlock;
          end_draw = first_draw + blocks * kDrawsPerBlock;
        }
        const double target = Uniform<double>(&words[2 * (i - first_draw)]) * totals.back();
        samples.mutable_data<int64_t>()[i] = FindClass(totals, target);
      }
    }
  });
  return absl::OkStatus();
}

absl::StatusOr<Tensor> AllocateSamples(const Tensor& logits, const Tensor& num_samples) {
  if (logits.rank() != 2 || logits.dim(1) == 0) {
    return InvalidArgument("logits must be a matrix, and num_classes should be positive, got ",
                           logits.shape());
  }
  ASSIGN_OR_RETURN(const int64_t draws, ReadScalar(num_samples, "num_samples"));
  if (draws < 0) return InvalidArgument("num_samples must not be negative, got ", draws);
  return Tensor::Allocate(DataType::kInt64, {logits.dim(0), draws});
}

template <typename Source>
struct Multinomial {
  explicit Multinomial(const Attrs& attrs) : source(attrs), dtype(attrs.Type("output_dtype")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& logits,
                                    const Tensor& num_samples) const {
    ASSIGN_OR_RETURN(Tensor samples, AllocateSamples(logits, num_samples));
    const uint64_t row_words = 2 * WholeBlocks(samples.dim(1)) * Philox::kBlockWords;
    ASSIGN_OR_RETURN(const Philox philox,
                     source.Take(context.inputs().subspan(2),
                                 row_words * samples.dim(0) * kReservedBlocksPerValue));
    RETURN_IF_ERROR(DrawClasses(context, logits, philox, samples));
    return CastTensor(samples, dtype, context.pool());
  }

  Source source;
  DataType dtype;
};

}  // namespace

void RegisterSamplingOps(OpRegistry& ops) {
  ops.Add<Shuffle<StatefulSource>>("RandomShuffle");
  ops.Add<Shuffle<KeyCounterSource>>("StatelessShuffle");
  ops.Add<Multinomial<StatefulSource>>("Multinomial", kFloatTypes);
  ops.Add<Multinomial<SeedSource>>("StatelessMultinomial", kFloatTypes);
}

}  // namespace tensord
