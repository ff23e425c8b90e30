#include "tensord/lib/kernels/array/block_ops.h"

#include <cstdint>
#include <string>
#include <utility>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/layout.h"
#include "tensord/lib/kernels/array/pad.h"

namespace tensord {
namespace {

// The spatial axes follow the batch axis. `block` has a size for each of the first few.
struct Blocking {
  Shape block;
  Margins margins;
};

// The ND ops have the block as input 1. The older ones have an attr, and take only images.
class BlockingReader {
 public:
  explicit BlockingReader(const Attrs& attrs)
      : square_(attrs.Has("block_size") ? attrs.Int("block_size") : 0) {}

  absl::StatusOr<Blocking> Read(const Context& context) const {
    const int rank = context.input(0).rank();
    const bool is_square = context.num_inputs() == 2;
    Shape block = {square_, square_};
    if (!is_square) {
      RETURN_IF_ERROR(CheckVector(context.input(1), "block_shape"));
      ASSIGN_OR_RETURN(block, ReadDims(context.input(1), "block_shape"));
    }
    if (block.num_elements() <= 0 || (is_square ? rank != 4 : rank <= block.rank())) {
      return InvalidArgument("Blocks of ", block, " do not fit shape ", context.input(0).shape());
    }
    ASSIGN_OR_RETURN(Margins margins,
                     Margins::Read(context.inputs().back(), rank, 1, block.rank()));
    return Blocking{std::move(block), std::move(margins)};
  }

 private:
  int64_t square_;
};

// The elements of `space`, which the block divides, in the order that they have as a batch: by
// position in the block, then by image, then by block.
Layout InBatchOrder(const Shape& space, const Shape& block) {
  const int count = block.rank();
  Layout layout(space);
  for (int i = count - 1; i >= 0; --i) layout.Fold(1 + i, block[i]);
  Shape order;
  for (int i = 0; i < count; ++i) order.Append(2 + 2 * i);
  order.Append(0);
  for (int i = 0; i < count; ++i) order.Append(1 + 2 * i);
  while (order.rank() < layout.shape().rank()) order.Append(order.rank());
  return layout.Permute(order.dims());
}

// A negative dimension, which no tensor can have, stands for an overflow.
int64_t Times(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? -1 : product;
}

absl::Status NotDivisible(const Shape& shape, int axis, int64_t divisor) {
  return InvalidArgument("Axis ", axis, " of shape ", shape, " is not divisible by ", divisor);
}

struct SpaceToBatch {
  explicit SpaceToBatch(const Attrs& attrs) : reader(attrs) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(const Blocking blocking, reader.Read(context));
    const Shape& block = blocking.block;
    ASSIGN_OR_RETURN(const Tensor zero, Tensor::Zeros(input.dtype(), {}));
    ASSIGN_OR_RETURN(const Tensor space, Pad(context, input, blocking.margins, zero));
    Shape shape = space.shape();
    shape[0] = Times(shape[0], block.num_elements());
    for (int i = 0; i < block.rank(); ++i) {
      if (shape[1 + i] % block[i] != 0) return NotDivisible(space.shape(), 1 + i, block[i]);
      shape[1 + i] /= block[i];
    }
    if (shape.num_elements() <= 0) return context.Allocate(input.dtype(), shape);
    return Extract(context, space, InBatchOrder(space.shape(), block), shape);
  }

  BlockingReader reader;
};

struct BatchToSpace {
  explicit BatchToSpace(const Attrs& attrs) : reader(attrs) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(const Blocking blocking, reader.Read(context));
    const Shape& block = blocking.block;
    Shape shape = input.shape();
    if (shape[0] % block.num_elements() != 0) return NotDivisible(shape, 0, block.num_elements());
    shape[0] /= block.num_elements();
    for (int i = 0; i < block.rank(); ++i) shape[1 + i] = Times(shape[1 + i], block[i]);
    ASSIGN_OR_RETURN(Tensor space, context.Allocate(input.dtype(), shape));
    ASSIGN_OR_RETURN(const Layout cropped, blocking.margins.Inside(shape));
    if (space.num_elements() > 0) {
      const Layout batched = InBatchOrder(shape, block);
      CopyStrided(context.pool(), input, Layout(batched.shape()), space, batched);
    }
    return Extract(context, space, cropped);
  }

  BlockingReader reader;
};

// SpaceToDepth and DepthToSpace. Like stock's on a CPU, they take only NHWC.
struct DepthExchange {
  explicit DepthExchange(const Attrs& attrs)
      : to_depth(attrs.op() == "SpaceToDepth"), side(attrs.Int("block_size")) {
    if (const std::string format = attrs.String("data_format"); format != "NHWC") {
      attrs.Reject(InvalidArgument("Only NHWC data_format supported on CPU. Got ", format));
    }
    if (Times(side, side) <= 0) attrs.Reject(InvalidArgument("The block is too large"));
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    if (input.rank() != 4) return InvalidArgument("Want an input of rank 4, got ", input.shape());
    Shape shape = input.shape();
    for (int axis = 1; axis < 4; ++axis) {
      const int64_t factor = axis == 3 ? side * side : side;
      if ((axis == 3) == to_depth) {
        shape[axis] = Times(shape[axis], factor);
      } else {
        if (shape[axis] % factor != 0) return NotDivisible(input.shape(), axis, factor);
        shape[axis] /= factor;
      }
    }
    if (shape.num_elements() <= 0) return context.Allocate(input.dtype(), shape);
    // Either way, the row within a block changes places with the column of the block.
    const Shape& deep = to_depth ? shape : input.shape();
    Layout layout(
        {deep[0] * deep[1], to_depth ? side : deep[2], to_depth ? deep[2] : side, deep[3] / side});
    return Extract(context, input, layout.Permute({0, 2, 1, 3}), shape);
  }

  bool to_depth;
  int64_t side;
};

}  // namespace

void RegisterBlockOps(OpRegistry& ops) {
  ops.Add<SpaceToBatch>("SpaceToBatch").Add<SpaceToBatch>("SpaceToBatchND");
  ops.Add<BatchToSpace>("BatchToSpace").Add<BatchToSpace>("BatchToSpaceND");
  ops.Add<DepthExchange>("SpaceToDepth").Add<DepthExchange>("DepthToSpace");
}

}  // namespace tensord
