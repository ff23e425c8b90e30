#include "tensord/lib/kernels/math/ranking_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/base/casts.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/math/strips.h"
#include "tensord/lib/kernels/math/widen.h"

namespace tensord {
namespace {

constexpr double kNanosPerElement = 0.7;

absl::Status CheckIndicesFit(int64_t count, DataType index_type) {
  return VisitType(kIndexTypes | Types<int16_t, uint16_t>(), index_type, [&](auto tag) {
    if (count - 1 <= std::numeric_limits<TypeOf<decltype(tag)>>::max()) return absl::OkStatus();
    return InvalidArgument("An axis of length ", count, " cannot be indexed by ", index_type);
  });
}

// Finds the best row in each column. NaN never wins.
template <typename Stored, bool kIsMax>
void FindBestRows(const Tensor& tensor, const Strip& strip, Tensor& indices) {
  const auto [start, reduced_start, rows, columns, row_step] = strip;
  using T = WideType<Stored>;
  const Stored* const x = tensor.data<Stored>() + start;
  int64_t* const best_rows = indices.mutable_data<int64_t>() + reduced_start;
  constexpr T kWorst = kIsMax ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max();
  const auto consider = [](T value, int64_t row, T& best, int64_t& best_row) {
    const bool is_better = kIsMax ? value > best : value < best;
    best = is_better ? value : best;
    best_row = is_better ? row : best_row;
  };
  if (columns == 1) {  // The best stays in a register.
    T best = kWorst;
    int64_t best_row = 0;
    for (int64_t row = 0; row < rows; ++row) consider(x[row * row_step], row, best, best_row);
    *best_rows = best_row;
    return;
  }
  T best[Strip::kMaxColumns];
  std::fill_n(best, columns, kWorst);
  std::fill_n(best_rows, columns, 0);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      consider(x[row * row_step + column], row, best[column], best_rows[column]);
    }
  }
}

struct ArgBest {
  explicit ArgBest(const Attrs& attrs) : index_type(attrs.Type("output_type")) {
    const bool is_max = attrs.op() == "ArgMax";
    attrs.Reject(VisitType(kRealTypes | Types<bool>(), ElementType(attrs), [&](auto tag) {
      using T = TypeOf<decltype(tag)>;
      find = is_max ? FindBestRows<T, true> : FindBestRows<T, false>;
    }));
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& x,
                                    const Tensor& dimension) const {
    RETURN_IF_ERROR(CheckScalar(dimension, "dim"));
    ASSIGN_OR_RETURN(const int axis, ReadAxis(dimension, x.rank()));
    const int64_t rows = x.dim(axis);
    if (rows == 0)
      return InvalidArgument("Reduction axis ", axis, " is empty in shape ", x.shape());
    RETURN_IF_ERROR(CheckIndicesFit(rows, index_type));
    Shape shape = x.shape();
    shape.Remove(axis);
    if (x.num_elements() == 0) return context.Allocate(index_type, shape);
    ASSIGN_OR_RETURN(Tensor indices, context.Allocate(DataType::kInt64, shape));
    ForEachStrip(x.shape(), axis, context.pool(),
                 [&](const Strip& strip) { find(x, strip, indices); });
    return CastTensor(indices, index_type, context.pool());
  }

  DataType index_type;
  void (*find)(const Tensor&, const Strip&, Tensor&) = nullptr;
};

// Orders as the value does, with NaN lowest, so that one sort serves all types.
template <typename T>
uint64_t SortKey(T value) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return 0;
    const auto bits = absl::bit_cast<uint64_t>(value + 0.0);  // Adding turns -0 into 0.
    return bits ^ (static_cast<uint64_t>(static_cast<int64_t>(bits) >> 63) | kSign);
  } else {
    return std::is_signed_v<T> ? static_cast<uint64_t>(value) ^ kSign : value;
  }
}

// Finds the k > 0 largest elements of a row. Dropping the others only now and then makes the time
// linear.
class TopKFinder {
 public:
  struct Entry {
    uint64_t key;
    int64_t index;
    bool operator<(const Entry& other) const {
      return key != other.key ? key > other.key : index < other.index;
    }
  };

  explicit TopKFinder(int64_t k) : k_(k) {}

  // Best first.
  template <typename T>
  const std::vector<Entry>& Find(const T* values, int64_t size) {
    entries_.clear();
    const auto limit = static_cast<size_t>(2 * k_ + kSlack);
    bool has_bar = false;
    uint64_t bar = 0;
    for (int64_t i = 0; i < size; ++i) {
      const uint64_t key = SortKey(Widen(values[i]));
      if (key <= bar && has_bar) continue;
      entries_.push_back({key, i});
      if (entries_.size() < limit) continue;
      bar = Prune();
      has_bar = true;
    }
    Prune();
    std::sort(entries_.begin(), entries_.end());
    return entries_;
  }

 private:
  static constexpr int64_t kSlack = 8;

  // Returns the key of the last one kept.
  uint64_t Prune() {
    std::nth_element(entries_.begin(), entries_.begin() + k_ - 1, entries_.end());
    entries_.resize(k_);
    return entries_.back().key;
  }

  int64_t k_;
  std::vector<Entry> entries_;
};

// Where `k` comes from: an attr in the first version of an op, the last input in the second.
class KArgument {
 public:
  explicit KArgument(const Attrs& attrs)
      : is_attr_(attrs.Has("k")), attr_(is_attr_ ? attrs.Int("k") : 0) {}

  absl::StatusOr<int64_t> Read(const Context& context) const {
    if (is_attr_) return attr_;
    return ReadScalar(context.inputs().back(), "k");
  }

 private:
  bool is_attr_;
  int64_t attr_;
};

// Sorts its results even where any order would do.
struct TopK {
  explicit TopK(const Attrs& attrs)
      : k_argument(attrs),
        index_type(attrs.Has("index_type") ? attrs.Type("index_type") : DataType::kInt32) {}

  absl::Status operator()(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(const int64_t k, k_argument.Read(context));
    if (k < 0) return InvalidArgument("Need k >= 0, got ", k);
    if (input.rank() == 0) return InvalidArgument("input must be >= 1-D, got shape []");
    const int64_t columns = input.dim(input.rank() - 1);
    if (columns < k)
      return InvalidArgument("input must have at least k columns. Had ", columns, ", needed ", k);
    RETURN_IF_ERROR(CheckIndicesFit(columns, index_type));
    Shape shape = input.shape();
    shape[shape.rank() - 1] = k;
    ASSIGN_OR_RETURN(Tensor values, context.Allocate(input.dtype(), shape));
    ASSIGN_OR_RETURN(Tensor indices, context.Allocate(DataType::kInt64, shape));

    const auto rank_rows = [&](int64_t begin, int64_t end) {
      TopKFinder finder(k);
      VisitType(kRealTypes, input.dtype(), [&](auto tag) {
        using T = TypeOf<decltype(tag)>;
        for (int64_t row = begin, at = begin * k; row < end; ++row) {
          const T* const in = input.data<T>() + row * columns;
          for (const TopKFinder::Entry& entry : finder.Find(in, columns)) {
            values.mutable_data<T>()[at] = in[entry.index];
            indices.mutable_data<int64_t>()[at++] = entry.index;
          }
        }
      }).IgnoreError();
    };
    constexpr double kNanosPerResult = 50;
    const double nanos =
        kNanosPerElement * static_cast<double>(columns) + kNanosPerResult * static_cast<double>(k);
    if (k > 0) context.pool().ParallelFor(input.num_elements() / columns, nanos, rank_rows);
    ASSIGN_OR_RETURN(indices, CastTensor(indices, index_type, context.pool()));
    context.set_output(0, std::move(values));
    context.set_output(1, std::move(indices));
    return absl::OkStatus();
  }

  KArgument k_argument;
  DataType index_type;
};

// Ties count as hits. A row that is not all finite, or whose target is out of range, is a miss.
bool IsInTopK(const float* scores, int64_t classes, int64_t target, int64_t k) {
  if (!InRange(target, classes)) return false;
  const float score = scores[target];
  int64_t better = 0;
  float zero_if_finite = 0;
#pragma omp simd reduction(+ : better, zero_if_finite)
  for (int64_t i = 0; i < classes; ++i) {
    better += scores[i] > score ? 1 : 0;
    zero_if_finite += scores[i] * 0;
  }
  return zero_if_finite == 0 && better < k;
}

struct InTopK {
  explicit InTopK(const Attrs& attrs) : k_argument(attrs) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& predictions,
                                    const Tensor& targets) const {
    ASSIGN_OR_RETURN(const int64_t k, k_argument.Read(context));
    if (predictions.rank() != 2 || targets.rank() != 1 || targets.dim(0) != predictions.dim(0)) {
      return InvalidArgument(
          "predictions and targets must have the shapes [batch, classes] and [batch], got ",
          predictions.shape(), " and ", targets.shape());
    }
    ASSIGN_OR_RETURN(Tensor hits, context.Allocate(DataType::kBool, targets.shape()));
    const int64_t classes = predictions.dim(1);
    const Integers ids(targets);
    const double nanos = kNanosPerElement * static_cast<double>(classes);
    context.pool().ParallelFor(ids.size(), nanos, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        hits.mutable_data<bool>()[row] =
            IsInTopK(predictions.data<float>() + row * classes, classes, ids[row], k);
      }
    });
    return hits;
  }

  KArgument k_argument;
};

}  // namespace

void RegisterRankingOps(OpRegistry& ops) {
  constexpr auto kOrderedTypes = kRealTypes | Types<bool>();
  ops.Add<ArgBest>("ArgMax", kOrderedTypes)
      .Add<ArgBest>("ArgMin", kOrderedTypes)
      .Add<TopK>("TopK")
      .Add<TopK>("TopKV2")
      .Add<InTopK>("InTopK")
      .Add<InTopK>("InTopKV2");
}

}  // namespace tensord
