#include "tensord/lib/kernels/linalg/decomposition_ops.h"

#include <cstdint>
#include <vector>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/linalg/decompositions.h"
#include "tensord/lib/kernels/linalg/matrix_batch.h"
#include "tensord/lib/kernels/math/compute_type.h"

namespace tensord {
namespace {

using Views = MatrixBatch::Views;
using Demands = MatrixBatch::Demands;
using Form = MatrixBatch::Form;

constexpr Demands kSquare = {};
constexpr Demands kAnyMatrix = {Form::kAny};
constexpr Demands kSchurForm = {Form::kSquare, /*num_inputs=*/1, /*broadcasts=*/false,
                                /*working_copies=*/12, /*widens_to_complex=*/true};

absl::Status Require(bool succeeded, const char* otherwise) {
  return succeeded ? absl::OkStatus() : InvalidArgument(otherwise);
}

struct Cholesky {
  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(MatrixBatch batch, MatrixBatch::Read(context, kSquare));
    return batch.Map({batch.SolutionShape()}, [](Views m) {
      FactorCholesky(m[0], m[1]);
      return absl::OkStatus();
    });
  }
};

struct Lu {
  explicit Lu(const Attrs& attrs) : index_type(attrs.Type("output_idx_type")) {}

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(MatrixBatch batch, MatrixBatch::Read(context, kSquare));
    return batch.Map(
        {batch.SolutionShape(), Shape{batch.rows()}},
        [](Views m) { return Require(FactorLu(m[0], m[1], m[2]), "Input is not invertible."); },
        {context.input(0).dtype(), index_type});
  }

  DataType index_type;
};

struct Qr {
  explicit Qr(const Attrs& attrs) : is_full(attrs.Bool("full_matrices")) {}

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(MatrixBatch batch, MatrixBatch::Read(context, kAnyMatrix));
    const int64_t inner = is_full ? batch.rows() : batch.shorter_side();
    return batch.Map({Shape{batch.rows(), inner}, Shape{inner, batch.columns()}}, [](Views m) {
      FactorQr(m[0], m[1], m[2]);
      return absl::OkStatus();
    });
  }

  bool is_full;
};

struct Svd {
  explicit Svd(const Attrs& attrs)
      : has_vectors(attrs.Bool("compute_uv")), is_full(attrs.Bool("full_matrices")) {}

  absl::Status operator()(Context& context) const {
    Demands demands = kAnyMatrix;
    demands.working_copies = has_vectors ? 10 : 5;
    ASSIGN_OR_RETURN(MatrixBatch batch, MatrixBatch::Read(context, demands));
    const int64_t rank = batch.shorter_side();
    std::vector<Shape> results = {Shape{rank}};
    for (const int64_t size : {batch.rows(), batch.columns()}) {
      if (has_vectors) results.push_back({size, is_full ? size : rank});
    }
    return batch.Map(results, [](Views m) {
      FactorSvd(m[0], m[1], m[2], m[3]);
      return absl::OkStatus();
    });
  }

  bool has_vectors;
  bool is_full;
};

struct SelfAdjointEig {
  explicit SelfAdjointEig(const Attrs& attrs) : has_vectors(attrs.Bool("compute_v")) {}

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(MatrixBatch batch, MatrixBatch::Read(context, kSquare));
    std::vector<Shape> results = {Shape{batch.rows()}};
    if (has_vectors) results.push_back(batch.SolutionShape());
    return batch.Map(results, [](Views m) {
      return Require(FactorSelfAdjoint(m[0], m[1], m[2]),
                     "Self-adjoint eigen decomposition was not successful. Is the input finite?");
    });
  }

  bool has_vectors;
};

struct Eig {
  explicit Eig(const Attrs& attrs)
      : has_vectors(attrs.Bool("compute_v")), result_type(attrs.Type("Tout")) {}

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(MatrixBatch batch, MatrixBatch::Read(context, kSchurForm));
    std::vector<Shape> results = {Shape{batch.rows()}};
    if (has_vectors) results.push_back(batch.SolutionShape());
    const bool is_real = TypeSet(kFloatTypes).contains(context.input(0).dtype());
    const auto compute = [&](Views m) {
      return Require(FactorEigenvalues(m[0], is_real, m[1], m[2]),
                     "Eigen decomposition was not successful. Is the input finite?");
    };
    return batch.Map(results, compute, {result_type, result_type});
  }

  bool has_vectors;
  DataType result_type;
};

struct MatrixSquareRoot {
  absl::Status operator()(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(MatrixBatch batch, MatrixBatch::Read(context, kSchurForm));
    return batch.Map({batch.SolutionShape()}, [&](Views m) {
      SquareRoot(m[0], /*must_be_real=*/TypeSet(kFloatTypes).contains(input.dtype()), m[1]);
      return absl::OkStatus();
    });
  }
};

struct MatrixLogarithm {
  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(MatrixBatch batch, MatrixBatch::Read(context, kSchurForm));
    return batch.Map({batch.SolutionShape()}, [](Views m) {
      Logarithm(m[0], m[1]);
      return absl::OkStatus();
    });
  }
};

struct MatrixDeterminant {
  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(MatrixBatch batch, MatrixBatch::Read(context, kSquare));
    return batch.Map({Shape()}, [](Views m) {
      Determinant(m[0], m[1]);
      return absl::OkStatus();
    });
  }
};

struct LogMatrixDeterminant {
  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(MatrixBatch batch, MatrixBatch::Read(context, kSquare));
    return batch.Map({Shape(), Shape()}, [](Views m) {
      LogDeterminant(m[0], m[1], m[2]);
      return absl::OkStatus();
    });
  }
};

struct MatrixInverse {
  explicit MatrixInverse(const Attrs& attrs) : adjoint(attrs.Bool("adjoint")) {}

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(MatrixBatch batch, MatrixBatch::Read(context, kSquare));
    return batch.Map({batch.SolutionShape()}, [&](Views m) {
      return Require(Invert(m[0], adjoint, m[1]), "Input is not invertible.");
    });
  }

  bool adjoint;
};

struct MatrixSolve {
  explicit MatrixSolve(const Attrs& attrs) : adjoint(attrs.Bool("adjoint")) {}

  absl::Status operator()(Context& context) const {
    constexpr Demands kDemands = {Form::kSquare, /*num_inputs=*/2};
    ASSIGN_OR_RETURN(MatrixBatch batch, MatrixBatch::Read(context, kDemands));
    return batch.Map({batch.SolutionShape()}, [&](Views m) {
      return Require(Solve(m[0], adjoint, m[1], m[2]), "Input matrix is not invertible.");
    });
  }

  bool adjoint;
};

struct MatrixTriangularSolve {
  explicit MatrixTriangularSolve(const Attrs& attrs)
      : triangle{attrs.Bool("lower"), attrs.Bool("adjoint")} {}

  absl::Status operator()(Context& context) const {
    constexpr Demands kDemands = {Form::kSquare, /*num_inputs=*/2, /*broadcasts=*/true};
    ASSIGN_OR_RETURN(MatrixBatch batch, MatrixBatch::Read(context, kDemands));
    return batch.Map({batch.SolutionShape()}, [&](Views m) {
      SolveTriangular(m[0], triangle, m[1], m[2]);
      return absl::OkStatus();
    });
  }

  Triangle triangle;
};

struct MatrixSolveLs {
  explicit MatrixSolveLs(const Attrs& attrs)
      : is_fast(attrs.Bool("fast")), epsilon(Epsilon(attrs.Type("T"))) {}

  absl::Status operator()(Context& context) const {
    RETURN_IF_ERROR(CheckScalar(context.input(2), "l2_regularizer"));
    const double regularizer = context.input(2).scalar<double>();
    if (regularizer < 0) return InvalidArgument("l2_regularizer must be >= 0, got ", regularizer);
    constexpr Demands kDemands = {Form::kAny, /*num_inputs=*/2};
    ASSIGN_OR_RETURN(MatrixBatch batch, MatrixBatch::Read(context, kDemands));
    const double tolerance = epsilon * static_cast<double>(batch.shorter_side());
    return batch.Map({batch.SolutionShape()}, [&](Views m) {
      if (is_fast) {
        return Require(SolveNormalEquations(m[0], m[1], regularizer, m[2]),
                       "Input matrix was rank deficient or ill-conditioned. Set fast=False, or a "
                       "larger l2_regularizer.");
      }
      SolveByPseudoinverse(m[0], m[1], tolerance, m[2]);
      return absl::OkStatus();
    });
  }

  bool is_fast;
  double epsilon;  // Of the op's type, in which the input was rounded.
};

}  // namespace

void RegisterDecompositionOps(OpRegistry& ops) {
  constexpr auto kTypes = kFloatTypes | kComplexTypes;
  ops.Add<Cholesky>("Cholesky", kTypes)
      .Add<Lu>("Lu", kTypes)
      .Add<Qr>("Qr", kTypes)
      .Add<Svd>("Svd", kTypes)
      .Add<SelfAdjointEig>("SelfAdjointEigV2", kTypes)
      .Add<Eig>("Eig", kTypes)
      .Add<MatrixSquareRoot>("MatrixSquareRoot", kTypes)
      .Add<MatrixLogarithm>("MatrixLogarithm", kTypes)
      .Add<MatrixDeterminant>("MatrixDeterminant", kTypes)
      .Add<LogMatrixDeterminant>("LogMatrixDeterminant", kTypes)
      .Add<MatrixInverse>("MatrixInverse", kTypes)
      .Add<MatrixSolve>("MatrixSolve", kTypes)
      .Add<MatrixTriangularSolve>("MatrixTriangularSolve", kTypes)
      .Add<MatrixSolveLs>("MatrixSolveLs", kTypes);
}

}  // namespace tensord
