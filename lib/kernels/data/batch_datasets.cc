#include "tensord/lib/kernels/data/batch_datasets.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/types/span.h"
#include "tensord/lib/framework/copy_elements.h"
#include "tensord/lib/framework/tensor_footprint.h"
#include "tensord/lib/kernels/array/layout.h"
#include "tensord/lib/kernels/data/cursor.h"
#include "tensord/lib/kernels/data/dataset_op.h"
#include "tensord/lib/kernels/data/map_function.h"
#include "tensord/lib/kernels/data/read_ahead.h"
#include "tensord/lib/kernels/sparse/serialization.h"
#include "tensord/lib/kernels/sparse/sparse_tensor.h"
#include "tensord/platform/scratch_scope.h"

namespace tensord {
namespace {

// One component of each of a batch's elements, which all have one type. There is at least one.
using Column = std::vector<Tensor>;

absl::StatusOr<Tensor> Stack(ThreadPool& pool, size_t component, Column& rows) {
  const Shape row_shape = rows[0].shape();
  const DataType dtype = rows[0].dtype();
  const auto count = static_cast<int64_t>(rows.size());
  for (int64_t i = 1; i < count; ++i) {
    if (rows[i].shape() == row_shape) continue;
    return InvalidArgument("Cannot batch tensors with different shapes in component ", component,
                           ". First element had shape ", row_shape, " and element ", i,
                           " had shape ", rows[i].shape(), ".");
  }
  Shape shape = row_shape;
  shape.Insert(0, count);
  ASSIGN_OR_RETURN(Tensor batch, Tensor::Allocate(dtype, std::move(shape)));
  const int64_t width = rows[0].num_elements();
  const auto row_bytes = static_cast<int64_t>(rows[0].num_bytes());
  pool.ParallelFor(count, 0.1 * static_cast<double>(row_bytes), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (dtype == DataType::kString && rows[i].IsSoleOwner()) {
        std::string* const from = rows[i].mutable_data<std::string>();
        std::move(from, from + width, batch.mutable_data<std::string>() + i * width);
      } else {
        CopyElementsInLoop(dtype, rows[i].data(), batch.mutable_data() + i * row_bytes, width);
      }
    }
  });
  return batch;
}

// The base of the datasets that differ in how they join a batch's elements, or get them.
struct BatchDataset : Dataset {
  class Reader final : public Iterator {
   public:
    // If `reads_past_errors`, a batch that fails still takes its full number of elements.
    Reader(const BatchDataset& dataset, Cursor input, bool reads_past_errors)
        : dataset_(dataset), input_(std::move(input)), reads_past_errors_(reads_past_errors) {}

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      std::vector<Column> columns;
      absl::Status status;
      int64_t count = 0;
      for (; count < dataset_.batch_size; ++count) {
        const absl::StatusOr<bool> found = input_.Next(context, element);
        if (!found.value_or(true)) break;
        if (!found.ok()) {
          status.Update(found.status());
          if (reads_past_errors_ && !context.cancellation.cancelled()) continue;
          break;
        }
        if (count >= kMaxUncheckedRows)
          RETURN_IF_ERROR(CheckRoomFor(element, "batching a dataset"));
        if (columns.empty()) columns = MakeColumns(element.size());
        for (size_t i = 0; i < element.size(); ++i) columns[i].push_back(std::move(element[i]));
      }
      RETURN_IF_ERROR(status);
      if (count == 0 || (count < dataset_.batch_size && dataset_.drop_remainder)) return false;
      RETURN_IF_ERROR(dataset_.JoinAll(context, columns, element));
      return true;
    }

    void Checkpoint(IteratorContext& context, IteratorState& state) override {
      input_.Checkpoint(context, state, /*dataset=*/nullptr);
    }

   private:
    // A batch of many scalars holds far more than its values.
    static constexpr int64_t kMaxUncheckedRows = 1 << 12;

    std::vector<Column> MakeColumns(size_t count) const {
      constexpr int64_t kMaxReserved = 1 << 12;  // A huge size may only mean "all".
      std::vector<Column> columns(count);
      for (Column& column : columns) column.reserve(std::min(dataset_.batch_size, kMaxReserved));
      return columns;
    }

    const BatchDataset& dataset_;
    Cursor input_;
    const bool reads_past_errors_;
  };

  explicit BatchDataset(DatasetArgs& args)
      : Dataset(args.definition()),
        batch_size(args.Int("batch_size")),
        drop_remainder(args.Flag("drop_remainder")) {
    args.Require(batch_size > 0, "Batch size must be greater than zero.");
    const int64_t n = source()->cardinality();
    if (batch_size <= 0) return;
    set_cardinality(n < 0 ? n : n / batch_size + (n % batch_size != 0 && !drop_remainder));
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    const std::string& before = source()->op();
    const bool is_fused = context.pipeline.settings().fuses_map_and_batch &&
                          absl::StartsWith(op(), "BatchDataset") &&
                          (before == "MapDataset" || absl::StartsWith(before, "ParallelMap"));
    return std::make_unique<Reader>(*this, Cursor(context, source()), is_fused);
  }

  absl::Status At(IteratorContext& context, int64_t index, Element& element) const override {
    RETURN_IF_ERROR(CheckIndex(context, index));
    const int64_t n = source()->cardinality();
    const int64_t begin = ScaledIndex(index, batch_size, 0);
    const int64_t count = n < 0 ? batch_size : std::min(batch_size, n - begin);
    std::vector<Column> columns(source()->types().size());
    for (int64_t i = 0; i < count; ++i) {
      RETURN_IF_ERROR(context.cancellation.status());
      Element row;
      RETURN_IF_ERROR(source()->At(context, ScaledIndex(begin, 1, i), row));
      RETURN_IF_ERROR(CheckTypes(row, source()->types(), source()->op()));
      RETURN_IF_ERROR(CheckRoomFor(row, "batching a dataset"));
      for (size_t j = 0; j < row.size(); ++j) columns[j].push_back(std::move(row[j]));
    }
    return JoinAll(context, columns, element);
  }

  absl::Status JoinAll(IteratorContext& context, std::vector<Column>& columns,
                       Element& batch) const {
    batch.resize(columns.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      ASSIGN_OR_RETURN(batch[i], ScratchScope::Run([&] { return Join(context, i, columns[i]); }));
    }
    return absl::OkStatus();
  }

  virtual absl::StatusOr<Tensor> Join(IteratorContext& context, size_t component,
                                      Column& rows) const {
    return Stack(context.pipeline.pool(), component, rows);
  }

  int64_t batch_size;
  bool drop_remainder;
};

// Each batch is copied by many threads, so one thread that makes batches ahead is enough.
struct ParallelBatchDataset final : BatchDataset {
  explicit ParallelBatchDataset(DatasetArgs& args)
      : BatchDataset(args), parallelism(ReadParallelism(args)) {}

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    ReadAhead::Options options;
    options.capacity = parallelism;
    return std::make_unique<ReadAhead>(context, Cursor(*this, BatchDataset::MakeIterator(context)),
                                       options);
  }

  int64_t parallelism;
};

struct MapAndBatchDataset final : BatchDataset {
  explicit MapAndBatchDataset(DatasetArgs& args)
      : BatchDataset(args), function(args), parallelism(ReadParallelism(args)) {
    set_cardinality(function.Cardinality(cardinality()));
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    ReadAhead::Options options;
    options.parallelism = parallelism;
    options.threads = ReadAhead::Threads::kUnlessQuick;
    Cursor mapped(*this,
                  std::make_unique<ReadAhead>(context, source(), options, std::cref(function)));
    return std::make_unique<Reader>(*this, std::move(mapped), /*reads_past_errors=*/true);
  }

  absl::Status At(IteratorContext& context, int64_t index, Element& element) const override {
    return Dataset::At(context, index, element);  // NOLINT(bugprone-parent-virtual-call)
  }

  MapFunction function;
  int64_t parallelism;
};

// The least shape that holds each of the rows. Where `wanted` has -1, the rows decide.
absl::StatusOr<Shape> BoundingShape(const Shape& wanted, size_t component, const Column& rows) {
  Shape shape = wanted;
  for (const Tensor& row : rows) {
    if (row.rank() != wanted.rank()) {
      return InvalidArgument(
          "All elements in a batch must have the same rank as the padded shape for component",
          component, ": expected rank ", wanted.rank(), " but got element with rank ", row.rank());
    }
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (wanted[axis] >= 0 && row.dim(axis) > wanted[axis]) {
        return DataLoss("Attempted to pad to a smaller size than the input element: ", row.shape(),
                        " does not fit in ", wanted);
      }
      shape[axis] = std::max(shape[axis], row.dim(axis));
    }
  }
  return shape;
}

absl::StatusOr<Shape> ReadPaddedShape(const Tensor& dims) {
  const absl::Span<const int64_t> sizes = dims.span<int64_t>();
  if (dims.rank() != 1 || dims.dim(0) >= Shape::kMaxRank ||
      std::any_of(sizes.begin(), sizes.end(), [](int64_t size) { return size < -1; })) {
    return InvalidArgument("All padded shapes must be vectors of sizes, with -1 for any size");
  }
  return Shape(sizes);
}

struct PaddedBatchDataset final : BatchDataset {
  explicit PaddedBatchDataset(DatasetArgs& args) : BatchDataset(args) {
    const std::vector<DataType>& types = source()->types();
    for (const Tensor& dims : args.List("padded_shapes")) {
      const absl::StatusOr<Shape> shape = ReadPaddedShape(dims);
      args.Reject(shape.status());
      padded_shapes.push_back(shape.value_or(Shape()));
    }
    args.Require(padded_shapes.size() == types.size(), "Number of padded shapes (",
                 padded_shapes.size(), ") must match the number of components (", types.size(),
                 ")");
    for (const Tensor& value : args.List("padding_values")) {
      args.Require(value.rank() == 0, "All padding values must be scalars");
      padding_values.push_back(value);
    }
    args.Reject(CheckTypes(padding_values, types, "the padding values"));
  }

  absl::StatusOr<Tensor> Join(IteratorContext& context, size_t component,
                              Column& rows) const override {
    ASSIGN_OR_RETURN(Shape shape, BoundingShape(padded_shapes[component], component, rows));
    shape.Insert(0, static_cast<int64_t>(rows.size()));
    const StepContext step = context.pipeline.Step(context.cancellation);
    Context kernel(step, context.pipeline.device(), {}, {}, {});
    ASSIGN_OR_RETURN(Tensor batch, Filled(kernel, shape, padding_values[component]));
    for (int64_t i = 0; i < shape[0]; ++i) {
      const Tensor& row = rows[i];
      Layout corner(shape);
      corner.Pick(0, i);
      for (int axis = 0; axis < row.rank(); ++axis) corner.Slice(axis, 0, row.dim(axis));
      CopyStrided(kernel.pool(), row, Layout(row.shape()), batch, corner);
    }
    return batch;
  }

  std::vector<Shape> padded_shapes;
  Element padding_values;
};

// A batch is one sparse tensor, with an entry for every value of its rows.
struct DenseToSparseBatchDataset final : BatchDataset {
  explicit DenseToSparseBatchDataset(DatasetArgs& args) : BatchDataset(args) {
    const absl::StatusOr<Shape> shape = ReadPaddedShape(args.Input("row_shape"));
    args.Reject(shape.status());
    row_shape = shape.value_or(Shape());
    args.Require(
        source()->types().size() == 1 && TypeSet(kEntryTypes).contains(source()->types()[0]),
        "DenseToSparseBatchDataset only supports inputs with a single dense component.");
  }

  absl::StatusOr<Tensor> Join(IteratorContext& /*context*/, size_t component,
                              Column& rows) const override {
    ASSIGN_OR_RETURN(Shape shape, BoundingShape(row_shape, component, rows));
    shape.Insert(0, static_cast<int64_t>(rows.size()));
    int64_t size = 0;
    for (const Tensor& row : rows) size += row.num_elements();
    const DataType dtype = rows[0].dtype();
    ASSIGN_OR_RETURN(SparseTensor batch, SparseTensor::Allocate(dtype, size, shape));
    int64_t entry = 0;
    for (int64_t i = 0; i < shape[0]; ++i) {
      const Tensor& row = rows[i];
      char* const values = batch.mutable_values().mutable_data() + entry * DataTypeSize(dtype);
      RETURN_IF_ERROR(CopyElements(dtype, row.data(), values, row.num_elements()));
      for (int64_t position = 0; position < row.num_elements(); ++position) {
        int64_t* const index = batch.mutable_index(entry++);
        index[0] = i;
        UnflattenIndex(position, row.shape().dims(), index + 1);
      }
    }
    return SerializeSparse({batch}, Shape(), DataType::kVariant);
  }

  Shape row_shape;
};

}  // namespace

void RegisterBatchDatasets(OpRegistry& ops) {
  ops.Add<DatasetOp<BatchDataset>>("BatchDataset").Add<DatasetOp<BatchDataset>>("BatchDatasetV2");
  ops.Add<DatasetOp<DenseToSparseBatchDataset>>("DenseToSparseBatchDataset");
  ops.Add<DatasetOp<ParallelBatchDataset>>("ParallelBatchDataset");
  ops.Add<DatasetOp<MapAndBatchDataset>>("MapAndBatchDataset");
  ops.Add<DatasetOp<PaddedBatchDataset>>("PaddedBatchDataset");
  ops.Add<DatasetOp<PaddedBatchDataset>>("PaddedBatchDatasetV2");
}

}  // namespace tensord
