#include "tensord/lib/kernels/nn/edit_distance_ops.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/sparse/sparse_tensor.h"

namespace tensord {
namespace {

// Values are compared in one of these types.
constexpr Types<int64_t, Complex128, std::string> kSymbolTypes;

template <typename T>
absl::StatusOr<int64_t> Levenshtein(absl::Span<const T> a, absl::Span<const T> b,
                                    const Cancellation& cancellation) {
  std::vector<int64_t> costs(b.size() + 1);  // From what has been read of `a` to each start of `b`.
  std::iota(costs.begin(), costs.end(), 0);
  for (const T& symbol : a) {
    int64_t diagonal = costs[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const int64_t by_replacing = diagonal + (symbol == b[j] ? 0 : 1);
      diagonal = costs[j + 1];
      costs[j + 1] = std::min({by_replacing, diagonal + 1, costs[j] + 1});
    }
    if (b.size() > 1000) RETURN_IF_ERROR(cancellation.status());
  }
  return costs.back();
}

// Goes through the sequences along the last axis of a sparse tensor, in order.
class Sequences {
 public:
  static absl::StatusOr<Sequences> Read(Context& context, int first_input) {
    Tensor values = context.input(first_input + 1);
    if (values.dtype() != DataType::kString) {
      const bool is_integer = TypeSet(kIntegerTypes | Types<bool>()).contains(values.dtype());
      ASSIGN_OR_RETURN(values,
                       CastTensor(values, is_integer ? DataType::kInt64 : DataType::kComplex128,
                                  context.pool()));
    }
    ASSIGN_OR_RETURN(SparseTensor sparse, SparseTensor::Make(context.input(first_input), values,
                                                             context.input(first_input + 2)));
    for (const int64_t dim : sparse.shape().dims()) {
      if (dim < 0) return InvalidArgument("Dimension ", dim, " must be >= 0");
    }
    ASSIGN_OR_RETURN(sparse, sparse.Sorted(context));
    return Sequences(std::move(sparse));
  }

  const SparseTensor& sparse() const { return sparse_; }

  absl::Status CheckWithin(const Shape& batch) const {
    for (int64_t entry = 0; entry < sparse_.size(); ++entry) {
      for (int axis = 0; axis < batch.rank(); ++axis) {
        if (InRange(sparse_.index(entry)[axis], batch[axis])) continue;
        // The code is stock's.
        return Internal("Index ", sparse_.index(entry)[axis], " of axis ", axis,
                        " is outside the output's shape, ", batch);
      }
    }
    return absl::OkStatus();
  }

  // Where the next sequence that has entries lies in the flattened batch, or else the batch's end.
  int64_t NextPlace(const Shape& batch) const {
    return next_ < sparse_.size() ? FlattenIndex(sparse_.index(next_), batch.dims())
                                  : batch.num_elements();
  }

  template <typename T>
  absl::Span<const T> Take(const Shape& batch, int64_t place) {
    const int64_t begin = next_;
    while (NextPlace(batch) == place) ++next_;
    return sparse_.values().span<T>().subspan(begin, next_ - begin);
  }

 private:
  explicit Sequences(SparseTensor sparse) : sparse_(std::move(sparse)) {}

  SparseTensor sparse_;
  int64_t next_ = 0;
};

struct EditDistance {
  explicit EditDistance(const Attrs& attrs) : normalizes(attrs.Bool("normalize")) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(Sequences guesses, Sequences::Read(context, 0));
    ASSIGN_OR_RETURN(Sequences truths, Sequences::Read(context, 3));
    const Shape& a = guesses.sparse().shape();
    const Shape& b = truths.sparse().shape();
    if (a.rank() != b.rank() || b.rank() < 2) {
      return InvalidArgument("Input SparseTensors must have matching ranks of at least 2, got ", a,
                             " and ", b);
    }
    Shape batch;
    for (int axis = 0; axis < a.rank() - 1; ++axis) batch.Append(std::max(a[axis], b[axis]));
    RETURN_IF_ERROR(guesses.CheckWithin(batch));
    RETURN_IF_ERROR(truths.CheckWithin(batch));
    ASSIGN_OR_RETURN(Tensor distances, Tensor::Zeros(DataType::kFloat, batch));
    const auto measure = [&](auto tag) -> absl::Status {
      using T = TypeOf<decltype(tag)>;
      while (true) {
        const int64_t place = std::min(guesses.NextPlace(batch), truths.NextPlace(batch));
        if (place == distances.num_elements()) return absl::OkStatus();
        const absl::Span<const T> truth = truths.Take<T>(batch, place);
        ASSIGN_OR_RETURN(const int64_t edits, Levenshtein(guesses.Take<T>(batch, place), truth,
                                                          context.step().cancellation));
        distances.mutable_data<float>()[place] =
            static_cast<float>(edits) / static_cast<float>(normalizes ? truth.size() : 1);
      }
    };
    RETURN_IF_ERROR(VisitType(kSymbolTypes, truths.sparse().values().dtype(), measure));
    return distances;
  }

  bool normalizes;
};

}  // namespace

void RegisterEditDistanceOps(OpRegistry& ops) {
  ops.Add<EditDistance>("EditDistance", kEntryTypes);
}

}  // namespace tensord
