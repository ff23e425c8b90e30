#include "tensord/lib/kernels/nn/tiled_matmul.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "tensord/lib/kernels/array/layout.h"
#include "tensord/lib/kernels/math/broadcast.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/math/formulas.h"
#include "tensord/lib/kernels/math/row_caster.h"
#include "tensord/lib/kernels/nn/working_form.h"

namespace tensord {
namespace {

constexpr int64_t kMaxTileElements = 1 << 21;

// The product is [rows, depth] by [depth, columns].
struct ProductSizes {
  ProductSizes(const Tensor& a, const Tensor& b, MatMulOptions options)
      : rows(a.dim(options.transpose_a ? 1 : 0)),
        depth(a.dim(options.transpose_a ? 0 : 1)),
        columns(b.dim(options.transpose_b ? 0 : 1)) {}

  bool fits_a_tile() const {
    const auto area = [](int64_t x, int64_t y) {
      return static_cast<double>(x) * static_cast<double>(y);
    };
    return std::max({area(rows, depth), area(depth, columns), area(rows, columns)}) <=
           double{kMaxTileElements};
  }

  int64_t rows;
  int64_t depth;
  int64_t columns;
};

// Up to `size` positions from `begin` on.
struct TileSide {
  int64_t begin;
  int64_t size;
};

Layout TileOf(const Tensor& matrix, TileSide rows, TileSide columns, bool is_transposed) {
  if (is_transposed) std::swap(rows, columns);
  return Layout(matrix.shape())
      .Slice(0, rows.begin, std::min(rows.size, matrix.dim(0) - rows.begin))
      .Slice(1, columns.begin, std::min(columns.size, matrix.dim(1) - columns.begin));
}

absl::Status MultiplyLargeMatrices(Context& context, const Tensor& a, const Tensor& b,
                                   MatMulOptions options, Tensor& product) {
  ThreadPool& pool = context.pool();
  const DataType dtype = product.dtype();
  const ProductSizes whole(a, b, options);
  ProductSizes tile = whole;
  while (!tile.fits_a_tile()) {
    int64_t& longest = tile.rows >= std::max(tile.depth, tile.columns) ? tile.rows
                       : tile.columns >= tile.depth                    ? tile.columns
                                                                       : tile.depth;
    longest = (longest + 1) / 2;
  }
  const DataType working = WorkingType(dtype);
  const Mapping add = FindMapping("AddV2", working);
  const auto widen = [&](const Tensor& matrix, const Layout& part) -> absl::StatusOr<Tensor> {
    ASSIGN_OR_RETURN(const Tensor narrow, Extract(context, matrix, part));
    return CastTensor(narrow, working, pool);
  };
  for (TileSide rows = {0, tile.rows}; rows.begin < whole.rows; rows.begin += rows.size) {
    for (TileSide columns = {0, tile.columns}; columns.begin < whole.columns;
         columns.begin += columns.size) {
      Tensor sum;
      for (TileSide depth = {0, tile.depth}; depth.begin < whole.depth; depth.begin += depth.size) {
        ASSIGN_OR_RETURN(const Tensor x, widen(a, TileOf(a, rows, depth, options.transpose_a)));
        ASSIGN_OR_RETURN(const Tensor y, widen(b, TileOf(b, depth, columns, options.transpose_b)));
        ASSIGN_OR_RETURN(Tensor term, MultiplyMatrices(context, x, y, options));
        if (sum.has_value()) MapElements(add, {&sum, &term}, term, pool);
        sum = std::move(term);
      }
      ASSIGN_OR_RETURN(sum, CastTensor(sum, dtype, pool));
      CopyStrided(pool, sum, Layout(sum.shape()), product, TileOf(product, rows, columns, false));
    }
  }
  return absl::OkStatus();
}

// Adds or drops leading axes of length one.
Tensor WithRank(const Tensor& tensor, int rank) {
  Shape shape = tensor.shape().Sub(std::max(tensor.rank() - rank, 0), tensor.rank());
  while (shape.rank() < rank) shape.Insert(0, 1);
  return tensor.Reshaped(std::move(shape));
}

// Halves a batch until it fits in a tile, or is one matrix. The three tensors have one rank and are
// not empty. `product` is a view of the result.
absl::Status MultiplyBatch(Context& context, const Tensor& a, const Tensor& b,
                           MatMulOptions options, Tensor product) {
  if (std::max({a.num_elements(), b.num_elements(), product.num_elements()}) <= kMaxTileElements) {
    const DataType working = WorkingType(product.dtype());
    ASSIGN_OR_RETURN(const Tensor x, CastTensor(a, working, context.pool()));
    ASSIGN_OR_RETURN(const Tensor y, CastTensor(b, working, context.pool()));
    ASSIGN_OR_RETURN(const Tensor sums, MultiplyMatrices(context, x, y, options));
    const RowCaster narrow(working, product.dtype());
    narrow(sums.data(), sums.num_elements(), product.mutable_data());
    return absl::OkStatus();
  }
  const int rank = product.rank();
  if (rank == 2) return MultiplyLargeMatrices(context, a, b, options, product);
  const int64_t size = product.dim(0);
  if (size == 1) {
    return MultiplyBatch(context, WithRank(a, rank - 1), WithRank(b, rank - 1), options,
                         WithRank(product, rank - 1));
  }
  const auto multiply = [&](int64_t begin, int64_t end) {
    const auto part = [&](const Tensor& x) { return x.dim(0) == 1 ? x : x.Rows(begin, end); };
    return MultiplyBatch(context, part(a), part(b), options, part(product));
  };
  RETURN_IF_ERROR(multiply(0, size / 2));
  return multiply(size / 2, size);
}

// The matrices of a batch, one below the other.
Tensor Stacked(const Tensor& batch) {
  const int last = batch.rank() - 1;
  return batch.Reshaped({batch.shape().Product(0, last), batch.dim(last)});
}

}  // namespace

absl::StatusOr<Tensor> MultiplyInTiles(Context& context, const Tensor& a, const Tensor& b,
                                       MatMulOptions options, DataType dtype) {
  if (a.dtype() == dtype && b.dtype() == dtype && WorkingType(dtype) == dtype) {
    return MultiplyMatrices(context, a, b, options);
  }
  ASSIGN_OR_RETURN(const Shape shape, ProductShape(a, b, options));
  if (a.num_elements() == 0 || b.num_elements() == 0) return Tensor::Zeros(dtype, shape);
  ASSIGN_OR_RETURN(Tensor product, context.Allocate(dtype, shape));
  if (!options.transpose_a && b.shape().Product(0, b.rank() - 2) == 1) {
    // As one tall matrix, so that b is not widened again for each matrix of a.
    RETURN_IF_ERROR(MultiplyBatch(context, Stacked(a), Stacked(b), options, Stacked(product)));
  } else {
    RETURN_IF_ERROR(MultiplyBatch(context, WithRank(a, shape.rank()), WithRank(b, shape.rank()),
                                  options, product));
  }
  return product;
}

}  // namespace tensord
