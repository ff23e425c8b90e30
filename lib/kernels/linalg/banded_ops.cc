#include "tensord/lib/kernels/linalg/banded_ops.h"

#include "tensord/lib/kernels/linalg/banded.h"
#include "tensord/lib/kernels/linalg/matrix_batch.h"

namespace tensord {
namespace {

using Views = MatrixBatch::Views;
constexpr auto kBands = MatrixBatch::Form::kBands;

struct BandedTriangularSolve {
  explicit BandedTriangularSolve(const Attrs& attrs)
      : triangle{attrs.Bool("lower"), attrs.Bool("adjoint")} {}

  absl::Status operator()(Context& context, const Tensor& bands, const Tensor& rhs) const {
    constexpr MatrixBatch::Demands kDemands = {kBands, /*num_inputs=*/2, /*broadcasts=*/true,
                                               /*working_copies=*/0};
    ASSIGN_OR_RETURN(MatrixBatch batch, MatrixBatch::Read(context, kDemands));
    if (bands.num_elements() == 0 || rhs.num_elements() == 0) {
      return InvalidArgument("An input must not be an empty tensor, got shapes ", bands.shape(),
                             " and ", rhs.shape());
    }
    return batch.Map({batch.SolutionShape()}, [&](Views m) {
      if (SolveBandedTriangular(m[0], triangle, m[1], m[2])) return absl::OkStatus();
      return InvalidArgument("Input matrix is not invertible.");
    });
  }

  Triangle triangle;
};

struct TridiagonalMatMul {
  absl::Status operator()(Context& context) const {
    constexpr const char* kNames[] = {"superdiagonal", "main diagonal", "subdiagonal"};
    ASSIGN_OR_RETURN(MatrixBatch batch, MatrixBatch::Read(context, {kBands, /*num_inputs=*/4}));
    for (int i = 0; i < 3; ++i) {
      if (batch.rows(i) == 1 && batch.columns(i) == batch.columns()) continue;
      return InvalidArgument("Invalid ", kNames[i], " shape. Want one row of ", batch.columns(),
                             ", got ", context.input(i).shape());
    }
    return batch.Map({batch.SolutionShape()}, [](Views m) {
      MultiplyTridiagonal(m[0], m[1], m[2], m[3], m[4]);
      return absl::OkStatus();
    });
  }
};

struct TridiagonalSolve {
  explicit TridiagonalSolve(const Attrs& attrs)
      : elimination{attrs.Bool("partial_pivoting"),
                    attrs.Bool("perturb_singular") ? Epsilon(attrs.Type("T")) : 0} {
    if (elimination.perturbation != 0 && !elimination.swaps_rows) {
      attrs.Reject(InvalidArgument("perturb_singular requires partial_pivoting"));
    }
  }

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(MatrixBatch batch, MatrixBatch::Read(context, {kBands, /*num_inputs=*/2}));
    if (batch.rows() != 3) {
      return InvalidArgument("Expected diagonals to be provided as a matrix with 3 rows, got ",
                             batch.rows());
    }
    return batch.Map({batch.SolutionShape()}, [&](Views m) {
      SolveTridiagonal(m[0], elimination, m[1], m[2]);
      return absl::OkStatus();
    });
  }

  Elimination elimination;
};

}  // namespace

void RegisterBandedOps(OpRegistry& ops) {
  ops.Add<BandedTriangularSolve>("BandedTriangularSolve")
      .Add<TridiagonalMatMul>("TridiagonalMatMul")
      .Add<TridiagonalSolve>("TridiagonalSolve");
}

}  // namespace tensord
