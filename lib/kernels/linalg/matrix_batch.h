#ifndef TENSORD_LIB_KERNELS_LINALG_MATRIX_BATCH_H_
#define TENSORD_LIB_KERNELS_LINALG_MATRIX_BATCH_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/kernels/linalg/matrix_view.h"
#include "tensord/platform/status.h"

namespace tensord {

// The checked inputs of an op on batches of matrices. Each member of the batch is worked on by one
// thread, in double or complex128.
class MatrixBatch {
 public:
  using Views = absl::Span<const MatrixView>;

  // What the first input is. Bands are stored as rows, so they have a column for each equation.
  enum class Form : uint8_t { kSquare, kAny, kBands };

  // Of several inputs, the last holds right-hand sides.
  struct Demands {
    Form form = Form::kSquare;
    int num_inputs = 1;
    bool broadcasts = false;
    // How many matrices like the first Eigen works in. It takes them from malloc, which no limit
    // holds.
    int working_copies = 2;
    bool widens_to_complex = false;  // Even if the inputs are real.
  };

  static absl::StatusOr<MatrixBatch> Read(Context& context, Demands demands);

  int64_t rows(int input = 0) const { return operands_[input].rows; }
  int64_t columns(int input = 0) const { return operands_[input].columns; }
  int64_t shorter_side() const { return std::min(rows(), columns()); }
  Shape SolutionShape() const { return {columns(), operands_.back().columns}; }

  // Sets the outputs, in which each matrix has a result of these shapes, of rank two at most.
  // `compute` gets the inputs followed by the results, unless all results are empty. Further
  // outputs of the op are scalar zeros, and empty matrices to `compute`. An output that `types`
  // does not list has the type of the inputs.
  absl::Status Map(absl::Span<const Shape> results, absl::FunctionRef<absl::Status(Views)> compute,
                   absl::Span<const DataType> types = {});

 private:
  struct Operand {
    Tensor tensor;
    Shape batch;
    int64_t rows;
    int64_t columns;
  };

  MatrixBatch(Context& context, Demands demands);

  absl::Status AddInput(const Tensor& input);
  absl::Status ComputeOne(int64_t index, absl::FunctionRef<absl::Status(Views)> compute);
  absl::Status ComputeAll(absl::FunctionRef<absl::Status(Views)> compute);

  Context& context_;
  Demands demands_;
  DataType wide_;
  Shape batch_;
  std::vector<Operand> operands_;
};

// The rounding error of the inputs of such an op, which is float's unless they are of doubles.
double Epsilon(DataType dtype);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LINALG_MATRIX_BATCH_H_
