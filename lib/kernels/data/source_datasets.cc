#include "tensord/lib/kernels/data/source_datasets.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/numeric/int128.h"
#include "absl/strings/match.h"
#include "tensord/lib/kernels/data/dataset_op.h"
#include "tensord/lib/kernels/data/list_dataset.h"
#include "tensord/lib/kernels/data/resumable_call.h"
#include "tensord/lib/kernels/math/cast.h"

namespace tensord {
namespace {

absl::Status CheckShape(size_t component, const PartialShape& declared, const Shape& shape) {
  if (AreCompatible(declared, shape)) return absl::OkStatus();
  return InvalidArgument("Incompatible shapes at component ", component, ": expected ",
                         ToString(declared), " but got ", shape, ".");
}

struct RangeDataset final : IndexedDataset {
  static constexpr int64_t kMax = std::numeric_limits<int64_t>::max();

  explicit RangeDataset(DatasetArgs& args)
      : IndexedDataset(args.definition()), start(args.Int("start")), step(args.Int("step")) {
    const int64_t stop = args.Int("stop");
    args.Require(step != 0, "step must be a non-zero integer.");
    args.Require(types().size() == 1 && TypeSet(kRealTypes).contains(types()[0]),
                 "Unsupported data type: a range has one component of real numbers");
    if (step == 0) return;
    const absl::int128 span = absl::int128(stop) - start;
    const absl::int128 count = (span + step - (step > 0 ? 1 : -1)) / step;
    num_elements = static_cast<int64_t>(std::clamp<absl::int128>(count, 0, kMax));
    set_cardinality(stop == kMax ? kInfinite : num_elements);  // That is how `enumerate` counts.
  }

  int64_t size() const override { return num_elements; }

  absl::Status Get(IteratorContext& context, int64_t index, Element& element) const override {
    const Tensor value = Tensor::Scalar(static_cast<int64_t>(start + absl::int128(index) * step));
    ASSIGN_OR_RETURN(element.emplace_back(),
                     CastTensor(value, types()[0], context.pipeline.pool()));
    return absl::OkStatus();
  }

  int64_t start;
  int64_t step;
  int64_t num_elements = 0;
};

// TensorDataset is a list of one element.
struct GivenListDataset final : ListDataset {
  explicit GivenListDataset(DatasetArgs& args) : ListDataset(args.definition()) {
    const std::vector<Tensor>& tensors = definition().inputs;
    args.Require(tensors.size() % types().size() == 0, "The ", tensors.size(),
                 " tensors do not make whole elements of ", types().size());
    for (size_t i = 0; i < tensors.size(); ++i) {
      args.Reject(CheckShape(i, shapes()[i % shapes().size()], tensors[i].shape()));
    }
  }
};

struct TensorSliceDataset final : IndexedDataset {
  explicit TensorSliceDataset(DatasetArgs& args) : IndexedDataset(args.definition()) {
    for (const Tensor& tensor : definition().inputs) {
      args.Require(tensor.rank() > 0, "All components must be at least 1-dimensional");
      if (!args.status().ok()) return;
      args.Require(tensor.dim(0) == definition().inputs[0].dim(0),
                   "All components must have the same size in the 0th dimension");
      const Shape row = tensor.shape().Sub(1, tensor.rank());
      args.Reject(CheckShape(row_shapes.size(), shapes()[row_shapes.size()], row));
      row_shapes.push_back(row);
      set_cardinality(tensor.dim(0));
    }
  }

  absl::Status Get(IteratorContext& /*context*/, int64_t row, Element& element) const override {
    element.reserve(row_shapes.size());
    for (size_t i = 0; i < row_shapes.size(); ++i) {
      element.push_back(definition().inputs[i].Rows(row, row + 1).Reshaped(row_shapes[i]));
    }
    return absl::OkStatus();
  }

  std::vector<Shape> row_shapes;
};

struct SparseTensorSliceDataset final : IndexedDataset {
  explicit SparseTensorSliceDataset(DatasetArgs& args)
      : IndexedDataset(args.definition()),
        indices(args.Input("indices")),
        values(args.Input("values")),
        dense_shape(args.Input("dense_shape")) {
    args.Require(indices.rank() == 2, "Input indices must be a matrix. Got: ", indices.shape());
    args.Require(values.rank() == 1, "Input values must be a vector. Got: ", values.shape());
    args.Require(dense_shape.rank() == 1 && dense_shape.num_elements() > 0,
                 "Input shape must be a vector that is not empty. Got: ", dense_shape.shape());
    if (!args.status().ok()) return;
    args.Require(indices.shape() == Shape{values.dim(0), dense_shape.dim(0)},
                 "Number of values must match first dimension of indices, and the rank its second");
    args.Require(Shape(dense_shape.span<int64_t>()).num_elements() >= 0, "Invalid dense_shape");
    if (!args.status().ok()) return;
    for (int64_t i = 0; i < indices.dim(0); ++i) {
      rows.push_back(indices.data<int64_t>()[i * indices.dim(1)]);
    }
    if (!std::is_sorted(rows.begin(), rows.end()) || (!rows.empty() && rows[0] < 0)) {
      args.Reject(Unimplemented("The SparseTensor must be ordered in the batch dimension"));
    }
    set_cardinality(dense_shape.scalar<int64_t>());
  }

  absl::Status Get(IteratorContext& /*context*/, int64_t row, Element& element) const override {
    const auto [first, last] = std::equal_range(rows.begin(), rows.end(), row);
    const int64_t begin = first - rows.begin();
    const int64_t count = last - first;
    const int64_t rank = indices.dim(1) - 1;
    ASSIGN_OR_RETURN(Tensor inner, Tensor::Allocate(DataType::kInt64, {count, rank}));
    for (int64_t i = 0; i < count; ++i) {
      std::copy_n(indices.data<int64_t>() + (begin + i) * (rank + 1) + 1, rank,
                  inner.mutable_data<int64_t>() + i * rank);
    }
    element = {std::move(inner), values.Rows(begin, begin + count), dense_shape.Rows(1, rank + 1)};
    return absl::OkStatus();
  }

  Tensor indices;
  Tensor values;
  Tensor dense_shape;
  std::vector<int64_t> rows;  // The first index of each value.
};

struct GeneratorDataset final : Dataset {
  class Reader final : public Iterator {
   public:
    Reader(IteratorContext& context, const GeneratorDataset& dataset)
        : dataset_(dataset), pipeline_(context.pipeline) {
      if (absl::StrContains(FindStatefulOp(dataset, pipeline_.ops()), "PyFunc")) {
        python_.emplace(dataset.next);
      }
    }

    ~Reader() override {
      python_.reset();
      IteratorContext context{pipeline_, Cancellation()};
      Finalize(context).IgnoreError();  // There is no one to tell.
    }

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      if (!state_) {
        ASSIGN_OR_RETURN(state_, dataset_.init.Call(context, {}));
      }
      absl::StatusOr<Element> results =
          python_ ? python_->Call(context, *state_) : dataset_.next.Call(context, *state_);
      if (absl::IsOutOfRange(results.status())) {
        RETURN_IF_ERROR(Finalize(context));
        return false;
      }
      ASSIGN_OR_RETURN(element, std::move(results));
      return true;
    }

    void Checkpoint(IteratorContext& /*context*/, IteratorState& state) override {
      state.Fail(Unimplemented("GeneratorDataset does not support checkpointing."));
    }

   private:
    absl::Status Finalize(IteratorContext& context) {
      if (!state_) return absl::OkStatus();
      return dataset_.finalize.Call(context, *std::exchange(state_, std::nullopt)).status();
    }

    const GeneratorDataset& dataset_;
    Pipeline& pipeline_;
    std::optional<Element> state_;
    std::optional<ResumableCall> python_;
  };

  explicit GeneratorDataset(DatasetArgs& args)
      : Dataset(args.definition()),
        init(args.Function("init_func", "init_func_other_args")),
        next(args.Function("next_func", "next_func_other_args")),
        finalize(args.Function("finalize_func", "finalize_func_other_args")) {}

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<Reader>(context, *this);
  }

  DatasetFunction init;
  DatasetFunction next;
  DatasetFunction finalize;
};

}  // namespace

void RegisterSourceDatasets(OpRegistry& ops) {
  ops.Add<DatasetOp<RangeDataset>>("RangeDataset");
  ops.Add<DatasetOp<GivenListDataset>>("TensorDataset");
  ops.Add<DatasetOp<GivenListDataset>>("ListDataset");
  ops.Add<DatasetOp<GivenListDataset>>("WindowOp");
  ops.Add<DatasetOp<TensorSliceDataset>>("TensorSliceDataset");
  ops.Add<DatasetOp<SparseTensorSliceDataset>>("SparseTensorSliceDataset");
  ops.Add<DatasetOp<GeneratorDataset>>("GeneratorDataset");
}

}  // namespace tensord
