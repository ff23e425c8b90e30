#include "tensord/lib/kernels/data/rebatch_datasets.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "tensord/lib/kernels/array/concat.h"
#include "tensord/lib/kernels/data/cursor.h"
#include "tensord/lib/kernels/data/dataset_op.h"
#include "tensord/platform/scratch_scope.h"

namespace tensord {
namespace {

// The number of rows that all the components have.
absl::StatusOr<int64_t> CountRows(const Element& batch) {
  for (size_t i = 0; i < batch.size(); ++i) {
    if (batch[i].rank() == 0) {
      return InvalidArgument("Input element must have a non-scalar value in each component.");
    }
    if (batch[i].dim(0) != batch[0].dim(0)) {
      return InvalidArgument(
          "Input element must have the same batch size in each component. Component 0 had size ",
          batch[0].dim(0), " but component ", i, " had size ", batch[i].dim(0), ".");
    }
  }
  return batch.empty() ? 0 : batch[0].dim(0);
}

// The base of iterators that work through the rows of one batch after another.
template <typename D>
class RowReader : public SourceReader<D> {
 public:
  using SourceReader<D>::SourceReader;

  void Checkpoint(IteratorContext& context, IteratorState& state) final {
    SourceReader<D>::Checkpoint(context, state);
    state.Fields(batch_, row_, piece_index_);
    num_rows_ = CountRows(batch_).value_or(-1);
    state.Expect(row_ >= 0 && row_ <= num_rows_ && piece_index_ >= 0);
    state.Expect(batch_.empty() || CheckTypes(batch_, this->dataset_.source()->types(), "").ok());
  }

 protected:
  int64_t rows_left() const { return num_rows_ - row_; }

  absl::StatusOr<bool> NextBatch(IteratorContext& context) {
    batch_.clear();
    row_ = num_rows_ = 0;
    Element batch;
    ASSIGN_OR_RETURN(const bool found, this->input_.Next(context, batch));
    if (!found) return false;
    ASSIGN_OR_RETURN(num_rows_, CountRows(batch));
    batch_ = std::move(batch);
    return true;
  }

  // Views of the next rows, or of as many as are left.
  Element TakeRows(int64_t count) {
    const int64_t begin = std::exchange(row_, row_ + std::min(count, rows_left()));
    Element rows;
    rows.reserve(batch_.size());
    for (const Tensor& component : batch_) rows.push_back(component.Rows(begin, row_));
    return rows;
  }

  int64_t num_rows_ = 0;
  int64_t piece_index_ = 0;  // Which replica, or which of the batch sizes, comes next.

 private:
  Element batch_;
  int64_t row_ = 0;
};

// It copies the one row. In a shuffle's buffer, each view would keep a whole batch alive.
absl::Status DropBatchAxis(Element& element) {
  for (Tensor& row : element) {
    ASSIGN_OR_RETURN(row, row.Reshaped(row.shape().Sub(1, row.rank())).Clone());
  }
  return absl::OkStatus();
}

struct UnbatchDataset final : Dataset {
  struct Reader final : RowReader<UnbatchDataset> {
    using RowReader::RowReader;

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      while (rows_left() == 0) {
        ASSIGN_OR_RETURN(const bool found, NextBatch(context));
        if (!found) return false;
      }
      element = TakeRows(1);
      RETURN_IF_ERROR(DropBatchAxis(element));
      return true;
    }
  };

  explicit UnbatchDataset(DatasetArgs& args) : Dataset(args.definition()) {
    const int64_t n = source()->cardinality();
    for (const PartialShape& shape : source()->shapes()) {
      if (shape && shape->rank() > 0 && (*shape)[0] > 0) batch_size = (*shape)[0];
    }
    if (n < 0 || batch_size > 0) set_cardinality(n < 0 ? n : RepeatedCardinality(n, batch_size));
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<Reader>(context, *this);
  }

  absl::Status At(IteratorContext& context, int64_t index, Element& element) const override {
    RETURN_IF_ERROR(CheckIndex(context, index));
    if (batch_size <= 0) {
      return FailedPrecondition(
          "Random access for the `unbatch` dataset requires a known batch size.");
    }
    RETURN_IF_ERROR(source()->At(context, index / batch_size, element));
    ASSIGN_OR_RETURN(const int64_t num_rows, CountRows(element));
    if (num_rows != batch_size) {
      return InvalidArgument("A batch has ", num_rows, " rows, but its shape says ", batch_size);
    }
    const int64_t row = index % batch_size;
    for (Tensor& component : element) component = component.Rows(row, row + 1);
    return DropBatchAxis(element);
  }

  int64_t batch_size = 0;  // If it is known.
};

// Cuts each batch into one for each replica, of which the last may be short or empty.
struct RebatchDataset final : Dataset {
  struct Reader final : RowReader<RebatchDataset> {
    using RowReader::RowReader;

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      const int64_t num_replicas = dataset_.num_replicas;
      piece_index_ %= num_replicas;
      if (piece_index_ == 0) {
        ASSIGN_OR_RETURN(const bool found, NextBatch(context));
        if (!found) return false;
      }
      ++piece_index_;
      element = TakeRows(num_rows_ / num_replicas + (num_rows_ % num_replicas != 0));
      return true;
    }
  };

  explicit RebatchDataset(DatasetArgs& args)
      : Dataset(args.definition()), num_replicas(args.Int("num_replicas")) {
    args.Require(num_replicas > 0, "num_replicas must be greater than zero.");
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<Reader>(context, *this);
  }

  int64_t num_replicas;
};

// Makes batches of the given sizes in turn, wherever those of its source begin and end.
struct RebatchDatasetV2 final : Dataset {
  struct Reader final : RowReader<RebatchDatasetV2> {
    using RowReader::RowReader;

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      if (!input_.is_open()) return false;
      piece_index_ %= static_cast<int64_t>(dataset_.batch_sizes.size());
      const int64_t wanted = dataset_.batch_sizes[piece_index_];
      std::vector<Element> pieces;
      int64_t count = 0;
      while (count < wanted) {
        if (rows_left() == 0) {
          ASSIGN_OR_RETURN(const bool found, NextBatch(context));
          if (!found) break;
        }
        pieces.push_back(TakeRows(wanted - count));
        count += pieces.back()[0].dim(0);
      }
      if (count < wanted && (count == 0 || dataset_.drop_remainder)) return false;
      ++piece_index_;
      ASSIGN_OR_RETURN(element, pieces.empty() ? dataset_.EmptyBatch() : Join(context, pieces));
      return true;
    }
  };

  static absl::StatusOr<Element> Join(IteratorContext& context,
                                      const std::vector<Element>& pieces) {
    if (pieces.size() == 1) return pieces[0];
    const StepContext step = context.pipeline.Step(context.cancellation);
    Context kernel(step, context.pipeline.device(), {}, {}, {});
    Element batch(pieces[0].size());
    std::vector<Tensor> parts(pieces.size());
    for (size_t i = 0; i < batch.size(); ++i) {
      for (size_t j = 0; j < pieces.size(); ++j) parts[j] = pieces[j][i];
      ASSIGN_OR_RETURN(batch[i], ScratchScope::Run([&] { return Concatenate(kernel, parts, 0); }));
    }
    return batch;
  }

  explicit RebatchDatasetV2(DatasetArgs& args)
      : Dataset(args.definition()),
        batch_sizes(args.Ints("batch_sizes")),
        drop_remainder(args.Flag("drop_remainder")) {
    const auto is_size = [](int64_t size) { return size >= 0; };
    args.Require(
        !batch_sizes.empty() && std::all_of(batch_sizes.begin(), batch_sizes.end(), is_size),
        "batch_sizes must have at least one size, and none that is negative");
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<Reader>(context, *this);
  }

  absl::StatusOr<Element> EmptyBatch() const {
    Element batch(types().size());
    for (size_t i = 0; i < batch.size(); ++i) {
      const Shape declared = shapes()[i].value_or(Shape());
      Shape shape = {0};
      for (int axis = 1; axis < declared.rank(); ++axis) {
        shape.Append(std::max<int64_t>(declared[axis], 0));
      }
      ASSIGN_OR_RETURN(batch[i], Tensor::Allocate(types()[i], std::move(shape)));
    }
    return batch;
  }

  std::vector<int64_t> batch_sizes;
  bool drop_remainder;
};

}  // namespace

void RegisterRebatchDatasets(OpRegistry& ops) {
  ops.Add<DatasetOp<UnbatchDataset>>("UnbatchDataset");
  ops.Add<DatasetOp<RebatchDataset>>("RebatchDataset");
  ops.Add<DatasetOp<RebatchDatasetV2>>("RebatchDatasetV2");
}

}  // namespace tensord
