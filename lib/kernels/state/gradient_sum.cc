#include "tensord/lib/kernels/state/gradient_sum.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "tensord/lib/kernels/state/combine.h"
#include "tensord/lib/kernels/state/rows.h"
#include "tensord/platform/hash_table_room.h"
#include "tensord/platform/memory_limit.h"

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
      // The first gradient may still be shared with its sender.
      Tensor after = sum_.IsSoleOwner() ? sum_ : Tensor();
      if (!after.has_value()) {
        ASSIGN_OR_RETURN(after, Tensor::Allocate(sum_.dtype(), sum_.shape()));
      }
      RETURN_IF_ERROR(Combine(pool, Combiner::kAdd, sum_.data(), addend, after.mutable_data(),
                              AllElements(addend.num_elements())));
      sum_ = std::move(after);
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

  absl::Status Capture(ResourceState& state) const override {
    state.AddInt(num_gradients_);
    state.values.push_back(sum_);
    return absl::OkStatus();
  }

  absl::Status Load(StateReader& state) override {
    ASSIGN_OR_RETURN(num_gradients_, state.Int());
    ASSIGN_OR_RETURN(sum_, state.Next());
    return absl::OkStatus();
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
    RETURN_IF_ERROR(AddRows(pool, indices.span<int64_t>(), values));
    ++num_gradients_;
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Tensor>> Take(ThreadPool& pool) override {
    const auto count = static_cast<int64_t>(rows_.size());
    const int64_t width = WidthOf(sums_);
    Shape shape = sums_.shape();
    shape[0] = count;
    ASSIGN_OR_RETURN(Tensor indices, Tensor::Allocate(DataType::kInt64, {count}));
    ASSIGN_OR_RETURN(Tensor values, Tensor::Allocate(sums_.dtype(), shape));
    const absl::Span<int64_t> sorted = indices.mutable_span<int64_t>();
    absl::c_transform(rows_, sorted.begin(), [](const auto& entry) { return entry.first; });
    absl::c_sort(sorted);

    std::vector<RowOffsets> moves;
    std::map<int64_t, std::vector<RowOffsets>> rows_by_divisor;
    for (int64_t i = 0; i < count; ++i) {
      const Row& row = rows_.at(sorted[i]);
      moves.push_back({i * width, row.position * width});
      if (reduction_ == Reduction::kMean && row.num_gradients > 1) {
        rows_by_divisor[row.num_gradients].push_back({i * width, 0});
      }
    }
    RETURN_IF_ERROR(Combine(pool, Combiner::kAssign, values.data(), sums_, values.mutable_data(),
                            {moves, 0, width}));
    for (const auto& [divisor, rows] : rows_by_divisor) {
      RETURN_IF_ERROR(DivideRows(pool, divisor, {rows, 0, width}, values));
    }
    shape[0] = shape_.rank() > 0 ? shape_[0] : -1;
    std::vector<Tensor> result = {std::move(indices), std::move(values),
                                  Tensor::Vector(shape.dims())};
    num_gradients_ = 0;
    rows_ = RowsByIndex();
    sums_ = Tensor();
    return result;
  }

  // The rows' indices, how many gradients had each, and their sums.
  absl::Status Capture(ResourceState& state) const override {
    state.AddInt(num_gradients_);
    if (num_gradients_ == 0) return absl::OkStatus();
    const auto count = static_cast<int64_t>(rows_.size());
    ASSIGN_OR_RETURN(Tensor indices, Tensor::Allocate(DataType::kInt64, {count}));
    ASSIGN_OR_RETURN(Tensor counts, Tensor::Allocate(DataType::kInt64, {count}));
    ASSIGN_OR_RETURN(Tensor sums, sums_.Rows(0, count).Clone());
    for (const auto& [index, row] : rows_) {
      indices.mutable_data<int64_t>()[row.position] = index;
      counts.mutable_data<int64_t>()[row.position] = row.num_gradients;
    }
    state.values.insert(state.values.end(), {indices, counts, sums});
    return absl::OkStatus();
  }

  absl::Status Load(StateReader& state) override {
    ASSIGN_OR_RETURN(num_gradients_, state.Int());
    if (num_gradients_ == 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Tensor indices, state.Next(DataType::kInt64, 1));
    ASSIGN_OR_RETURN(const Tensor counts, state.Next(DataType::kInt64, 1));
    ASSIGN_OR_RETURN(sums_, state.Next());
    RETURN_IF_ERROR(CheckIndices(indices, sums_));
    if (counts.shape() != indices.shape()) return Mismatch(indices.shape(), counts.shape());
    for (int64_t i = 0; i < indices.dim(0); ++i) {
      rows_[indices.data<int64_t>()[i]] = {i, counts.data<int64_t>()[i]};
    }
    return absl::OkStatus();
  }

 private:
  struct Row {
    int64_t position;           // In `sums_`.
    int64_t num_gradients = 0;  // How many had it.
    int64_t last_gradient = -1;
  };
  using RowsByIndex = absl::flat_hash_map<int64_t, Row>;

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
    if (num_gradients_ > 0 && shape.rank() != sums_.rank()) {
      return Mismatch(absl::StrCat("values rank ", sums_.rank()), shape.rank());
    }
    return CheckDims("values", num_gradients_ > 0 ? sums_.shape() : shape_, shape.dims(),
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

  absl::Status AddRows(ThreadPool& pool, absl::Span<const int64_t> indices, const Tensor& values) {
    const auto is_new = [&](int64_t index) { return !rows_.contains(index); };
    const int64_t num_new = absl::c_count_if(indices, is_new);
    RETURN_IF_ERROR(MakeRoom(num_new, values));
    // The two lists grow by doubling, and are copied into shards.
    const double list_bytes = 4.0 * sizeof(RowOffsets) * static_cast<double>(indices.size());
    if (!HasRoomToInsert(rows_, num_new, list_bytes))
      return OutOfMemory("adding a sparse gradient");
    const int64_t width = WidthOf(values);
    std::vector<RowOffsets> first;
    std::vector<RowOffsets> later;
    for (size_t i = 0; i < indices.size(); ++i) {
      const Row unseen = {static_cast<int64_t>(rows_.size())};
      Row& row = rows_.try_emplace(indices[i], unseen).first->second;
      (row.num_gradients == 0 ? first : later)
          .push_back({row.position * width, static_cast<int64_t>(i) * width});
      if (std::exchange(row.last_gradient, num_gradients_) != num_gradients_) ++row.num_gradients;
    }
    const auto apply = [&](Combiner combiner, absl::Span<const RowOffsets> rows) {
      return Combine(pool, combiner, sums_.data(), values, sums_.mutable_data(), {rows, 0, width});
    };
    RETURN_IF_ERROR(apply(Combiner::kAssign, first));
    return apply(Combiner::kAdd, later);
  }

  // For `more` rows like those of `values`. It grows by half, so that the cost of a gradient does
  // not depend on how many came before.
  absl::Status MakeRoom(int64_t more, const Tensor& values) {
    const auto used = static_cast<int64_t>(rows_.size());
    if (num_gradients_ > 0 && used + more <= sums_.dim(0)) return absl::OkStatus();
    Shape shape = values.shape();
    shape[0] = used + std::max(more, used / 2);
    ASSIGN_OR_RETURN(Tensor larger, Tensor::Allocate(values.dtype(), shape));
    if (used > 0) {
      const int64_t bytes = used * WidthOf(values) * DataTypeSize(values.dtype());
      std::copy_n(sums_.data(), bytes, larger.mutable_data());
    }
    sums_ = std::move(larger);
    return absl::OkStatus();
  }

  const Shape shape_;  // The leading dimensions, or none for an unknown rank.
  const Reduction reduction_;
  RowsByIndex rows_;
  Tensor sums_;  // In the order in which the rows first came, with room for more.
};

}  // namespace

std::unique_ptr<GradientSum> GradientSum::Dense(PartialShape shape, Reduction reduction) {
  return std::make_unique<DenseSum>(std::move(shape), reduction);
}

std::unique_ptr<GradientSum> GradientSum::Sparse(const PartialShape& shape, Reduction reduction) {
  return std::make_unique<SparseSum>(shape, reduction);
}

}  // namespace tensord
