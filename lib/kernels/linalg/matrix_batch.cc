#include "tensord/lib/kernels/linalg/matrix_batch.h"

#include <limits>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "tensord/lib/kernels/math/broadcast.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/nn/matmul.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

constexpr int kMostViews = 5;

}  // namespace

MatrixBatch::MatrixBatch(Context& context, Demands demands)
    : context_(context),
      demands_(demands),
      wide_(demands.widens_to_complex || TypeSet(kComplexTypes).contains(context.input(0).dtype())
                ? DataType::kComplex128
                : DataType::kDouble) {}

absl::StatusOr<MatrixBatch> MatrixBatch::Read(Context& context, Demands demands) {
  MatrixBatch batch(context, demands);
  for (const Tensor& input : context.inputs().first(demands.num_inputs)) {
    RETURN_IF_ERROR(batch.AddInput(input));
  }
  const Shape& shape = context.input(0).shape();
  if (demands.form == Form::kSquare && batch.rows() != batch.columns()) {
    return InvalidArgument("Input matrix must be square, got shape ", shape);
  }
  const int last = demands.num_inputs - 1;
  if (batch.rows(last) != (demands.form == Form::kBands ? batch.columns() : batch.rows())) {
    return InvalidArgument("Input matrix and rhs are incompatible: ", shape, " vs. ",
                           context.input(last).shape());
  }
  return batch;
}

absl::Status MatrixBatch::Map(absl::Span<const Shape> results,
                              absl::FunctionRef<absl::Status(Views)> compute,
                              absl::Span<const DataType> types) {
  bool has_work = false;
  for (const Shape& result : results) {
    Shape shape = batch_;
    shape.Append(result);
    ASSIGN_OR_RETURN(Tensor tensor, context_.Allocate(wide_, std::move(shape)));
    has_work |= tensor.num_elements() > 0;
    operands_.push_back({std::move(tensor), batch_, result.rank() == 2 ? result[0] : 1,
                         result.rank() > 0 ? result[result.rank() - 1] : 1});
  }
  if (has_work) RETURN_IF_ERROR(ComputeAll(compute));
  for (int i = 0; i < context_.num_outputs(); ++i) {
    const DataType dtype = i < types.size() ? types[i] : context_.input(0).dtype();
    ASSIGN_OR_RETURN(Tensor output, i < results.size()
                                        ? CastTensor(operands_[demands_.num_inputs + i].tensor,
                                                     dtype, context_.pool())
                                        : Tensor::Zeros(dtype, {}));
    context_.set_output(i, std::move(output));
  }
  return absl::OkStatus();
}

absl::Status MatrixBatch::AddInput(const Tensor& input) {
  const int rank = input.rank();
  if (rank < 2) {
    return InvalidArgument("Input tensor ", operands_.size(), " must have rank >= 2, got ", rank);
  }
  const Shape batch = input.shape().Sub(0, rank - 2);
  if (!operands_.empty() && !demands_.broadcasts && batch != batch_) {
    return InvalidArgument("All input tensors must have the same outer dimensions, got ", batch_,
                           " and ", batch);
  }
  ASSIGN_OR_RETURN(batch_, BroadcastShapes(batch_, batch));
  ASSIGN_OR_RETURN(Tensor wide, CastTensor(input, wide_, context_.pool()));
  operands_.push_back({std::move(wide), batch, input.dim(rank - 2), input.dim(rank - 1)});
  return absl::OkStatus();
}

absl::Status MatrixBatch::ComputeOne(int64_t index,
                                     absl::FunctionRef<absl::Status(Views)> compute) {
  RETURN_IF_ERROR(context_.step().cancellation.status());
  absl::InlinedVector<MatrixView, kMostViews> views;
  for (Operand& x : operands_) {
    const int64_t offset = BroadcastSource(x.batch, batch_, index) * x.rows * x.columns;
    views.push_back({x.tensor.mutable_data() + offset * DataTypeSize(wide_), x.rows, x.columns,
                     wide_ == DataType::kComplex128});
  }
  views.resize(kMostViews);
  return compute(views);
}

absl::Status MatrixBatch::ComputeAll(absl::FunctionRef<absl::Status(Views)> compute) {
  const auto at_once = std::min<int64_t>(batch_.num_elements(), context_.pool().num_threads());
  if (!HasRoomFor(static_cast<double>(at_once * demands_.working_copies) * DataTypeSize(wide_) *
                  static_cast<double>(rows()) * static_cast<double>(columns()))) {
    return OutOfMemory(absl::StrCat("factoring a matrix of ", rows(), " by ", columns()));
  }
  const double nanos =
      300 + static_cast<double>(rows() * columns()) * static_cast<double>(shorter_side());
  Mutex mu;
  absl::Status first_error;
  context_.pool().ParallelFor(batch_.num_elements(), nanos, [&](int64_t begin, int64_t end) {
    absl::Status status;
    for (int64_t i = begin; i < end && status.ok(); ++i) status = ComputeOne(i, compute);
    MutexLock lock(mu);
    first_error.Update(status);
  });
  return first_error;
}

double Epsilon(DataType dtype) {
  return dtype == DataType::kDouble || dtype == DataType::kComplex128
             ? std::numeric_limits<double>::epsilon()
             : std::numeric_limits<float>::epsilon();
}

}  // namespace tensord
