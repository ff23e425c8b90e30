#include "tensord/lib/kernels/data/global_shuffle_dataset.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "tensord/lib/kernels/data/cursor.h"
#include "tensord/lib/kernels/data/list_dataset.h"
#include "tensord/lib/kernels/data/read_ahead.h"
#include "tensord/lib/kernels/data/seeded_dataset.h"
#include "tensord/lib/kernels/random/index_permutation.h"

namespace tensord {
namespace {

constexpr int kRounds = 8;

// Those for which the element at an index is the one that an iterator gives there.
constexpr std::string_view kShufflable[] = {"AssertCardinalityDataset",
                                            "BatchDatasetV2",
                                            "CacheDataset",
                                            "CacheDatasetV2",
                                            "ConcatenateDataset",
                                            "GlobalShuffleDataset",
                                            "ListDataset",
                                            "MapDataset",
                                            "OptionsDataset",
                                            "ParallelMapDataset",
                                            "ParallelMapDatasetV2",
                                            "PrefetchDataset",
                                            "RangeDataset",
                                            "RepeatDataset",
                                            "ShardDataset",
                                            "SkipDataset",
                                            "TakeDataset",
                                            "TensorDataset",
                                            "TensorSliceDataset",

                                            "ZipDataset"};

// Judges this one dataset, and not its sources.
absl::Status CheckShufflable(const Dataset& dataset) {
  const std::string& op = dataset.op();
  const std::vector<Tensor>& inputs = dataset.definition().inputs;
  const bool is_file_cache =
      absl::StartsWith(op, "CacheDataset") && !inputs[1].scalar<std::string>().empty();
  if (is_file_cache || !absl::c_linear_search(kShufflable, op)) {
    return FailedPrecondition(op, " does not support random access.");
  }
  if (op == "BatchDatasetV2" && !inputs[2].scalar<bool>()) {
    return FailedPrecondition(op,
                              " does not support global shuffling with `drop_remainder=False`.");
  }
  if (op == "RepeatDataset" && inputs[1].scalar<int64_t>() <= 0) {
    return FailedPrecondition("`repeat(", inputs[1].scalar<int64_t>(),
                              ")` does not support random access of tf.data datasets.");
  }
  if (op == "SkipDataset" && inputs[1].scalar<int64_t>() < 0) {
    return FailedPrecondition("Global shuffling does not support empty dataset or skipping the ",
                              "entire dataset. Got skip(", inputs[1].scalar<int64_t>(), ").");
  }
  if ((op == "RepeatDataset" || op == "ConcatenateDataset") &&
      dataset.source()->cardinality() < 0) {
    return FailedPrecondition("Global shuffling requires finite cardinalities, but the input of ",
                              op, " has cardinality ", dataset.source()->cardinality());
  }
  return absl::OkStatus();
}

// The numbers below `size`.
struct Positions final : IndexedDataset {
  explicit Positions(int64_t size)
      : IndexedDataset({ListDataset::MakeKind({DataType::kInt64}, {std::nullopt}), {}, {}, {}}) {
    set_cardinality(size);
  }

  absl::Status Get(IteratorContext& /*context*/, int64_t index, Element& element) const override {
    element.push_back(Tensor::Scalar(index));
    return absl::OkStatus();
  }
};

class GlobalShuffleDataset final : public SeededDataset {
 public:
  explicit GlobalShuffleDataset(DatasetArgs& args)
      : SeededDataset(args, args.attrs().Bool("reshuffle_each_iteration")) {
    source()->Walk([&](const Dataset& dataset) {
      args.Reject(
          WithPrefix("`global_shuffle` requires all upstream transformations be compatible "
                     "with random access. Got: ",
                     CheckShufflable(dataset)));
    });
    set_cardinality(source()->cardinality());
    args.Require(cardinality() > 0, "`global_shuffle` requires the input dataset to have a ",
                 "non-empty finite cardinality. Got cardinality ", cardinality());
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<Reader>(context, *this);
  }

  // Only a pass has a key.
  absl::Status At(IteratorContext& context, int64_t index, Element& element) const override {
    if (context.shuffle_keys == nullptr) return Dataset::At(context, index, element);
    RETURN_IF_ERROR(CheckIndex(context, index));
    const IndexPermutation permutation(context.shuffle_keys->at(this), cardinality() - 1, kRounds);
    return source()->At(context, static_cast<int64_t>(permutation(index)), element);
  }

 private:
  class Reader final : public Iterator {
   public:
    Reader(IteratorContext& context, const GlobalShuffleDataset& dataset)
        : dataset_(dataset), positions_(std::make_shared<Positions>(dataset.cardinality())) {
      bool wants_threads = context.pipeline.settings().parallelizes_maps;
      bool needs_order = false;
      dataset.Walk([&](const Dataset& each) {
        if (const auto* shuffle = dynamic_cast<const GlobalShuffleDataset*>(&each)) {
          shuffles_.push_back(shuffle);
          keys_[shuffle] = shuffle->NextKey();
        }
        const bool is_parallel = absl::StartsWith(each.op(), "ParallelMap");
        wants_threads = wants_threads || is_parallel;
        needs_order =
            needs_order || (!is_parallel && !FindStatefulOp(each, context.pipeline.ops()).empty());
      });
      is_parallel_ = wants_threads && !needs_order;
      if (!is_parallel_) {
        input_ = positions_->MakeIterator(context);
        return;
      }
      ReadAhead::Options options;
      options.parallelism = kAutotune;
      options.threads = ReadAhead::Threads::kOnceSlow;
      input_ = std::make_unique<ReadAhead>(
          context, positions_, options,
          [this](IteratorContext& reading, Element& element) { return Fetch(reading, element); });
    }

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      absl::StatusOr<bool> found = input_->Next(context, element);
      return is_parallel_ || !found.value_or(false) ? found : Fetch(context, element);
    }

    bool IsReady() override { return is_parallel_ && input_->IsReady(); }

    void Checkpoint(IteratorContext& context, IteratorState& state) override {
      state.Tag(is_parallel_ ? "parallel" : "sequential");
      input_->Checkpoint(context, state);
      for (const Dataset* shuffle : shuffles_) {
        for (uint32_t& word : keys_.at(shuffle)) {
          int64_t wide = word;
          state.Fields(wide);
          if (state.restoring()) word = static_cast<uint32_t>(wide);
        }
      }
    }

   private:
    // Replaces a position with the element there.
    absl::StatusOr<bool> Fetch(IteratorContext context, Element& element) const {
      const int64_t index = element[0].scalar<int64_t>();
      element.clear();
      context.shuffle_keys = &keys_;
      const absl::Status status = dataset_.At(context, index, element);
      if (absl::IsOutOfRange(status)) return false;
      RETURN_IF_ERROR(status);
      return true;
    }

    const GlobalShuffleDataset& dataset_;
    const DatasetPtr positions_;
    std::vector<const Dataset*> shuffles_;  // This one and those that it reads from.
    ShuffleKeys keys_;
    bool is_parallel_ = false;
    std::unique_ptr<Iterator> input_;  // Last, so that its threads end first.
  };

  IndexPermutation::Key NextKey() const {
    const SeededWords first = NextStream();
    return {static_cast<uint32_t>(first.seed()), static_cast<uint32_t>(first.seed2()),
            static_cast<uint32_t>(NextStream().seed())};
  }
};

}  // namespace

void RegisterGlobalShuffleDataset(OpRegistry& ops) {
  ops.Add<DatasetOp<GlobalShuffleDataset>>("GlobalShuffleDataset");
}

}  // namespace tensord
