#include "tensord/lib/kernels/data/combining_datasets.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "tensord/lib/kernels/data/cursor.h"
#include "tensord/lib/kernels/data/dataset_op.h"

namespace tensord {
namespace {

// The base of iterators that read all their sources side by side.
class SourcesReader : public Iterator {
 public:
  SourcesReader(IteratorContext& context, const Dataset& dataset) : sources_(dataset.sources()) {
    inputs_.reserve(sources_.size());
    for (const DatasetPtr& source : sources_) inputs_.emplace_back(context, source);
  }

  void Checkpoint(IteratorContext& context, IteratorState& state) final {
    for (size_t i = 0; i < inputs_.size(); ++i) inputs_[i].Checkpoint(context, state, sources_[i]);
  }

 protected:
  const std::vector<DatasetPtr>& sources_;
  std::vector<Cursor> inputs_;
};

struct ZipDataset final : Dataset {
  struct Reader final : SourcesReader {
    using SourcesReader::SourcesReader;

    // Every input moves on, whatever the others do: so they stay in step, and caches see their end.
    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      absl::Status status;
      bool ended = false;
      Element part;
      for (Cursor& input : inputs_) {
        const absl::StatusOr<bool> found = input.Next(context, part);
        if (!ended) status.Update(found.status());
        ended = ended || !found.value_or(true);
        for (Tensor& component : part) element.push_back(std::move(component));
      }
      RETURN_IF_ERROR(status);
      return !ended;
    }

    bool IsReady() override {
      return std::all_of(inputs_.begin(), inputs_.end(), [](Cursor& in) { return in.IsReady(); });
    }
  };

  explicit ZipDataset(DatasetArgs& args) : Dataset(args.definition()) {
    int64_t least = kInfinite;
    for (const DatasetPtr& source : sources()) {
      const int64_t n = source->cardinality();
      if (n == kUnknown) return;
      if (n != kInfinite && (least == kInfinite || n < least)) least = n;
    }
    set_cardinality(least);
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<Reader>(context, *this);
  }

  absl::Status At(IteratorContext& context, int64_t index, Element& element) const override {
    RETURN_IF_ERROR(CheckIndex(context, index));
    for (const DatasetPtr& source : sources()) {
      Element part;
      RETURN_IF_ERROR(source->At(context, index, part));
      for (Tensor& component : part) element.push_back(std::move(component));
    }
    return absl::OkStatus();
  }
};

struct ConcatenateDataset final : Dataset {
  class Reader final : public SourceReader<ConcatenateDataset> {
   public:
    using SourceReader::SourceReader;

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      absl::StatusOr<bool> found = input_.Next(context, element);
      if (found.value_or(true) || is_in_second_) return found;
      is_in_second_ = true;
      input_.Open(context, dataset_.sources()[1]);
      return input_.Next(context, element);
    }

    bool IsReady() override { return input_.IsReady(); }

    void Checkpoint(IteratorContext& context, IteratorState& state) override {
      state.Fields(is_in_second_);
      if (state.restoring() && is_in_second_) input_.Close();
      input_.Checkpoint(context, state, dataset_.sources()[is_in_second_ ? 1 : 0]);
    }

   private:
    bool is_in_second_ = false;
  };

  explicit ConcatenateDataset(DatasetArgs& args) : Dataset(args.definition()) {
    const Dataset& first = *sources()[0];
    const Dataset& second = *sources()[1];
    args.Require(first.types() == second.types(),
                 "input dataset and dataset to concatenate have different output_types ",
                 TypesText(first.types()), " and ", TypesText(second.types()));
    const int64_t m = first.cardinality();
    const int64_t n = second.cardinality();
    int64_t sum = 0;
    if (m == kInfinite || n == kInfinite) {
      set_cardinality(kInfinite);
    } else if (m >= 0 && n >= 0 && !__builtin_add_overflow(m, n, &sum)) {
      set_cardinality(sum);
    }
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<Reader>(context, *this);
  }

  absl::Status At(IteratorContext& context, int64_t index, Element& element) const override {
    RETURN_IF_ERROR(CheckIndex(context, index));
    const int64_t first_size = source()->cardinality();
    if (index < first_size) return source()->At(context, index, element);
    return sources()[1]->At(context, index - first_size, element);
  }
};

// The first source says which of the others to read next.
struct DirectedInterleaveDataset final : Dataset {
  class Reader final : public SourcesReader {
   public:
    Reader(IteratorContext& context, const DirectedInterleaveDataset& dataset)
        : SourcesReader(context, dataset), stop_on_empty_(dataset.stop_on_empty) {}

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      const auto num_choices = static_cast<int64_t>(inputs_.size()) - 1;
      while (true) {
        ASSIGN_OR_RETURN(const bool has_choice, inputs_[0].Next(context, element));
        if (!has_choice) return false;
        if (element[0].rank() != 0) return InvalidArgument("The selector must give scalars");
        const int64_t choice = element[0].scalar<int64_t>();
        if (choice < 0 || choice >= num_choices) {
          return InvalidArgument("Selector index out of range: ", choice, " >= ", num_choices);
        }
        absl::StatusOr<bool> found = inputs_[1 + choice].Next(context, element);
        if (found.value_or(true) || stop_on_empty_) return found;
        const auto is_open = [](const Cursor& input) { return input.is_open(); };
        if (std::none_of(inputs_.begin() + 1, inputs_.end(), is_open)) return false;
      }
    }

   private:
    const bool stop_on_empty_;
  };

  explicit DirectedInterleaveDataset(DatasetArgs& args)
      : Dataset(args.definition()), stop_on_empty(args.attrs().Bool("stop_on_empty_dataset")) {
    args.Require(source()->types() == std::vector{DataType::kInt64},
                 "The selector input must be a dataset of scalar int64 elements.");
    for (size_t i = 1; i < sources().size(); ++i) {
      args.Require(sources()[i]->types() == sources()[1]->types(),
                   "All inputs must have the same output_dtypes.");
      if (sources()[i]->cardinality() == kInfinite) set_cardinality(kInfinite);
    }
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<Reader>(context, *this);
  }

  bool stop_on_empty;
};

}  // namespace

void RegisterCombiningDatasets(OpRegistry& ops) {
  ops.Add<DatasetOp<ZipDataset>>("ZipDataset");
  ops.Add<DatasetOp<ConcatenateDataset>>("ConcatenateDataset");
  ops.Add<DatasetOp<DirectedInterleaveDataset>>("DirectedInterleaveDataset");
}

}  // namespace tensord
