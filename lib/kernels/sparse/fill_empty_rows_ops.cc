#include "tensord/lib/kernels/sparse/fill_empty_rows_ops.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "tensord/lib/kernels/array/gather.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/row_copier.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/math/reducer.h"
#include "tensord/lib/kernels/sparse/sparse_tensor.h"

namespace tensord {
namespace {

struct RowCounts {
  Tensor entries;   // Of int64: how many each row has.
  Tensor is_empty;  // For each row.
  int64_t num_empty = 0;
  bool is_in_row_order = true;
};

absl::StatusOr<RowCounts> CountRows(const SparseTensor& input) {
  const int64_t rows = input.shape()[0];
  RowCounts row_counts;
  ASSIGN_OR_RETURN(row_counts.entries, Tensor::Zeros(DataType::kInt64, {rows}));
  ASSIGN_OR_RETURN(row_counts.is_empty, Tensor::Allocate(DataType::kBool, {rows}));
  auto* const counts = row_counts.entries.mutable_data<int64_t>();
  const int64_t* index = input.index(0);
  const int rank = input.rank();
  bool is_in_row_order = true;
  for (int64_t entry = 0, size = input.size(), last_row = 0; entry < size; ++entry, index += rank) {
    const int64_t row = *index;
    if (!InRange(row, rows)) {
      return InvalidArgument("indices(", entry, ", 0) is invalid: ", row, " is not in [0, ", rows,
                             ")");
    }
    ++counts[row];
    is_in_row_order &= row >= std::exchange(last_row, row);
  }
  row_counts.is_in_row_order = is_in_row_order;
  row_counts.num_empty = std::count(counts, counts + rows, 0);
  std::transform(counts, counts + rows, row_counts.is_empty.mutable_data<bool>(),
                 [](int64_t count) { return count == 0; });
  return row_counts;
}

// A counting sort by row. `places` gets the number that each entry has in the result.
absl::StatusOr<SparseTensor> Refill(const SparseTensor& input, const Tensor& fill,
                                    RowCounts& row_counts, absl::Span<int64_t> places) {
  ASSIGN_OR_RETURN(
      SparseTensor result,
      SparseTensor::Allocate(fill.dtype(), input.size() + row_counts.num_empty, input.shape()));
  const int rank = input.rank();
  const RowCopier copy_value(fill.dtype(), 1);
  char* const values = result.mutable_values().mutable_data();
  const absl::Span<int64_t> next_place = row_counts.entries.mutable_span<int64_t>();
  int64_t start = 0;
  for (size_t row = 0; row < next_place.size(); ++row) {
    const int64_t count = std::exchange(next_place[row], start);
    if (count == 0) {
      std::fill_n(result.mutable_index(start), rank, 0);
      result.mutable_index(start)[0] = static_cast<int64_t>(row);
      copy_value(fill.data(), 0, values, start);
    }
    start += std::max<int64_t>(count, 1);
  }
  for (int64_t entry = 0; entry < input.size(); ++entry) {
    const int64_t* const from = input.index(entry);
    const int64_t place = next_place[*from]++;
    int64_t* const to = result.mutable_index(place);
    for (int axis = 0; axis < rank; ++axis) to[axis] = from[axis];
    copy_value(input.values().data(), entry, values, place);
    places[entry] = place;
  }
  return result;
}

// Sets all outputs but the indices, which it returns.
absl::StatusOr<Tensor> FillEmptyRows(Context& context, SparseTensor input, const Tensor& fill) {
  RETURN_IF_ERROR(CheckScalar(fill, "default_value"));
  if (input.rank() == 0) return InvalidArgument("Dense shape cannot be empty");
  ASSIGN_OR_RETURN(RowCounts row_counts, CountRows(input));
  ASSIGN_OR_RETURN(Tensor reverse_map, context.Allocate(DataType::kInt64, {input.size()}));
  const absl::Span<int64_t> places = reverse_map.mutable_span<int64_t>();
  if (row_counts.num_empty == 0 && row_counts.is_in_row_order) {
    std::iota(places.begin(), places.end(), 0);
  } else {
    ASSIGN_OR_RETURN(input, Refill(input, fill, row_counts, places));
  }
  context.set_output(1, input.values());
  context.set_output(2, std::move(row_counts.is_empty));
  context.set_output(3, std::move(reverse_map));
  return input.indices();
}

struct SparseFillEmptyRows {
  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(SparseTensor input, SparseTensor::FromInputs(context, 0));
    return FillEmptyRows(context, std::move(input), context.input(3));
  }
};

// The row ids are the indices of a sparse vector.
struct RaggedFillEmptyRows {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& row_ids, const Tensor& values,
                                    const Tensor& nrows, const Tensor& fill) const {
    RETURN_IF_ERROR(CheckVector(row_ids, "value_rowids"));
    ASSIGN_OR_RETURN(const int64_t rows, ReadScalar(nrows, "nrows"));
    ASSIGN_OR_RETURN(SparseTensor input, SparseTensor::Make(row_ids.Reshaped({row_ids.dim(0), 1}),
                                                            values, Shape{rows}));
    ASSIGN_OR_RETURN(const Tensor indices, FillEmptyRows(context, std::move(input), fill));
    return indices.Reshaped({indices.dim(0)});
  }
};

// The default value gets the gradient of every place that no entry of the input went to.
struct FillEmptyRowsGrad {
  explicit FillEmptyRowsGrad(const Attrs& attrs) : summer(Reduction::kSum, ElementType(attrs)) {}

  absl::Status operator()(Context& context, const Tensor& places, const Tensor& gradient) const {
    RETURN_IF_ERROR(CheckVector(places, "reverse_index_map"));
    RETURN_IF_ERROR(CheckVector(gradient, "grad_values"));
    const int64_t size = gradient.dim(0);
    std::vector<bool> is_filler(size, true);
    int64_t num_fillers = size;
    for (const int64_t place : places.span<int64_t>()) {
      if (!InRange(place, size)) {
        return InvalidArgument("Elements in reverse index must be in [0, ", size, ") but got ",
                               place);
      }
      if (is_filler[place]) --num_fillers;
      is_filler[place] = false;
    }
    ASSIGN_OR_RETURN(Tensor of_values, Gather(context, gradient, places, 0, 0));
    ASSIGN_OR_RETURN(Tensor of_fillers, context.Allocate(gradient.dtype(), {num_fillers}));
    const RowCopier copy(gradient.dtype(), 1);
    for (int64_t place = 0, next = 0; place < size; ++place) {
      if (is_filler[place]) copy(gradient.data(), place, of_fillers.mutable_data(), next++);
    }
    ASSIGN_OR_RETURN(Tensor of_default,
                     summer.Reduce(of_fillers, AxisSet().set(0), Shape(), context.pool()));
    context.set_output(0, std::move(of_values));
    context.set_output(1, std::move(of_default));
    return absl::OkStatus();
  }

  Reducer summer;
};

}  // namespace

void RegisterFillEmptyRowsOps(OpRegistry& ops) {
  ops.Add<SparseFillEmptyRows>("SparseFillEmptyRows", kEntryTypes)
      .Add<RaggedFillEmptyRows>("RaggedFillEmptyRows", kEntryTypes)
      .Add<FillEmptyRowsGrad>("SparseFillEmptyRowsGrad", kNumberTypes)
      .Add<FillEmptyRowsGrad>("RaggedFillEmptyRowsGrad", kNumberTypes);
}

}  // namespace tensord
