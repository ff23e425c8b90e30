#include "tensord/lib/kernels/state/gradient_sum.h"

#include <algorithm>
#include <map>
#include <utility>

#include "tensord/lib/kernels/state/combine.h"
#include "tensord/lib/kernels/state/rows.h"
#include "tensord/lib/kernels/state/variable_access.h"

namespace tensord {
namespace {

template <typename Wanted, typename Got>
absl::Status Mismatch(const Wanted& wanted, const Got& got) {
  return InvalidArgument("Shape mismatch: expected ", wanted, ", got ", got);
}

// The caller is the sole owner of `values`. Each row's source is zero.
absl::Status DivideRows(ThreadPool& pool, int64_t divisor, const Rows& rows, Tensor& values) {
  ASSIGN_OR_RETURN(Tensor divisors, Tensor::Allocate(values.dtype(), {rows.end}));
  RETURN_IF_ERROR(VisitType(kFloatTypes, values.dtype(), [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    std::fill_n(divisors.mutable_data<T>(), rows.end, T(static_cast<float>(divisor)));
  }));
  return Combine(pool, Combiner::kDiv, values.data(), divisors, values.mutable_data(), rows);
}

class DenseSum final : public GradientSum {
 public:
  DenseSum(PartialShape shape, Reduction reduction)
      : shape_(std::move(shape)), reduction_(reduction) {}

  absl::Status Add(ThreadPool& pool, absl::Span<const Tensor> gradient) override {
    const Tensor& addend = gradient[0];
    const PartialShape wanted = num_gradients_ > 0 ? sum_.shape() : shape_;
    if (!AreCompatible(wanted, addend.shape())) return Mismatch(ToString(wanted), addend.shape());
    if (num_gradients_ == 0) {
      sum_ = addend;
    } else {
      Rewrite rewrite;
      RETURN_IF_ERROR(rewrite.Begin(sum_));
      RETURN_IF_ERROR(Combine(pool, Combiner::kAdd, rewrite.before(), addend, rewrite.after(),
                              AllElements(addend.num_elements())));
      rewrite.Commit();
    }
    ++num_gradients_;
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Tensor>> Take(ThreadPool& pool) override {
    const int64_t count = std::exchange(num_gradients_, 0);
    Tensor result = std::move(sum_);
    if (reduction_ == Reduction::kMean && count > 1) RETURN_IF_ERROR(Divide(pool, count, result));
    return std::vector<Tensor>{std::move(result)};
  }

 private:
  // In pieces, so that the divisors stay in the cache.
  static absl::Status Divide(ThreadPool& pool, int64_t divisor, Tensor& values) {
    constexpr int64_t kPiece = 1024;
    std::vector<RowOffsets> pieces(values.num_elements() / kPiece);
    RowOffsets rest = {0, 0};
    for (RowOffsets& piece : pieces) {
      piece = rest;
      rest.target += kPiece;
    }
    RETURN_IF_ERROR(DivideRows(pool, divisor, {pieces, 0, kPiece}, values));
    return DivideRows(pool, divisor, {{&rest, 1}, 0, values.num_elements() % kPiece}, values);
  }

  const PartialShape shape_;
  const Reduction reduction_;
  Tensor sum_;
};

// Rows are merged as if their indices were sorted. Those of a real gradient seldom are, and then
// some equal indices stay apart and are averaged apart. That changes the result, so it is kept:
// stock's training runs depend on it.
class SparseSum final : public GradientSum {
 public:
  SparseSum(const PartialShape& shape, Reduction reduction)
      : shape_(shape.value_or(Shape())), reduction_(reduction) {}

  absl::Status Add(ThreadPool& pool, absl::Span<const Tensor> gradient) override {
    const Tensor& indices = gradient[0];
    const Tensor& values = gradient[1];
    if (gradient.size() > 2) RETURN_IF_ERROR(CheckDenseShape(gradient[2].span<int64_t>()));
    RETURN_IF_ERROR(CheckIndices(indices, values));
    RETURN_IF_ERROR(CheckValues(values.shape()));
    if (num_gradients_ == 0) {
      indices_.assign(indices.span<int64_t>().begin(), indices.span<int64_t>().end());
      counts_.assign(indices_.size(), 1);
      values_ = values;
    } else {
      RETURN_IF_ERROR(Merge(pool, indices.span<int64_t>(), values));
    }
    ++num_gradients_;
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Tensor>> Take(ThreadPool& pool) override {
    num_gradients_ = 0;
    Tensor values = std::move(values_);
    if (reduction_ == Reduction::kMean) {
      const int64_t width = WidthOf(values);
      std::map<int64_t, std::vector<RowOffsets>> rows_by_count;
      for (int64_t row = 0; row < values.dim(0); ++row) {
        if (counts_[row] > 1) rows_by_count[counts_[row]].push_back({row * width, 0});
      }
      for (const auto& [count, rows] : rows_by_count) {
        RETURN_IF_ERROR(DivideRows(pool, count, {rows, 0, width}, values));
      }
    }
    Shape dense_shape = values.shape();
    dense_shape[0] = shape_.rank() > 0 ? shape_[0] : -1;
    counts_ = std::vector<int64_t>();
    return std::vector<Tensor>{Tensor::Vector<int64_t>(std::exchange(indices_, {})),
                               std::move(values), Tensor::Vector(dense_shape.dims())};
  }

 private:
  static int64_t WidthOf(const Tensor& values) { return values.shape().Product(1, values.rank()); }

  // The axes from `first` on that `wanted` knows must match. `what` starts the error.
  static absl::Status CheckDims(const char* what, const Shape& wanted,
                                absl::Span<const int64_t> dims, int first) {
    if (dims.size() < wanted.rank()) {
      return Mismatch(absl::StrCat(what, " rank at least ", wanted.rank()), dims.size());
    }
    for (int axis = first; axis < wanted.rank(); ++axis) {
      if (wanted[axis] == -1 || wanted[axis] == dims[axis]) continue;
      return Mismatch(absl::StrCat(what, " dim ", axis, " to be ", wanted[axis]), dims[axis]);
    }
    return absl::OkStatus();
  }

  absl::Status CheckDenseShape(absl::Span<const int64_t> dims) const {
    return CheckDims("shape", shape_, dims, /*first=*/0);
  }

  absl::Status CheckValues(const Shape& shape) const {
    if (num_gradients_ > 0 && shape.rank() != values_.rank()) {
      return Mismatch(absl::StrCat("values rank ", values_.rank()), shape.rank());
    }
    return CheckDims("values", num_gradients_ > 0 ? values_.shape() : shape_, shape.dims(),
                     /*first=*/1);
  }

  absl::Status CheckIndices(const Tensor& indices, const Tensor& values) const {
    if (indices.rank() != 1) {
      return InvalidArgument("Input indices should be vector but received shape: ",
                             indices.shape());
    }
    if (values.rank() == 0) return InvalidArgument("Values cannot be 0-dimensional.");
    if (values.dim(0) != indices.dim(0)) {
      return InvalidArgument("Expected ", indices.dim(0), " non-empty input values, got ",
                             values.dim(0));
    }
    if (shape_.rank() == 0 || shape_[0] == -1) return absl::OkStatus();
    for (int64_t i = 0; i < indices.dim(0); ++i) {
      const int64_t index = indices.data<int64_t>()[i];
      if (index < shape_[0]) continue;
      return InvalidArgument("Shape mismatch: index of slice ", i,
                             " exceeded limits of shape; index is ", index, " exceeded ",
                             shape_[0]);
    }
    return absl::OkStatus();
  }

  absl::Status Merge(ThreadPool& pool, absl::Span<const int64_t> indices, const Tensor& values) {
    const int64_t width = WidthOf(values);
    const auto num_old = static_cast<int64_t>(indices_.size());
    const auto num_new = static_cast<int64_t>(indices.size());
    std::vector<int64_t> merged;
    std::vector<int64_t> counts;
    std::vector<RowOffsets> kept;
    std::vector<RowOffsets> inserted;
    std::vector<RowOffsets> added;
    for (int64_t i = 0, j = 0; i < num_old || j < num_new;) {
      const bool takes_old = j == num_new || (i < num_old && indices_[i] <= indices[j]);
      const bool takes_new = i == num_old || (j < num_new && indices[j] <= indices_[i]);
      const int64_t target = static_cast<int64_t>(merged.size()) * width;
      merged.push_back(takes_old ? indices_[i] : indices[j]);
      counts.push_back((takes_old ? counts_[i] : 0) + (takes_new ? 1 : 0));
      if (takes_old) kept.push_back({target, width * i++});
      if (takes_new) (takes_old ? added : inserted).push_back({target, width * j++});
    }
    Shape shape = values.shape();
    shape[0] = static_cast<int64_t>(merged.size());
    ASSIGN_OR_RETURN(Tensor sum, Tensor::Allocate(values.dtype(), shape));
    const auto apply = [&](Combiner combiner, const Tensor& from,
                           absl::Span<const RowOffsets> rows) {
      return Combine(pool, combiner, sum.data(), from, sum.mutable_data(), {rows, 0, width});
    };
    RETURN_IF_ERROR(apply(Combiner::kAssign, values_, kept));
    RETURN_IF_ERROR(apply(Combiner::kAssign, values, inserted));
    RETURN_IF_ERROR(apply(Combiner::kAdd, values, added));
    indices_ = std::move(merged);
    counts_ = std::move(counts);
    values_ = std::move(sum);
    return absl::OkStatus();
  }

  const Shape shape_;  // The leading dimensions, or none for an unknown rank.
  const Reduction reduction_;
  std::vector<int64_t> indices_;
  std::vector<int64_t> counts_;  // How many gradients had each row.
  Tensor values_;
};

}  // namespace

std::unique_ptr<GradientSum> GradientSum::Dense(PartialShape shape, Reduction reduction) {
  return std::make_unique<DenseSum>(std::move(shape), reduction);
}

std::unique_ptr<GradientSum> GradientSum::Sparse(const PartialShape& shape, Reduction reduction) {
  return std::make_unique<SparseSum>(shape, reduction);
}

}  // namespace tensord
