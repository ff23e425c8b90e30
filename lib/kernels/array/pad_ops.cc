#include "tensord/lib/kernels/array/pad_ops.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/layout.h"
#include "tensord/lib/kernels/array/pad.h"
#include "tensord/lib/kernels/array/writable_input.h"

namespace tensord {
namespace {

absl::StatusOr<Margins> ReadMargins(const Tensor& input, const Tensor& paddings) {
  return Margins::Read(paddings, input.rank(), 0, input.rank());
}

// Only PadV2 has the value as an input.
struct PadOp {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& paddings) const {
    ASSIGN_OR_RETURN(const Margins margins, ReadMargins(input, paddings));
    ASSIGN_OR_RETURN(const Tensor value, context.num_inputs() > 2
                                             ? context.input(2)
                                             : Tensor::Zeros(input.dtype(), {}));
    RETURN_IF_ERROR(CheckScalar(value, "constant_values"));
    return Pad(context, input, margins, value);
  }
};

class Mirror {
 public:
  // A margin, and the part of the interior that it shows, position for position.
  struct Image {
    Layout margin;
    Layout original;
  };

  explicit Mirror(const Attrs& attrs) : skipped_(attrs.String("mode") == "REFLECT" ? 1 : 0) {}

  absl::Status Check(const Margins& margins, const Shape& interior) const {
    for (int axis = 0; axis < interior.rank(); ++axis) {
      if (std::max(margins.before[axis], margins.after[axis]) <= interior[axis] - skipped_)
        continue;
      return InvalidArgument("The paddings ", margins.before[axis], " and ", margins.after[axis],
                             " are too large to mirror a dimension of ", interior[axis]);
    }
    return absl::OkStatus();
  }

  // Both ends of `axis`. They span the interior of the axes before it, and all of those after it.
  std::array<Image, 2> Images(const Margins& margins, const Shape& padded, int axis) const {
    Layout span(padded);
    for (int i = 0; i < axis; ++i) {
      span.Slice(i, margins.before[i], padded[i] - margins.before[i] - margins.after[i]);
    }
    const auto image = [&](int64_t edge, int64_t count, int64_t outwards) {
      return Image{Layout(span).Slice(axis, edge + outwards, count, outwards),
                   Layout(span).Slice(axis, edge - outwards * skipped_, count, -outwards)};
    };
    return {image(margins.before[axis], margins.before[axis], -1),
            image(padded[axis] - margins.after[axis] - 1, margins.after[axis], 1)};
  }

 private:
  int skipped_;  // Whether the image leaves out the edge itself.
};

struct MirrorPad {
  explicit MirrorPad(const Attrs& attrs) : mirror(attrs) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& paddings) const {
    ASSIGN_OR_RETURN(const Margins margins, ReadMargins(input, paddings));
    RETURN_IF_ERROR(mirror.Check(margins, input.shape()));
    ASSIGN_OR_RETURN(const Shape shape, margins.Around(input.shape()));
    ASSIGN_OR_RETURN(const Layout interior, margins.Inside(shape));
    ASSIGN_OR_RETURN(Tensor result, context.Allocate(input.dtype(), shape));
    CopyStrided(context.pool(), input, Layout(input.shape()), result, interior);
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      for (const Mirror::Image& image : mirror.Images(margins, shape, axis)) {
        CopyStrided(context.pool(), result, image.original, result, image.margin);
      }
    }
    return result;
  }

  Mirror mirror;
};

constexpr auto kSummableTypes = kRealTypes | Types<Complex64, Complex128>();

// Margins are thin, so a plain loop serves. Integers wrap around.
absl::StatusOr<Tensor> Sum(const Tensor& a, const Tensor& b) {
  ASSIGN_OR_RETURN(Tensor sum, Tensor::Allocate(a.dtype(), a.shape()));
  RETURN_IF_ERROR(VisitType(kSummableTypes, a.dtype(), [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
    std::transform(a.span<T>().begin(), a.span<T>().end(), b.data<T>(), sum.mutable_data<T>(),
                   [](Wide x, Wide y) { return static_cast<T>(x + y); });
  }));
  return sum;
}

// Undoes the steps of MirrorPad in reverse, adding each margin to what it shows.
struct MirrorPadGrad {
  explicit MirrorPadGrad(const Attrs& attrs) : mirror(attrs) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(Tensor gradient, WritableInput(context, 0));
    ASSIGN_OR_RETURN(const Margins margins, ReadMargins(gradient, context.input(1)));
    ASSIGN_OR_RETURN(const Layout interior, margins.Inside(gradient.shape()));
    RETURN_IF_ERROR(mirror.Check(margins, interior.shape()));
    for (int axis = 0; axis < gradient.rank(); ++axis) {
      for (const Mirror::Image& image : mirror.Images(margins, gradient.shape(), axis)) {
        ASSIGN_OR_RETURN(const Tensor margin, Extract(context, gradient, image.margin));
        ASSIGN_OR_RETURN(const Tensor original, Extract(context, gradient, image.original));
        ASSIGN_OR_RETURN(const Tensor sum, Sum(original, margin));
        CopyStrided(context.pool(), sum, Layout(sum.shape()), gradient, image.original);
      }
    }
    return Extract(context, gradient, interior);
  }

  Mirror mirror;
};

}  // namespace

void RegisterPadOps(OpRegistry& ops) {
  ops.Add<PadOp>("Pad").Add<PadOp>("PadV2").Add<MirrorPad>("MirrorPad");
  ops.Add<MirrorPadGrad>("MirrorPadGrad", kSummableTypes);
}

}  // namespace tensord
