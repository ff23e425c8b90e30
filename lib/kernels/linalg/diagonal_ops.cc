#include "tensord/lib/kernels/linalg/diagonal_ops.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "tensord/lib/framework/copy_elements.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/layout.h"

namespace tensord {
namespace {

absl::Status CheckRank(const Tensor& tensor, int least, const char* what) {
  if (tensor.rank() >= least) return absl::OkStatus();
  return InvalidArgument(what, " must be at least ", least,
                         "-dim, received shape: ", tensor.shape());
}

// The diagonals `lower` to `upper` of a batch of matrices. The main one is 0, and those above it
// are positive. Packed, they are rows of one length with the uppermost first.
struct Band {
  // From an op's input `k`. The first version of each op has none, and takes the main diagonal.
  static absl::StatusOr<Band> Read(const Context& context, int k_input) {
    if (context.num_inputs() <= k_input) return Band();
    const Tensor& k = context.input(k_input);
    if (k.rank() > 1 || k.num_elements() < 1 || k.num_elements() > 2) {
      return InvalidArgument("diag_index must be a scalar or a vector of one or two elements, got ",
                             k.shape());
    }
    Band band = {k.span<int32_t>().front(), k.span<int32_t>().back()};
    if (band.lower > band.upper) {
      return InvalidArgument("lower_diag_index must not be larger than upper_diag_index: ",
                             band.lower, " > ", band.upper);
    }
    return band;
  }

  // The same, for a band that must lie within these matrices.
  static absl::StatusOr<Band> ReadWithin(const Context& context, int k_input, const Tensor& input) {
    RETURN_IF_ERROR(CheckRank(input, 2, "input"));
    ASSIGN_OR_RETURN(Band band, Read(context, k_input));
    band.batch = input.shape().Sub(0, input.rank() - 2);
    band.rows = input.dim(input.rank() - 2);
    band.columns = input.dim(input.rank() - 1);
    for (const int64_t k : {band.lower, band.upper}) {
      if (k != 0 && (k <= -band.rows || k >= band.columns)) {
        return InvalidArgument("diag_index is out of bound: ", k, " in a matrix of ", band.rows,
                               " by ", band.columns);
      }
    }
    return band;
  }

  int64_t count() const { return upper - lower + 1; }
  int64_t LengthOf(int64_t k) const {
    return std::min(rows + std::min<int64_t>(k, 0), columns - std::max<int64_t>(k, 0));
  }
  int64_t longest() const { return LengthOf(std::clamp<int64_t>(0, lower, upper)); }

  Shape PackedShape() const {
    Shape shape = batch;
    if (count() > 1) shape.Append(count());
    shape.Append(longest());
    return shape;
  }

  int64_t lower = 0;
  int64_t upper = 0;
  Shape batch;
  int64_t rows = 0;
  int64_t columns = 0;
};

// Moves a band between matrices and its packed form. The attr `align` says at which end of its row
// a short diagonal goes: first for those above the main one, then for those below.
class Packer {
 public:
  explicit Packer(const Attrs& attrs) {
    const std::string align = attrs.Has("align") ? attrs.String("align") : "LEFT_LEFT";
    upper_at_left_ = absl::StartsWith(align, "LEFT");
    lower_at_left_ = absl::EndsWith(align, "LEFT");
  }

  void Pack(ThreadPool& pool, const Band& band, const Tensor& matrices, Tensor& packed) const {
    ForEachDiagonal(band, [&](const Layout& in_matrices, const Layout& in_packed) {
      CopyStrided(pool, matrices, in_matrices, packed, in_packed);
    });
  }

  void Unpack(ThreadPool& pool, const Band& band, const Tensor& packed, Tensor& matrices) const {
    ForEachDiagonal(band, [&](const Layout& in_matrices, const Layout& in_packed) {
      CopyStrided(pool, packed, in_packed, matrices, in_matrices);
    });
  }

 private:
  template <typename Copy>
  void ForEachDiagonal(const Band& band, Copy copy) const {
    const int64_t matrices = band.batch.num_elements();
    const int64_t longest = band.longest();
    if (matrices == 0 || longest <= 0) return;
    for (int64_t k = band.lower; k <= band.upper; ++k) {
      const int64_t length = band.LengthOf(k);
      if (length <= 0) continue;
      const int64_t margin = (k > 0 ? upper_at_left_ : lower_at_left_) ? 0 : longest - length;
      copy(Layout(Shape{matrices, band.rows * band.columns})
               .Slice(1, k >= 0 ? k : -k * band.columns, length, band.columns + 1),
           Layout(Shape{matrices, band.count() * longest})
               .Slice(1, (band.upper - k) * longest + margin, length));
    }
  }

  bool upper_at_left_;
  bool lower_at_left_;
};

// Full of the input `padding_value`, or of zeros in an op that has none.
absl::StatusOr<Tensor> Background(Context& context, int padding_input, const Shape& shape) {
  if (context.num_inputs() <= padding_input) return Tensor::Zeros(context.input(0).dtype(), shape);
  const Tensor& padding = context.input(padding_input);
  if (padding.num_elements() != 1) {
    return InvalidArgument("padding_value must be a scalar, got shape ", padding.shape());
  }
  return Filled(context, shape, padding);
}

struct MatrixDiagPart : Packer {
  using Packer::Packer;

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(const Band band, Band::ReadWithin(context, 1, input));
    ASSIGN_OR_RETURN(Tensor packed, Background(context, 2, band.PackedShape()));
    Pack(context.pool(), band, input, packed);
    return packed;
  }
};

struct MatrixSetDiag : Packer {
  using Packer::Packer;

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& diagonal) const {
    ASSIGN_OR_RETURN(const Band band, Band::ReadWithin(context, 2, input));
    RETURN_IF_ERROR(CheckRank(diagonal, 1, "diagonal"));
    if (diagonal.shape() != band.PackedShape()) {
      return InvalidArgument(
          "The length or the first dimensions of diagonal don't match an input of shape ",
          input.shape(), ": want ", band.PackedShape(), ", got ", diagonal.shape());
    }
    ASSIGN_OR_RETURN(Tensor output, input.IsSoleOwner() ? context.TakeInput(0) : input.Clone());
    Unpack(context.pool(), band, diagonal, output);
    return output;
  }
};

// The smallest matrix that holds diagonals of this length, or square if neither size is given.
absl::Status FitMatrix(const Context& context, int64_t longest, Band& band) {
  constexpr int64_t kUnknown = -1;
  int64_t rows = kUnknown;
  int64_t columns = kUnknown;
  if (context.num_inputs() > 1) {
    ASSIGN_OR_RETURN(rows, ReadScalar(context.input(2), "num_rows"));
    ASSIGN_OR_RETURN(columns, ReadScalar(context.input(3), "num_cols"));
  }
  int64_t least_rows = 0;
  int64_t least_columns = 0;
  if (__builtin_sub_overflow(longest, std::min<int64_t>(band.upper, 0), &least_rows) ||
      __builtin_add_overflow(longest, std::max<int64_t>(band.lower, 0), &least_columns)) {
    return InvalidArgument("Diagonals of length ", longest, " are too long");
  }
  if (rows == kUnknown && columns == kUnknown) rows = columns = std::max(least_rows, least_columns);
  band.rows = rows == kUnknown ? least_rows : rows;
  band.columns = columns == kUnknown ? least_columns : columns;
  if (band.rows < least_rows) return InvalidArgument("The number of rows is too small.");
  if (band.columns < least_columns) return InvalidArgument("The number of columns is too small.");
  if (band.longest() != longest) {
    return InvalidArgument("Diagonals of length ", longest, " are not consistent with a matrix of ",
                           band.rows, " by ", band.columns);
  }
  return absl::OkStatus();
}

struct MatrixDiag : Packer {
  using Packer::Packer;

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& diagonal) const {
    RETURN_IF_ERROR(CheckRank(diagonal, 1, "diagonal"));
    ASSIGN_OR_RETURN(Band band, Band::Read(context, 1));
    const int last = diagonal.rank() - 1;
    if (band.count() > 1 && (last == 0 || diagonal.dim(last - 1) != band.count())) {
      return InvalidArgument("The number of diagonals in shape ", diagonal.shape(), " is not ",
                             band.count());
    }
    band.batch = diagonal.shape().Sub(0, band.count() > 1 ? last - 1 : last);
    RETURN_IF_ERROR(FitMatrix(context, diagonal.dim(last), band));
    Shape shape = band.batch;
    shape.Append({band.rows, band.columns});
    ASSIGN_OR_RETURN(Tensor matrices, Background(context, 4, shape));
    Unpack(context.pool(), band, diagonal, matrices);
    return matrices;
  }
};

// Diag and DiagPart take a tensor of shape S + S for a square matrix.
Layout MainDiagonal(int64_t size) { return Layout(Shape{size * size}).Slice(0, 0, size, size + 1); }

struct Diag {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& diagonal) const {
    if (diagonal.rank() == 0) return InvalidArgument("Input must be at least rank 1, got 0");
    Shape shape = diagonal.shape();
    shape.Append(diagonal.shape());
    ASSIGN_OR_RETURN(Tensor output, Tensor::Zeros(diagonal.dtype(), std::move(shape)));
    const int64_t size = diagonal.num_elements();
    CopyStrided(context.pool(), diagonal, Layout(Shape{size}), output, MainDiagonal(size));
    return output;
  }
};

struct DiagPart {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    const Shape half = input.shape().Sub(0, input.rank() / 2);
    if (half != input.shape().Sub(half.rank(), input.rank())) {
      return InvalidArgument("Invalid shape ", input.shape(), ": its halves must be equal");
    }
    return Extract(context, input, MainDiagonal(half.num_elements()), half);
  }
};

// How many diagonals to keep on one side of the main one. A negative number means all.
absl::StatusOr<int64_t> ReadWidth(const Tensor& width, int64_t all, const char* what) {
  ASSIGN_OR_RETURN(const int64_t value, ReadScalar(width, what));
  if (value > all) {
    return InvalidArgument(what, " must be negative or at most ", all, ", got: ", value);
  }
  return value < 0 ? all : value;
}

struct MatrixBandPart {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input, const Tensor& num_lower,
                                    const Tensor& num_upper) const {
    RETURN_IF_ERROR(CheckRank(input, 2, "input"));
    const int64_t rows = input.dim(input.rank() - 2);
    const int64_t columns = input.dim(input.rank() - 1);
    ASSIGN_OR_RETURN(const int64_t below, ReadWidth(num_lower, rows, "num_lower"));
    ASSIGN_OR_RETURN(const int64_t above, ReadWidth(num_upper, columns, "num_upper"));
    if (input.num_elements() == 0 || (below == rows && above == columns)) return input;
    ASSIGN_OR_RETURN(Tensor band, Tensor::Zeros(input.dtype(), input.shape()));
    const int64_t element_size = DataTypeSize(input.dtype());
    const double nanos = 5 + 0.2 * static_cast<double>(std::min(columns, below + above));
    context.pool().ParallelFor(input.num_elements() / columns, nanos, [&](int64_t i, int64_t end) {
      for (; i < end; ++i) {
        const int64_t first = std::max<int64_t>(0, i % rows - below);
        const int64_t count = std::min(columns, i % rows + above + 1) - first;
        if (count <= 0) continue;
        const int64_t offset = (i * columns + first) * element_size;
        CopyElementsInLoop(input.dtype(), input.data() + offset, band.mutable_data() + offset,
                           count);
      }
    });
    return band;
  }
};

}  // namespace

void RegisterDiagonalOps(OpRegistry& ops) {
  constexpr auto kTypes = kPlainTypes | Types<std::string>();
  ops.Add<Diag>("Diag").Add<DiagPart>("DiagPart").Add<MatrixBandPart>("MatrixBandPart", kTypes);
  for (const char* op : {"MatrixDiag", "MatrixDiagV2", "MatrixDiagV3"}) {
    ops.Add<MatrixDiag>(op, kTypes);
  }
  for (const char* op : {"MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3"}) {
    ops.Add<MatrixDiagPart>(op, kTypes);
  }
  for (const char* op : {"MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3"}) {
    ops.Add<MatrixSetDiag>(op, kTypes);
  }
}

}  // namespace tensord
