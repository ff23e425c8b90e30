#include "tensord/lib/kernels/state/scatter_ops.h"

#include <cstdint>
#include <cstdlib>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "tensord/lib/framework/variable_rows.h"
#include "tensord/lib/framework/variable_writer.h"
#include "tensord/lib/kernels/array/layout.h"
#include "tensord/lib/kernels/array/strided_slice.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/state/combine.h"
#include "tensord/lib/kernels/state/scatter_nd.h"
#include "tensord/lib/kernels/state/variable_access.h"

namespace tensord {
namespace {

// For a change that may reach any element. `change` checks all its inputs before it writes.
template <typename Change>
absl::Status ChangeWhole(const Context& context, Variable& variable, Change change) {
  VariableWriter writer(context);
  RETURN_IF_ERROR(writer.Lock({&variable}));
  if (!variable.is_initialized()) return variable.Uninitialized();
  ASSIGN_OR_RETURN(Tensor* const value, writer.Edit(variable));
  return change(*value);
}

absl::Status CombineSlices(ThreadPool& pool, Combiner combiner, const Tensor& operand,
                           absl::Span<const RowOffsets> slices, int64_t width, RowWriter& writer) {
  if (slices.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(CheckCombinable(combiner, operand));
  return writer.Apply(
      slices, width, [&](absl::Span<char* const> tables, absl::Span<const RowOffsets> part) {
        return CombineChecked(pool, combiner, tables[0], operand, tables[0], {part, 0, width});
      });
}

// Gives kernel `K` the variable, and passes a reference on. `kOperand` is an input of its type.
template <typename K, int kOperand>
struct OnVariable {
  explicit OnVariable(const Attrs& attrs) : kernel(attrs) {}

  absl::Status operator()(Context& context, const Tensor& target) const {
    const Tensor& operand = context.input(kOperand);
    ASSIGN_OR_RETURN(const VariableRef variable, FindVariable(context, target, operand.dtype()));
    RETURN_IF_ERROR(kernel.Change(context, *variable, operand));
    ForwardRef(context);
    return absl::OkStatus();
  }

  K kernel;
};

// The end of an op's name says how it combines.
Combiner CombinerOf(std::string_view op) {
  constexpr std::pair<std::string_view, Combiner> kEndings[] = {
      {"Add", Combiner::kAdd}, {"Sub", Combiner::kSub}, {"Mul", Combiner::kMul},
      {"Div", Combiner::kDiv}, {"Min", Combiner::kMin}, {"Max", Combiner::kMax}};
  for (const auto& [ending, combiner] : kEndings) {
    if (absl::EndsWith(op, ending)) return combiner;
  }
  return Combiner::kAssign;
}

struct RowScatter {
  explicit RowScatter(const Attrs& attrs) : combiner(CombinerOf(attrs.op())) {}

  absl::Status Change(Context& context, Variable& variable, Tensor updates) const {
    const Tensor& indices = context.input(1);
    RowWriter writer(context);
    RETURN_IF_ERROR(writer.Lock({&variable}, indices.num_elements(), RowSlices::kWholeRows));
    const Shape& shape = variable.locked_shape();
    if (shape.rank() == 0) return InvalidArgument("params must be at least 1-D, got shape []");
    Shape wanted = indices.shape();
    wanted.Append(shape.Sub(1, shape.rank()));
    if (updates.rank() > 0 && updates.shape() != wanted) {
      return InvalidArgument(
          "Must have updates.shape = indices.shape + params.shape[1:] or updates.shape = [], got "
          "updates.shape ",
          updates.shape(), ", indices.shape ", indices.shape(), ", params.shape ", shape);
    }
    const int64_t width = shape.Product(1, shape.rank());
    ASSIGN_OR_RETURN(std::vector<RowOffsets> rows, RowsAt(indices, shape[0], width));
    if (!rows.empty() && updates.rank() == 0) {
      ASSIGN_OR_RETURN(updates, Filled(context, {width}, updates));
      for (RowOffsets& row : rows) row.source = 0;
    }
    return CombineSlices(context.pool(), combiner, updates, rows, width, writer);
  }

  Combiner combiner;
};

struct NdScatter {
  explicit NdScatter(const Attrs& attrs)
      : combiner(CombinerOf(attrs.op())),
        bad_indices(attrs.String("bad_indices_policy") == "IGNORE" ? BadIndices::kIgnore
                                                                   : BadIndices::kFail) {}

  absl::Status Change(Context& context, Variable& variable, const Tensor& updates) const {
    const Tensor& indices = context.input(1);
    const int64_t depth = indices.rank() > 1 ? indices.shape().dims().back() : 1;
    if (depth == 0) {  // Each slice is the whole variable.
      return ChangeWhole(context, variable, [&](Tensor& value) {
        return ScatterNd(context.pool(), combiner, indices, updates, bad_indices, value);
      });
    }
    RowWriter writer(context);
    RETURN_IF_ERROR(writer.Lock({&variable}, indices.num_elements() / depth,
                                depth == 1 ? RowSlices::kWholeRows : RowSlices::kPartsOfRows));
    ASSIGN_OR_RETURN(const NdSlices slices,
                     FindNdSlices(indices, updates.shape(), bad_indices, variable.locked_shape()));
    return CombineSlices(context.pool(), combiner, updates, slices.list, slices.width, writer);
  }

  Combiner combiner;
  BadIndices bad_indices;
};

// The contiguous runs of what `layout` picks from a table, each within one row.
NdSlices RunsOf(const Layout& layout, int64_t row_width) {
  const Shape& shape = layout.shape();
  NdSlices runs = {{}, 1};
  int outer = shape.rank();
  while (outer > 0 && (shape[outer - 1] == 1 ||
                       (layout.stride(outer - 1) == runs.width && runs.width < row_width))) {
    runs.width *= shape[--outer];
  }
  runs.list.resize(shape.Product(0, outer));
  for (int64_t run = 0; run < static_cast<int64_t>(runs.list.size()); ++run) {
    runs.list[run] = {layout.offset(), run * runs.width};
    int64_t rest = run;
    for (int axis = outer - 1; axis >= 0; rest /= shape[axis--]) {
      runs.list[run].target += rest % shape[axis] * layout.stride(axis);
    }
  }
  return runs;
}

// How many rows of a table `layout` picks from. Only the table's first axis has so long a stride.
int64_t CountRows(const Layout& layout, int64_t row_width) {
  for (int axis = 0; axis < layout.shape().rank(); ++axis) {
    const int64_t count = layout.shape()[axis];
    if (count > 1 && std::abs(layout.stride(axis)) >= row_width) return count;
  }
  return 1;
}

struct SliceAssignment {
  explicit SliceAssignment(const Attrs& attrs) : slicer(attrs) {}

  absl::Status Change(Context& context, Variable& variable, const Tensor& value) const {
    constexpr int64_t kMinRowsPerListedRow = 8;
    ASSIGN_OR_RETURN(const Shape shape, variable.shape());
    ASSIGN_OR_RETURN(const Layout slice, slicer.Resolve(context, shape));
    if (slice.shape().num_elements() == 0) return absl::OkStatus();
    const int64_t row_width = shape.rank() > 0 ? shape.Product(1, shape.rank()) : 1;
    const int64_t num_rows = CountRows(slice, row_width);
    if (num_rows * kMinRowsPerListedRow <= shape.num_elements() / row_width) {
      RowWriter writer(context);
      RETURN_IF_ERROR(writer.Lock({&variable}, num_rows, RowSlices::kPartsOfRows));
      if (variable.locked_shape() == shape) {
        ASSIGN_OR_RETURN(const Layout repeated, StridedSlicer::Broadcast(value.shape(), slice));
        ASSIGN_OR_RETURN(const Tensor operand, Extract(context, value, repeated));
        const NdSlices runs = RunsOf(slice, row_width);
        return CombineSlices(context.pool(), Combiner::kAssign, operand, runs.list, runs.width,
                             writer);
      }
    }
    return ChangeWhole(context, variable,
                       [&](Tensor& target) { return slicer.Assign(context, value, target); });
  }

  StridedSlicer slicer;
};

using Scatter = OnVariable<RowScatter, 2>;
using ScatterSlices = OnVariable<NdScatter, 2>;
using StridedSliceAssign = OnVariable<SliceAssignment, 4>;

}  // namespace

void RegisterScatterOps(OpRegistry& ops) {
  ops.Add<Scatter>("ScatterUpdate").Add<Scatter>("ResourceScatterUpdate");
  for (const char* op :
       {"ScatterAdd", "ScatterSub", "ScatterMul", "ScatterDiv", "ScatterMin", "ScatterMax"}) {
    ops.Add<Scatter>(op, kNumberTypes);  // The last two have signatures that allow only reals.
  }
  for (const char* op :
       {"ResourceScatterAdd", "ResourceScatterSub", "ResourceScatterMul", "ResourceScatterDiv"}) {
    ops.Add<Scatter>(op, {{"dtype", kNumberTypes}});
  }
  for (const char* op : {"ResourceScatterMin", "ResourceScatterMax"}) {
    ops.Add<Scatter>(op, {{"dtype", kRealTypes}});
  }
  ops.Add<ScatterSlices>("ScatterNdUpdate").Add<ScatterSlices>("ResourceScatterNdUpdate");
  for (const char* op :
       {"ScatterNdAdd", "ScatterNdSub", "ResourceScatterNdAdd", "ResourceScatterNdSub"}) {
    ops.Add<ScatterSlices>(op, kPlainTypes);
  }
  for (const char* op :
       {"ScatterNdMin", "ScatterNdMax", "ResourceScatterNdMin", "ResourceScatterNdMax"}) {
    ops.Add<ScatterSlices>(op, kRealTypes);
  }
  ops.Add<StridedSliceAssign>("StridedSliceAssign")
      .Add<StridedSliceAssign>("ResourceStridedSliceAssign");
}

}  // namespace tensord
