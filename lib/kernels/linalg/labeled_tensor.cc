#include "tensord/lib/kernels/linalg/labeled_tensor.h"

#include <algorithm>
#include <utility>

#include "tensord/lib/kernels/array/layout.h"
#include "tensord/lib/kernels/math/reducer.h"
#include "tensord/lib/kernels/nn/tiled_matmul.h"

namespace tensord {
namespace {

// Each label that passes the test, once, in order of first appearance.
template <typename Test>
Labels Select(const Labels& labels, Test test) {
  Labels selected;
  for (const int label : labels) {
    if (test(label) && !Contains(selected, label)) selected.push_back(label);
  }
  return selected;
}

Labels Distinct(const Labels& labels) {
  return Select(labels, [](int /*label*/) { return true; });
}

Labels Join(Labels first, const Labels& second, const Labels& third) {
  first.insert(first.end(), second.begin(), second.end());
  first.insert(first.end(), third.begin(), third.end());
  return first;
}

// An array with an axis for each of the distinct labels `order`. A step along it is a step along
// every axis of `x` that has the label.
Layout LayoutOf(const LabeledTensor& x, const Labels& order) {
  const Layout whole(x.tensor.shape());
  Shape ones;
  while (ones.rank() < order.size()) ones.Append(1);
  Layout layout(ones);  // All of whose strides are one.
  for (int i = 0; i < order.size(); ++i) {
    const int64_t size = x.SizeOf(order[i]);
    int64_t step = 0;
    for (int axis = 0; axis < x.labels.size() && size > 1; ++axis) {
      if (x.labels[axis] == order[i]) step += whole.stride(axis);
    }
    layout.Slice(i, 0, size, step);
  }
  return layout;
}

struct Matrices {
  Tensor tensor;
  bool ends_with_free;  // Otherwise the last axis is the contracted one.
};

// The matrix product takes either orientation, so the one that keeps the innermost axis is used.
absl::StatusOr<Matrices> AsMatrices(Context& context, const LabeledTensor& x, const Labels& batch,
                                    const Labels& free, const Labels& contracted) {
  const Labels inner =
      Select(x.labels, [&](int label) { return !Contains(batch, label) && x.SizeOf(label) != 1; });
  const bool ends_with_free = !inner.empty() && Contains(free, inner.back());
  const Labels& rows = ends_with_free ? contracted : free;
  const Labels& columns = ends_with_free ? free : contracted;
  Shape shape = x.SizesOf(batch);
  shape.Append(x.SizesOf(rows).num_elements());
  shape.Append(x.SizesOf(columns).num_elements());
  ASSIGN_OR_RETURN(Tensor tensor,
                   Extract(context, x.tensor, LayoutOf(x, Join(batch, rows, columns)), shape));
  return Matrices{std::move(tensor), ends_with_free};
}

}  // namespace

bool Contains(const Labels& labels, int label) {
  return std::find(labels.begin(), labels.end(), label) != labels.end();
}

int64_t LabeledTensor::SizeOf(int label) const {
  const auto* const found = std::find(labels.begin(), labels.end(), label);
  return found == labels.end() ? 1 : tensor.dim(static_cast<int>(found - labels.begin()));
}

Shape LabeledTensor::SizesOf(const Labels& wanted) const {
  Shape sizes;
  for (const int label : wanted) sizes.Append(SizeOf(label));
  return sizes;
}

absl::StatusOr<LabeledTensor> Simplify(Context& context, const LabeledTensor& x,
                                       const Labels& kept) {
  const Labels distinct = Distinct(x.labels);
  LabeledTensor result = {x.tensor, Select(distinct, [&](int l) { return Contains(kept, l); })};
  if (distinct != x.labels) {
    ASSIGN_OR_RETURN(result.tensor, Extract(context, x.tensor, LayoutOf(x, distinct)));
  }
  if (result.labels == distinct) return result;
  AxisSet summed;
  for (int axis = 0; axis < distinct.size(); ++axis) summed[axis] = !Contains(kept, distinct[axis]);
  const Reducer sum(Reduction::kSum, x.tensor.dtype());
  ASSIGN_OR_RETURN(result.tensor,
                   sum.Reduce(result.tensor, summed, x.SizesOf(result.labels), context.pool()));
  return result;
}

absl::StatusOr<LabeledTensor> Contract(Context& context, const LabeledTensor& a,
                                       const LabeledTensor& b, const Labels& output) {
  const auto is_shared = [&](int l) { return Contains(a.labels, l) && Contains(b.labels, l); };
  const auto is_free = [&](int label) { return !is_shared(label); };
  // Of the two products, take the one whose rows come before its columns in the output.
  const Labels free = Select(output, is_free);
  const bool swaps = !free.empty() && Contains(b.labels, free.front());
  const LabeledTensor& left = swaps ? b : a;
  const LabeledTensor& right = swaps ? a : b;
  // Where the operands disagree on an order, the smaller one is copied.
  const Labels& leading = (a.tensor.num_elements() >= b.tensor.num_elements() ? a : b).labels;
  const Labels batch = Select(leading, [&](int l) { return is_shared(l) && Contains(output, l); });
  const Labels contracted = Select(leading, [&](int label) { return !Contains(output, label); });
  const Labels rows = Select(left.labels, is_free);
  const Labels columns = Select(right.labels, is_free);

  ASSIGN_OR_RETURN(const Matrices x, AsMatrices(context, left, batch, rows, contracted));
  ASSIGN_OR_RETURN(const Matrices y, AsMatrices(context, right, batch, columns, contracted));
  ASSIGN_OR_RETURN(const Tensor product,
                   MultiplyInTiles(context, x.tensor, y.tensor,
                                   {x.ends_with_free, !y.ends_with_free}, a.tensor.dtype()));
  Shape shape = product.shape().Sub(0, product.rank() - 2);
  shape.Append(left.SizesOf(rows));
  shape.Append(right.SizesOf(columns));
  if (shape.num_elements() < 0) return InvalidArgument("The shape ", shape, " is too large");
  return LabeledTensor{product.Reshaped(std::move(shape)), Join(batch, rows, columns)};
}

absl::StatusOr<Tensor> Arrange(Context& context, const LabeledTensor& x, const Labels& order) {
  if (order == x.labels) return x.tensor;
  if (order.size() == x.labels.size()) return Extract(context, x.tensor, LayoutOf(x, order));
  LabeledTensor result = {Tensor(), order};
  ASSIGN_OR_RETURN(result.tensor, Tensor::Zeros(x.tensor.dtype(), x.SizesOf(order)));
  CopyStrided(context.pool(), x.tensor, Layout(x.tensor.shape()), result.tensor,
              LayoutOf(result, x.labels));
  return std::move(result.tensor);
}

}  // namespace tensord
