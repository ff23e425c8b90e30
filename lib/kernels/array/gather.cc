#include "tensord/lib/kernels/array/gather.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tensord/lib/framework/prefetch.h"
#include "tensord/lib/framework/variable_rows.h"
#include "tensord/lib/kernels/array/index_range.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/row_copier.h"

namespace tensord {
namespace {

constexpr double kCacheMissNanos = 5;

// This loop is so short that the CPU overlaps its cache misses unasked.
template <size_t kBytes, typename Index>
void CopyWords(const char* table, const Index* indices, int64_t count, char* out) {
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(out + i * kBytes, table + indices[i] * kBytes, kBytes);
  }
}

// The fewer instructions a row takes, the more cache misses are under way at once.
template <typename Index>
[[gnu::flatten]] void CopyPlainRows(const char* table, int64_t bytes, const Index* indices,
                                    int64_t count, char* out) {
  if (bytes == 4) return CopyWords<4>(table, indices, count, out);
  if (bytes == 8) return CopyWords<8>(table, indices, count, out);
  if (bytes == 16) return CopyWords<16>(table, indices, count, out);
  for (int64_t i = 0; i < count; ++i) {
    if (i + kPrefetchRows < count) PrefetchRow(table + indices[i + kPrefetchRows] * bytes, bytes);
    CopyRun(table + indices[i] * bytes, out + i * bytes, bytes);
  }
}

// Copies the rows that indices [first, first + count) name to consecutive rows of `out`.
void CopyRows(DataType dtype, RowCopier copy, const char* table, const Tensor& indices,
              int64_t first, int64_t count, char* out) {
  if (IsPlain(dtype) && indices.dtype() == DataType::kInt32) {
    return CopyPlainRows(table, copy.bytes(), indices.data<int32_t>() + first, count, out);
  }
  if (IsPlain(dtype) && indices.dtype() == DataType::kInt64) {
    return CopyPlainRows(table, copy.bytes(), indices.data<int64_t>() + first, count, out);
  }
  for (int64_t i = 0; i < count; ++i) copy(table, Integers(indices)[first + i], out, i);
}

absl::StatusOr<int> ResolveBatchDims(const Tensor& params, const Tensor& indices, int axis,
                                     int64_t batch_dims) {
  const int64_t batch = batch_dims < 0 ? batch_dims + indices.rank() : batch_dims;
  if (batch < 0 || batch > std::min(indices.rank(), axis)) {
    return InvalidArgument("batch_dims = ", batch_dims, " does not fit indices of shape ",
                           indices.shape(), " and axis ", axis);
  }
  for (int i = 0; i < batch; ++i) {
    if (params.dim(i) == indices.dim(i)) continue;
    return InvalidArgument("params ", params.shape(), " and indices ", indices.shape(),
                           " differ in batch dimension ", i);
  }
  return static_cast<int>(batch);
}

absl::Status BadTuple(const Tensor& indices, const Shape& tuples, int64_t tuple, const Shape& shape,
                      const char* what) {
  const int64_t depth = indices.shape().dims().back();
  std::string text;
  for (int64_t i = 0; i < depth; ++i) {
    absl::StrAppend(&text, i > 0 ? ", " : "", Integers(indices)[tuple * depth + i]);
  }
  return InvalidArgument("indices", PositionText(tuples, tuple), " = [", text,
                         "] does not index into ", what, " ", shape);
}

// Gives -1 for a tuple that is out of range, and returns whether there was none.
template <typename Coordinates>
bool FlattenTuples(Coordinates coordinates, absl::Span<const int64_t> dims, int64_t begin,
                   int64_t end, int64_t* slices) {
  const auto depth = static_cast<int64_t>(dims.size());
  bool are_good = true;
  for (int64_t tuple = begin; tuple < end; ++tuple) {
    uint64_t slice = 0;
    bool is_good = true;
    for (int64_t axis = 0; axis < depth; ++axis) {
      const int64_t coordinate = coordinates[tuple * depth + axis];
      is_good &= InRange(coordinate, dims[axis]);
      slice = slice * dims[axis] + coordinate;
    }
    slices[tuple] = is_good ? static_cast<int64_t>(slice) : -1;
    are_good &= is_good;
  }
  return are_good;
}

// An error calls the shape `what`. `pool` may be null.
absl::StatusOr<Tensor> Flatten(const Tensor& indices, const Shape& shape, const char* what,
                               BadIndices bad_indices, ThreadPool* pool) {
  if (indices.rank() == 0 || indices.shape().dims().back() > shape.rank()) {
    return InvalidArgument("The last dimension of indices ", indices.shape(),
                           " must exist, and be at most the rank of ", shape);
  }
  const int depth = static_cast<int>(indices.shape().dims().back());
  ASSIGN_OR_RETURN(Tensor slices,
                   Tensor::Allocate(DataType::kInt64, indices.shape().Sub(0, indices.rank() - 1)));
  std::atomic<bool> has_bad = false;  // ParallelFor orders it.
  const auto flatten = [&](int64_t begin, int64_t end) {
    int64_t* const out = slices.mutable_data<int64_t>();
    const absl::Span<const int64_t> dims = shape.dims().subspan(0, depth);
    const bool are_good = indices.dtype() == DataType::kInt32
                              ? FlattenTuples(indices.data<int32_t>(), dims, begin, end, out)
                          : indices.dtype() == DataType::kInt64
                              ? FlattenTuples(indices.data<int64_t>(), dims, begin, end, out)
                              : FlattenTuples(Integers(indices), dims, begin, end, out);
    if (!are_good) has_bad = true;
  };
  if (pool != nullptr) {
    pool->ParallelFor(slices.num_elements(), 1 + depth, flatten);
  } else {
    flatten(0, slices.num_elements());
  }
  if (has_bad && bad_indices == BadIndices::kFail) {
    const absl::Span<const int64_t> all = slices.span<int64_t>();
    return BadTuple(indices, slices.shape(), std::find(all.begin(), all.end(), -1) - all.begin(),
                    shape, what);
  }
  return slices;
}

// Fills slices [begin, end) of `result` from a variable that cannot be read directly. `slice_at`
// says which of its slices each is, or gives -1 for none.
template <typename SliceAt>
void CopyThrough(const RowReader& reader, int64_t width, int64_t begin, int64_t end, Tensor& result,
                 SliceAt slice_at) {
  // The reader goes in an order of its own, so what it writes at a time should fit in the cache.
  constexpr int64_t kSlicesAtATime = 4096;
  const std::unique_ptr<RowOffsets[]> slices(new RowOffsets[std::min(kSlicesAtATime, end - begin)]);
  for (int64_t first = begin; first < end; first += kSlicesAtATime) {
    RowOffsets* next = slices.get();
    for (int64_t i = first; i < std::min(first + kSlicesAtATime, end); ++i) {
      if (const int64_t slice = slice_at(i); slice >= 0) *next++ = {slice * width, i * width};
    }
    reader.Copy(absl::MakeConstSpan(slices.get(), next), width, result.mutable_data());
  }
}

// These two read the elements of `params` through `reader`, unless that is null.
absl::StatusOr<Tensor> GatherFrom(Context& context, const Tensor& params, const RowReader* reader,
                                  const Tensor& indices, int64_t axis, int64_t batch_dims) {
  if (params.rank() == 0) return InvalidArgument("params must be at least 1 dimensional");
  ASSIGN_OR_RETURN(const int along, ResolveAxis(axis, params.rank()));
  ASSIGN_OR_RETURN(const int batch, ResolveBatchDims(params, indices, along, batch_dims));
  Shape shape = params.shape().Sub(0, along);
  for (int i = batch; i < indices.rank(); ++i) shape.Append(indices.dim(i));
  for (int i = along + 1; i < params.rank(); ++i) shape.Append(params.dim(i));
  ASSIGN_OR_RETURN(Tensor result, context.Allocate(params.dtype(), std::move(shape)));
  if (result.num_elements() == 0) return result;
  const int64_t limit = params.dim(along);
  RETURN_IF_ERROR(CheckIndices(indices, limit));

  // `params` is a run of tables of `limit` rows. The tables of one batch share their indices.
  const int64_t width = params.shape().Product(along + 1, params.rank());
  const RowCopier copy(params.dtype(), width);
  const int64_t picks = indices.shape().Product(batch, indices.rank());
  const int64_t tables_per_batch = params.shape().Product(batch, along);
  const auto copy_range = [&](int64_t row, int64_t end) {
    if (reader != nullptr) {
      return CopyThrough(*reader, width, row, end, result, [&](int64_t i) {
        if (along == 0) return Integers(indices)[i];
        const int64_t table = i / picks;
        return table * limit + Integers(indices)[table / tables_per_batch * picks + i % picks];
      });
    }
    while (row < end) {
      const int64_t table = row / picks;
      const int64_t count = std::min(picks - row % picks, end - row);
      CopyRows(params.dtype(), copy, params.data() + table * limit * copy.bytes(), indices,
               table / tables_per_batch * picks + row % picks, count,
               result.mutable_data() + row * copy.bytes());
      row += count;
    }
  };
  context.pool().ParallelFor(params.shape().Product(0, along) * picks,
                             kCacheMissNanos + copy.nanos(), copy_range);
  return result;
}

template <size_t kBytes>
void CopyScalars(const char* table, const int64_t* slices, int64_t begin, int64_t end, char* out) {
  for (int64_t i = begin; i < end; ++i) {
    if (slices[i] >= 0) std::memcpy(out + i * kBytes, table + slices[i] * kBytes, kBytes);
  }
}

// All comes by value, so that no store can seem to change it.
void CopySlices(RowCopier copy, const char* table, const int64_t* slices, int64_t begin,
                int64_t end, char* out) {
  if (copy.bytes() == 4) return CopyScalars<4>(table, slices, begin, end, out);
  if (copy.bytes() == 8) return CopyScalars<8>(table, slices, begin, end, out);
  for (int64_t i = begin; i < end; ++i) {
    if (slices[i] >= 0) copy(table, slices[i], out, i);
  }
}

absl::StatusOr<Tensor> GatherNdFrom(Context& context, const Tensor& params, const RowReader* reader,
                                    const Tensor& indices, BadIndices bad_indices) {
  if (params.rank() == 0) return InvalidArgument("params must be at least a vector");
  const char* const what =
      params.num_elements() > 0
          ? "param shape"
          : "anything. Requested more than 0 entries, but params is empty. Shape:";
  ASSIGN_OR_RETURN(const Tensor slices,
                   Flatten(indices, params.shape(), what, bad_indices, &context.pool()));
  const Shape slice_shape =
      params.shape().Sub(static_cast<int>(indices.shape().dims().back()), params.rank());
  Shape shape = slices.shape();
  shape.Append(slice_shape);
  ASSIGN_OR_RETURN(Tensor result, bad_indices == BadIndices::kIgnore
                                      ? Tensor::Zeros(params.dtype(), std::move(shape))
                                      : context.Allocate(params.dtype(), std::move(shape)));
  if (result.num_elements() == 0) return result;
  const RowCopier copy(params.dtype(), slice_shape.num_elements());
  const auto copy_range = [&](int64_t begin, int64_t end) {
    if (reader != nullptr) {
      return CopyThrough(*reader, slice_shape.num_elements(), begin, end, result,
                         [&](int64_t i) { return slices.data<int64_t>()[i]; });
    }
    CopySlices(copy, params.data(), slices.data<int64_t>(), begin, end, result.mutable_data());
  };
  context.pool().ParallelFor(slices.num_elements(), kCacheMissNanos + copy.nanos(), copy_range);
  return result;
}

}  // namespace

BadIndices BadIndicesPolicy(const Attrs& attrs) {
  const std::string policy = attrs.String("bad_indices_policy");
  if (policy == "IGNORE") return BadIndices::kIgnore;
  if (!policy.empty() && policy != "DEFAULT" && policy != "ERROR") {
    attrs.Reject(InvalidArgument("Unknown bad_indices_policy: ", policy));
  }
  return BadIndices::kFail;
}

absl::StatusOr<Tensor> Gather(Context& context, const Tensor& params, const Tensor& indices,
                              int64_t axis, int64_t batch_dims) {
  return GatherFrom(context, params, nullptr, indices, axis, batch_dims);
}

absl::StatusOr<Tensor> Gather(Context& context, Variable& params, const Tensor& indices,
                              int64_t axis, int64_t batch_dims) {
  RowReader reader(context);
  RETURN_IF_ERROR(reader.Lock(params, indices.num_elements(),
                              axis == 0 ? RowSlices::kWholeRows : RowSlices::kPartsOfRows));
  return GatherFrom(context, reader.value(), reader.is_direct() ? nullptr : &reader, indices, axis,
                    batch_dims);
}

absl::StatusOr<Tensor> FlattenNdIndices(const Tensor& indices, const Shape& shape,
                                        BadIndices bad_indices) {
  return Flatten(indices, shape, "shape", bad_indices, /*pool=*/nullptr);
}

absl::StatusOr<Tensor> GatherNd(Context& context, const Tensor& params, const Tensor& indices,
                                BadIndices bad_indices) {
  return GatherNdFrom(context, params, nullptr, indices, bad_indices);
}

absl::StatusOr<Tensor> GatherNd(Context& context, Variable& params, const Tensor& indices,
                                BadIndices bad_indices) {
  const int64_t depth = indices.rank() > 0 ? indices.shape().dims().back() : 0;
  if (depth == 0) {  // Each slice is the whole variable.
    ASSIGN_OR_RETURN(const Tensor value, params.Read(context.waiter()));
    return GatherNd(context, value, indices, bad_indices);
  }
  RowReader reader(context);
  RETURN_IF_ERROR(reader.Lock(params, indices.num_elements() / depth,
                              depth == 1 ? RowSlices::kWholeRows : RowSlices::kPartsOfRows));
  return GatherNdFrom(context, reader.value(), reader.is_direct() ? nullptr : &reader, indices,
                      bad_indices);
}

}  // namespace tensord
