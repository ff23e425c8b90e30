#include "tensord/lib/kernels/embedding/safe_lookup_ops.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "absl/log/check.h"
#include "tensord/lib/kernels/array/gather.h"
#include "tensord/lib/kernels/array/writable_input.h"

namespace tensord {
namespace {

bool Contains(const Tensor& mask, bool value) {
  return std::memchr(mask.data(), value ? 1 : 0, mask.num_elements()) != nullptr;
}

// Gather(rows, Reshape(Where(mask), [-1])).
struct KeepRows {
  static constexpr std::string_view kSignature =
      "_KeepRows(rows: T; mask: bool) -> (output: T) {T: type}";

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& rows,
                                    const Tensor& mask) const {
    const int rank = mask.rank();
    if (rank == 1 && rows.rank() > 0 && rows.dim(0) == mask.dim(0) && !Contains(mask, false)) {
      return rows;
    }
    const absl::Span<const bool> flags = mask.span<bool>();
    const int64_t count = std::count(flags.begin(), flags.end(), true);
    ASSIGN_OR_RETURN(Tensor list, context.Allocate(DataType::kInt64, {count * rank}));
    auto* next = list.mutable_data<int64_t>();
    for (int64_t i = 0; i < flags.size() && rank > 0; ++i) {
      if (!flags[i]) continue;
      next[0] = i;
      for (int axis = rank - 1; axis > 0; --axis) {
        next[axis] = next[0] % mask.dim(axis);
        next[0] /= mask.dim(axis);
      }
      next += rank;
    }
    return Gather(context, rows, list, /*axis=*/0, /*batch_dims=*/0);
  }
};

// Sets to zero the rows of a matrix that the mask names.
struct ClearRows {
  static constexpr std::string_view kSignature =
      "_ClearRows(rows: T; mask: bool) -> (output: T) {T: type in [DT_FLOAT]}";

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& rows,
                                    const Tensor& mask) const {
    if (rows.rank() != 2 || mask.num_elements() != rows.dim(0)) {
      return InvalidArgument("Want a matrix with ", mask.num_elements(), " rows, got the shape ",
                             rows.shape());
    }
    if (!Contains(mask, true)) return rows;
    ASSIGN_OR_RETURN(Tensor result, WritableInput(context, 0));
    const int64_t width = result.dim(1);
    for (int64_t row = 0; row < result.dim(0); ++row) {
      if (mask.data<bool>()[row]) std::fill_n(result.mutable_data<float>() + row * width, width, 0);
    }
    return result;
  }
};

// A Reshape that gives the rows the first dimension of `shape`, which they must so have already.
struct CheckRowCount {
  static constexpr std::string_view kSignature =
      "_CheckRowCount(rows: T; shape: int64) -> (output: T) {T: type}";

  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& rows,
                                    const Tensor& shape) const {
    if (rows.rank() == 0 || shape.rank() != 1 || shape.dim(0) == 0) {
      return InvalidArgument("Want rows and a shape, got ", rows.shape(), " and ", shape.shape());
    }
    const int64_t count = shape.scalar<int64_t>();
    if (count == rows.dim(0) || count == -1) return rows;
    Shape wanted = rows.shape();
    wanted[0] = count;
    if (wanted.num_elements() == rows.num_elements()) return rows.Reshaped(wanted);  // Of width 0.
    return InvalidArgument("Input to reshape is a tensor with ", rows.num_elements(),
                           " values, but the requested shape has ", wanted.num_elements());
  }
};

}  // namespace

void RegisterSafeLookupOps(OpRegistry& ops) {
  CHECK_OK(ops.Declare(KeepRows::kSignature));
  CHECK_OK(ops.Declare(ClearRows::kSignature));
  CHECK_OK(ops.Declare(CheckRowCount::kSignature));
  ops.Add<KeepRows>("_KeepRows").Add<ClearRows>("_ClearRows").Add<CheckRowCount>("_CheckRowCount");
}

}  // namespace tensord
