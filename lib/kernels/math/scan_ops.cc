#include "tensord/lib/kernels/math/scan_ops.h"

#include <algorithm>
#include <cstdint>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/math/wrapping.h"

namespace tensord {
namespace {

constexpr int64_t kStripColumns = 256;
constexpr double kNanosPerElement = 0.7;

// Neighbouring columns of a matrix, to be scanned from the row at `in` on. `out` may be `in`.
struct Strip {
  const void* in;
  void* out;
  int64_t rows;
  int64_t columns;
  int64_t row_step;  // Negative for a reverse scan.
  bool is_exclusive;
};

template <typename T, const auto& kCombine, int kIdentity>
void ScanStrip(const Strip& strip) {
  const T* const in = static_cast<const T*>(strip.in);
  T* const out = static_cast<T*>(strip.out);
  const bool is_exclusive = strip.is_exclusive;
  const auto step = [&](T& total, int64_t at) {
    const T before = total;
    total = kCombine(before, in[at]);
    out[at] = is_exclusive ? before : total;
  };
  if (strip.columns == 1) {  // The total stays in a register.
    T total = kIdentity;
    for (int64_t row = 0; row < strip.rows; ++row) step(total, row * strip.row_step);
    return;
  }
  T totals[kStripColumns];
  std::fill_n(totals, strip.columns, T(kIdentity));
  for (int64_t row = 0; row < strip.rows; ++row) {
    for (int64_t column = 0; column < strip.columns; ++column) {
      step(totals[column], row * strip.row_step + column);
    }
  }
}

struct Scan {
  explicit Scan(const Attrs& attrs)
      : is_exclusive(attrs.Bool("exclusive")), is_reverse(attrs.Bool("reverse")) {
    const bool is_sum = attrs.op() == "Cumsum";
    attrs.Reject(VisitType(kWideNumberTypes, ComputeType(ElementType(attrs)), [&](auto tag) {
      using T = TypeOf<decltype(tag)>;
      scan_strip = is_sum ? ScanStrip<T, kAdd, 0> : ScanStrip<T, kMultiply, 1>;
    }));
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& x,
                                    const Tensor& axis_input) const {
    RETURN_IF_ERROR(CheckScalar(axis_input, "axis"));
    ASSIGN_OR_RETURN(const int axis, ReadAxis(axis_input, x.rank()));
    if (x.num_elements() == 0) return x;
    ASSIGN_OR_RETURN(Tensor result, context.ReuseOrAllocate({0}, x.dtype(), x.shape()));
    const int64_t rows = x.dim(axis);
    const int64_t inner = x.shape().Product(axis + 1, x.rank());
    const int64_t strips = (inner - 1) / kStripColumns + 1;
    const int64_t element_size = DataTypeSize(x.dtype());
    const double nanos =
        kNanosPerElement * static_cast<double>(rows * std::min(inner, kStripColumns));
    context.pool().ParallelFor(
        x.shape().Product(0, axis) * strips, nanos, [&](int64_t begin, int64_t end) {
          for (int64_t task = begin; task < end; ++task) {
            const int64_t column = task % strips * kStripColumns;
            const int64_t row = task / strips * rows + (is_reverse ? rows - 1 : 0);
            const int64_t offset = (row * inner + column) * element_size;
            scan_strip({x.data() + offset, result.mutable_data() + offset, rows,
                        std::min(kStripColumns, inner - column), is_reverse ? -inner : inner,
                        is_exclusive});
          }
        });
    return result;
  }

  bool is_exclusive;
  bool is_reverse;
  void (*scan_strip)(const Strip&) = nullptr;
};

}  // namespace

void RegisterScanOps(OpRegistry& ops) {
  ops.Add<Widened<Scan>>("Cumsum", kNumberTypes).Add<Widened<Scan>>("Cumprod", kNumberTypes);
}

}  // namespace tensord
