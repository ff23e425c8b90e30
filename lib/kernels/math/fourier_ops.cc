#include "tensord/lib/kernels/math/fourier_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "absl/strings/match.h"
#include "tensord/lib/kernels/math/fourier_plan.h"
#include "tensord/lib/kernels/math/row_caster.h"
#include "tensord/platform/memory_limit.h"

namespace tensord {
namespace {

constexpr double kNanosPerTermAndLevel = 2;

bool IsReal(DataType dtype) { return dtype == DataType::kFloat || dtype == DataType::kDouble; }
DataType Widest(DataType dtype) {
  return IsReal(dtype) ? DataType::kDouble : DataType::kComplex128;
}

void CopyEvery(const char* from, int64_t from_step, char* to, int64_t to_step, int64_t count,
               int size) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_step, from + i * from_step, size);
}

// The transform along one axis. A side with a real type is the signal, and the other side then has
// half the spectrum.
struct Pass {
  // The axis of `input` may be longer than the transform needs.
  absl::StatusOr<Tensor> Run(Context& context, const Tensor& input) const {
    const int64_t in_count = IsReal(result_type) ? length / 2 + 1 : length;
    Shape shape = input.shape();
    shape[axis] = IsReal(input.dtype()) ? length / 2 + 1 : length;
    ASSIGN_OR_RETURN(Tensor result, context.Allocate(result_type, shape));
    const int64_t inner = shape.Product(axis + 1, shape.rank());
    const int64_t lines = shape.Product(0, axis) * inner;
    const auto at_once =
        static_cast<double>(std::min<int64_t>(lines, context.pool().num_threads()));
    if (!HasRoomFor(at_once * (FourierPlan::Bytes(length) + 2.0 * sizeof(Complex128) * length))) {
      return OutOfMemory(absl::StrCat("planning a Fourier transform of length ", length));
    }
    const int in_size = DataTypeSize(input.dtype());
    const int out_size = DataTypeSize(result_type);
    const RowCaster widen(input.dtype(), Widest(input.dtype()));
    const RowCaster narrow(Widest(result_type), result_type);
    const double nanos = kNanosPerTermAndLevel * length * std::log2(2 * length);
    context.pool().ParallelFor(lines, nanos, [&](int64_t begin, int64_t end) {
      FourierPlan plan(length);
      std::vector<Complex128> in(length);
      std::vector<Complex128> out(length);
      for (int64_t line = begin; line < end && !context.step().cancellation.cancelled(); ++line) {
        const auto start = [&](int64_t dim) { return line / inner * dim * inner + line % inner; };
        const char* from = input.data() + start(input.dim(axis)) * in_size;
        char* const to = result.mutable_data() + start(shape[axis]) * out_size;
        // Each buffer, while it is idle, holds the other's terms in the tensor's type.
        if (inner > 1) {
          CopyEvery(from, inner * in_size, Bytes(out), in_size, in_count, in_size);
          from = Bytes(out);
        }
        widen(from, in_count, in.data());
        Transform(plan, input.dtype(), in.data(), out.data());
        narrow(out.data(), shape[axis], inner > 1 ? Bytes(in) : to);
        if (inner > 1) CopyEvery(Bytes(in), out_size, to, inner * out_size, shape[axis], out_size);
      }
    });
    RETURN_IF_ERROR(context.step().cancellation.status());
    return result;
  }

  static char* Bytes(std::vector<Complex128>& terms) {
    return reinterpret_cast<char*>(terms.data());
  }

  void Transform(FourierPlan& plan, DataType input_type, const Complex128* in,
                 Complex128* out) const {
    if (IsReal(input_type)) return plan.Forward(reinterpret_cast<const double*>(in), out);
    if (IsReal(result_type)) return plan.Inverse(in, reinterpret_cast<double*>(out));
    return is_inverse ? plan.Inverse(in, out) : plan.Forward(in, out);
  }

  int axis;
  int64_t length;
  bool is_inverse;
  DataType result_type;
};

class Fourier {
 public:
  explicit Fourier(const Attrs& attrs)
      : num_axes_(absl::EndsWith(attrs.op(), "3D")   ? 3
                  : absl::EndsWith(attrs.op(), "2D") ? 2
                                                     : 1),
        is_inverse_(absl::StartsWith(attrs.op(), "I")),
        is_real_(attrs.Has("Treal")),
        complex_type_(attrs.Type("Tcomplex")),
        result_type_(is_real_ && is_inverse_ ? attrs.Type("Treal") : complex_type_) {
    if (is_real_ && 2 * DataTypeSize(attrs.Type("Treal")) != DataTypeSize(complex_type_)) {
      attrs.Reject(InvalidArgument("Wrong types for a real FFT: ", attrs.Type("Treal"), " and ",
                                   complex_type_, " differ in precision"));
    }
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    const int first = input.rank() - num_axes_;
    if (first < 0) {
      return InvalidArgument("Input must have rank of at least ", num_axes_,
                             " but got: ", input.shape());
    }
    ASSIGN_OR_RETURN(const Shape lengths, is_real_ ? ReadLengths(input, context.input(1))
                                                   : absl::StatusOr<Shape>(input.shape()));
    Shape shape = lengths;
    int64_t& last = shape[shape.rank() - 1];
    if (is_real_ && !is_inverse_ && last > 0) last = last / 2 + 1;
    if (input.num_elements() == 0 || shape.num_elements() == 0) {
      return Tensor::Zeros(result_type_, shape);
    }
    Tensor partial = input;
    for (int step = 0; step < num_axes_; ++step) {
      // The last axis is the one that is real, so it is where a signal starts and ends.
      const int axis = is_inverse_ ? first + step : input.rank() - 1 - step;
      if (lengths[axis] > FourierPlan::kMaxLength) {
        return InvalidArgument("A Fourier transform may have a length of at most ",
                               FourierPlan::kMaxLength, ", got ", lengths[axis]);
      }
      const Pass pass = {axis, lengths[axis], is_inverse_,
                         step + 1 == num_axes_ ? result_type_ : complex_type_};
      ASSIGN_OR_RETURN(partial, pass.Run(context, partial));
    }
    return partial;
  }

 private:
  // The shape of the signal.
  absl::StatusOr<Shape> ReadLengths(const Tensor& input, const Tensor& fft_length) const {
    if (fft_length.shape() != Shape{num_axes_}) {
      return InvalidArgument("fft_length must have shape [", num_axes_, "], got ",
                             fft_length.shape());
    }
    Shape lengths = input.shape();
    for (int i = 0; i < num_axes_; ++i) {
      const int axis = input.rank() - num_axes_ + i;
      const int64_t length = fft_length.data<int32_t>()[i];
      if (length < 0) return InvalidArgument("fft_length[", i, "] must >= 0, but got: ", length);
      const int64_t needed = is_inverse_ && i + 1 == num_axes_ ? length / 2 + 1 : length;
      if (input.dim(axis) != 0 && input.dim(axis) < needed) {
        return InvalidArgument("Input dimension ", axis, " must have length of at least ", needed,
                               " but got: ", input.dim(axis));
      }
      lengths[axis] = length;
    }
    return lengths;
  }

  int num_axes_;
  bool is_inverse_;
  bool is_real_;
  DataType complex_type_;
  DataType result_type_;
};

}  // namespace

void RegisterFourierOps(OpRegistry& ops) {
  for (const char* op : {"FFT", "FFT2D", "FFT3D", "IFFT", "IFFT2D", "IFFT3D", "RFFT", "RFFT2D",
                         "RFFT3D", "IRFFT", "IRFFT2D", "IRFFT3D"}) {
    ops.Add<Fourier>(op);
  }
}

}  // namespace tensord
