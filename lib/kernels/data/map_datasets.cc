#include "tensord/lib/kernels/data/map_datasets.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/kernels/data/cursor.h"
#include "tensord/lib/kernels/data/dataset_op.h"
#include "tensord/lib/kernels/data/map_function.h"
#include "tensord/lib/kernels/data/read_ahead.h"

namespace tensord {
namespace {

absl::Status MapAt(const MapFunction& function, const Dataset& source, IteratorContext& context,
                   int64_t index, Element& element) {
  RETURN_IF_ERROR(source.At(context, index, element));
  ASSIGN_OR_RETURN(const bool found, function(context, element));
  return found ? absl::OkStatus() : OutOfRange("The function of a map has ended the sequence");
}

struct MapDataset final : Dataset {
  struct Reader final : SourceReader<MapDataset> {
    using SourceReader::SourceReader;

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      absl::StatusOr<bool> found = input_.Next(context, element);
      return found.value_or(false) ? dataset_.function(context, element) : found;
    }
  };

  explicit MapDataset(DatasetArgs& args)
      : Dataset(args.definition()),
        function(args),
        is_synchronous(args.attrs().Bool("force_synchronous")) {
    set_cardinality(function.Cardinality(source()->cardinality()));
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    const Pipeline& pipeline = context.pipeline;
    if (is_synchronous || !pipeline.settings().parallelizes_maps ||
        !FindStatefulOp(*this, pipeline.ops()).empty()) {
      return std::make_unique<Reader>(context, *this);
    }
    ReadAhead::Options options;
    options.parallelism = kAutotune;
    options.threads = ReadAhead::Threads::kOnceSlow;
    return std::make_unique<ReadAhead>(context, source(), options, std::cref(function));
  }

  absl::Status At(IteratorContext& context, int64_t index, Element& element) const override {
    RETURN_IF_ERROR(CheckIndex(context, index));
    return MapAt(function, *source(), context, index, element);
  }

  MapFunction function;
  bool is_synchronous;
};

struct ParallelMapDataset final : Dataset {
  explicit ParallelMapDataset(DatasetArgs& args)
      : Dataset(args.definition()),
        function(args),
        parallelism(ReadParallelism(args)),
        determinism(args.attrs()) {
    set_cardinality(function.Cardinality(source()->cardinality()));
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    ReadAhead::Options options;
    options.parallelism = options.capacity = parallelism;
    options.deterministic = determinism.In(context.pipeline);
    // Calls with side effects may be waiting for each other.
    if (!context.pipeline.settings().has_side_effects) {
      options.threads = ReadAhead::Threads::kUnlessQuick;
    }
    return std::make_unique<ReadAhead>(context, source(), options, std::cref(function));
  }

  absl::Status At(IteratorContext& context, int64_t index, Element& element) const override {
    RETURN_IF_ERROR(CheckIndex(context, index));
    return MapAt(function, *source(), context, index, element);
  }

  MapFunction function;
  int64_t parallelism;
  Determinism determinism;
};

// TakeWhileDataset ends at the first element that FilterDataset would drop.
struct FilterDataset final : Dataset {
  struct Reader final : SourceReader<FilterDataset> {
    using SourceReader::SourceReader;

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      do {
        absl::StatusOr<bool> found = input_.Next(context, element);
        if (!found.value_or(false)) return found;
        ASSIGN_OR_RETURN(const Tensor keep, dataset_.predicate.CallForScalar(
                                                context, element, DataType::kBool, "`predicate`"));
        if (keep.scalar<bool>()) return true;
      } while (!dataset_.is_take_while);
      return false;
    }
  };

  explicit FilterDataset(DatasetArgs& args)
      : Dataset(args.definition()),
        predicate(args.Function("predicate", "other_arguments")),
        is_take_while(op() == "TakeWhileDataset") {}

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<Reader>(context, *this);
  }

  DatasetFunction predicate;
  bool is_take_while;
};

// The function takes the state and an element, and returns the same.
struct ScanDataset final : Dataset {
  class Reader final : public SourceReader<ScanDataset> {
   public:
    using SourceReader::SourceReader;

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      absl::StatusOr<bool> found = input_.Next(context, element);
      if (!found.value_or(false)) return found;
      element.insert(element.begin(), state_.begin(), state_.end());
      found = dataset_.function(context, element);
      if (!found.value_or(false)) return found;
      const auto end_of_state =
          element.begin() + static_cast<int64_t>(std::min(state_.size(), element.size()));
      Element state(element.begin(), end_of_state);
      RETURN_IF_ERROR(CheckTypes(state, dataset_.state_types, "the state of scan_func"));
      state_ = std::move(state);
      element.erase(element.begin(), end_of_state);
      return true;
    }

    void Checkpoint(IteratorContext& context, IteratorState& state) override {
      SourceReader::Checkpoint(context, state);
      state.Fields(state_);
    }

   private:
    Element state_{dataset_.initial_state};
  };

  explicit ScanDataset(DatasetArgs& args)
      : Dataset(args.definition()),
        function(args),
        initial_state(args.List("initial_state").begin(), args.List("initial_state").end()),
        state_types(args.attrs().TypeList("Tstate")) {
    set_cardinality(function.Cardinality(source()->cardinality()));
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<Reader>(context, *this);
  }

  MapFunction function;
  Element initial_state;
  std::vector<DataType> state_types;
};

}  // namespace

void RegisterMapDatasets(OpRegistry& ops) {
  ops.Add<DatasetOp<MapDataset>>("MapDataset");
  ops.Add<DatasetOp<ParallelMapDataset>>("ParallelMapDataset");
  ops.Add<DatasetOp<ParallelMapDataset>>("ParallelMapDatasetV2");
  ops.Add<DatasetOp<FilterDataset>>("FilterDataset");
  ops.Add<DatasetOp<FilterDataset>>("TakeWhileDataset");
  ops.Add<DatasetOp<ScanDataset>>("ScanDataset");
}

}  // namespace tensord
