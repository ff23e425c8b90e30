#include "tensord/lib/kernels/ragged/conversion_ops.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "tensord/lib/framework/coded_types.h"
#include "tensord/lib/framework/copy_elements.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/layout.h"
#include "tensord/lib/kernels/ragged/ragged_tensor.h"
#include "tensord/lib/kernels/sparse/sparse_tensor.h"

namespace tensord {
namespace {

struct RaggedTensorToSparse {
  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(const RaggedTensor input, RaggedTensor::Make(context.inputs()));
    const Tensor& values = input.values();
    const Shape value_shape = values.shape().Sub(1, values.rank());
    std::vector<Integers> levels;
    Shape shape{input.num_rows()};
    for (int level = 0; level < input.ragged_rank(); ++level) {
      const Integers& splits = levels.emplace_back(input.splits(level));
      int64_t widest = 0;
      for (int64_t i = 1; i < splits.size(); ++i) {
        widest = std::max(widest, splits[i] - splits[i - 1]);
      }
      shape.Append(widest);
    }
    shape.Append(value_shape);
    const int64_t size = values.num_elements();
    ASSIGN_OR_RETURN(Tensor indices, context.Allocate(DataType::kInt64, {size, shape.rank()}));
    if (size > 0) ListIndices(levels, value_shape, indices);
    context.set_output(0, std::move(indices));
    context.set_output(1, values.Reshaped({size}));
    context.set_output(2, Tensor::Vector<int64_t>(shape.dims()));
    return absl::OkStatus();
  }

  static void ListIndices(const std::vector<Integers>& levels, const Shape& value_shape,
                          Tensor& indices) {
    const int64_t rank = indices.dim(1);
    const int64_t width = value_shape.num_elements();
    const size_t depth = levels.size();
    std::vector<int64_t> rows(depth);  // The row of each level that the current value is in.
    auto* index = indices.mutable_data<int64_t>();
    for (int64_t value = 0, count = indices.dim(0) / width; value < count; ++value) {
      int64_t item = value;
      for (size_t level = depth; level-- > 0;) {
        while (levels[level][rows[level] + 1] <= item) ++rows[level];
        index[level + 1] = item - levels[level][rows[level]];
        item = rows[level];
      }
      index[0] = item;
      for (int64_t element = 0; element < width; ++element, index += rank) {
        if (element > 0) std::copy_n(index - rank, depth + 1, index);
        UnflattenIndex(element, value_shape.dims(), index + depth + 1);
      }
    }
  }
};

// One level of a ragged tensor, whichever way it was given.
struct RaggedLevel {
  // The items [begin, begin + size) are in `row`.
  struct Run {
    int64_t row;
    int64_t begin;
    int64_t size;
  };

  void Add(int64_t row, int64_t size) {
    runs.push_back({row, num_items, size});
    num_items += size;
    widest = std::max(widest, size);
  }

  std::vector<Run> runs;
  int64_t num_items = 0;
  int64_t widest = 0;
};

absl::StatusOr<RaggedLevel> LevelFromSplits(const Tensor& row_splits, int64_t rows) {
  const Integers splits(row_splits);
  RETURN_IF_ERROR(CheckRowSplits(row_splits, splits.size() > 0 ? splits[splits.size() - 1] : 0));
  if (splits.size() - 1 > rows) {
    return InvalidArgument("Row partition size is greater than output size: ", splits.size() - 1,
                           " > ", rows);
  }
  RaggedLevel level;
  level.runs.reserve(splits.size());
  for (int64_t i = 1; i < splits.size(); ++i) level.Add(i - 1, splits[i] - splits[i - 1]);
  return level;
}

absl::StatusOr<RaggedLevel> LevelFromRowIds(const Tensor& row_ids, int64_t rows) {
  const Integers ids(row_ids);
  RaggedLevel level;
  for (int64_t begin = 0, end = 0; begin < ids.size(); begin = end) {
    if (!InRange(ids[begin], rows)) {
      return InvalidArgument("value_rowids[", begin, "] = ", ids[begin], " is not in [0, ", rows,
                             ")");
    }
    while (end < ids.size() && ids[end] == ids[begin]) ++end;
    level.Add(ids[begin], end - begin);
  }
  return level;
}

// Pads the rows with a default value, or cuts them short, to fit a shape.
class RaggedTensorToTensor {
 public:
  explicit RaggedTensorToTensor(const Attrs& attrs) {
    const std::vector<std::string> types = attrs.Strings("row_partition_types");
    has_row_count_ = !types.empty() && types[0] == "FIRST_DIM_SIZE";
    for (size_t i = has_row_count_ ? 1 : 0; i < types.size(); ++i) {
      is_splits_.push_back(types[i] == "ROW_SPLITS");
      if (is_splits_.back() || (i > 0 && types[i] == "VALUE_ROWIDS")) continue;
      attrs.Reject(InvalidArgument("Cannot handle partition type ", types[i], " at position ", i));
    }
    if (is_splits_.empty() || types.size() != attrs.Int("num_row_partition_tensors")) {
      attrs.Reject(InvalidArgument("row_partition_types must name each row partition tensor, and ",
                                   "at least one that divides rows"));
    }
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& wanted_shape,
                                    const Tensor& values, const Tensor& fill) const {
    if (fill.rank() >= values.rank() ||
        !BroadcastLayout(fill.shape(), values.shape().Sub(1, values.rank())).ok()) {
      return InvalidArgument("default_value.shape=", fill.shape(),
                             " and rt_input.flat_values.shape=", values.shape(),
                             " are incompatible: the default must broadcast to one value");
    }
    ASSIGN_OR_RETURN(const int64_t rows, CountRows(context.input(kFirstPartition)));
    ASSIGN_OR_RETURN(const std::vector<RaggedLevel> levels, ReadLevels(context, rows));
    if (levels.back().num_items > values.dim(0)) {
      return InvalidArgument("The row partitions divide ", levels.back().num_items,
                             " values, but there are ", values.dim(0));
    }
    Shape bounds{rows};
    for (const RaggedLevel& level : levels) bounds.Append(level.widest);
    bounds.Append(values.shape().Sub(1, values.rank()));
    ASSIGN_OR_RETURN(const Shape shape, ChooseShape(wanted_shape, bounds));
    ASSIGN_OR_RETURN(Tensor result, context.Allocate(values.dtype(), shape));
    if (result.num_elements() == 0) return result;
    ASSIGN_OR_RETURN(const Layout repeated, BroadcastLayout(fill.shape(), shape));
    CopyStrided(context.pool(), fill, repeated, result, Layout(shape));
    RETURN_IF_ERROR(PlaceValues(levels, values, result));
    return result;
  }

 private:
  static constexpr int kFirstPartition = 3;
  static constexpr int64_t kCutOff = -1;

  absl::StatusOr<int64_t> CountRows(const Tensor& first) const {
    if (!has_row_count_) return first.num_elements() - 1;
    ASSIGN_OR_RETURN(const int64_t rows, ReadScalar(first, "The first dimension's size"));
    if (rows < 0) return InvalidArgument("The first dimension's size is negative: ", rows);
    return rows;
  }

  absl::StatusOr<std::vector<RaggedLevel>> ReadLevels(const Context& context, int64_t rows) const {
    std::vector<RaggedLevel> levels;
    int input = kFirstPartition + (has_row_count_ ? 1 : 0);
    for (const bool is_splits : is_splits_) {
      ASSIGN_OR_RETURN(levels.emplace_back(),
                       (is_splits ? LevelFromSplits : LevelFromRowIds)(context.input(input), rows));
      rows = levels.back().num_items;
      ++input;
    }
    return levels;
  }

  // `bounds` stands in wherever `wanted` has -1, and for all of it if that is the scalar -1.
  absl::StatusOr<Shape> ChooseShape(const Tensor& wanted, const Shape& bounds) const {
    ASSIGN_OR_RETURN(Shape shape, ReadDims(wanted, "shape"));
    if (wanted.rank() == 0) {
      if (shape[0] == -1) return bounds;
      return InvalidArgument("The only valid scalar shape is -1, which leaves it open");
    }
    const auto incompatible = [&](const auto&... why) {
      return InvalidArgument("rt_input.shape and shape=", shape, " are incompatible: ", why...);
    };
    if (shape.rank() != bounds.rank()) {
      return incompatible("rt_input.rank = ", bounds.rank(), " but shape.rank = ", shape.rank());
    }
    Shape chosen = shape;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == -1) chosen[axis] = bounds[axis];
      if (axis <= is_splits_.size() || chosen[axis] == bounds[axis]) continue;
      return incompatible("rt_input.shape[", axis, "] = ", bounds[axis], " but shape[", axis,
                          "] = ", shape[axis]);
    }
    return chosen;
  }

  // Follows each row to its place among the slices of `result` at its depth.
  static absl::Status PlaceValues(const std::vector<RaggedLevel>& levels, const Tensor& values,
                                  Tensor& result) {
    Tensor places;  // None for the outermost rows, which stay where they are.
    const auto place_of = [&](int64_t row) {
      if (places.has_value()) return places.data<int64_t>()[row];
      return row < result.dim(0) ? row : kCutOff;
    };
    const auto depth = static_cast<int>(levels.size());
    for (int level = 0; level + 1 < depth; ++level) {
      const int64_t room = result.dim(level + 1);
      ASSIGN_OR_RETURN(Tensor next, Tensor::Allocate(DataType::kInt64, {levels[level].num_items}));
      for (const auto [row, begin, size] : levels[level].runs) {
        const int64_t place = place_of(row);
        for (int64_t i = 0; i < size; ++i) {
          next.mutable_data<int64_t>()[begin + i] =
              place != kCutOff && i < room ? place * room + i : kCutOff;
        }
      }
      places = std::move(next);
    }
    const int64_t room = result.dim(depth);
    const int64_t width = values.shape().Product(1, values.rank());
    const int64_t bytes = width * DataTypeSize(values.dtype());
    for (const auto [row, begin, size] : levels.back().runs) {
      if (const int64_t place = place_of(row); place != kCutOff) {
        RETURN_IF_ERROR(CopyElements(values.dtype(), values.data() + begin * bytes,
                                     result.mutable_data() + place * room * bytes,
                                     std::min(size, room) * width));
      }
    }
    return absl::OkStatus();
  }

  bool has_row_count_;
  std::vector<bool> is_splits_;  // For each level; the others have row ids.
};

}  // namespace

void RegisterRaggedConversionOps(OpRegistry& ops) {
  ops.Add<RaggedTensorToSparse>("RaggedTensorToSparse", kEntryTypes)
      .Add<RaggedTensorToTensor>("RaggedTensorToTensor", kEntryTypes | kQuantizedTypes);
}

}  // namespace tensord
