#include "tensord/lib/kernels/data/sequence_datasets.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/log/log.h"
#include "absl/strings/match.h"
#include "tensord/lib/kernels/data/cursor.h"
#include "tensord/lib/kernels/data/dataset_op.h"
#include "tensord/platform/hash_table_room.h"
#include "tensord/platform/memory_limit.h"

namespace tensord {
namespace {

// The base of iterators whose only state is a count.
template <typename D>
class CountingReader : public SourceReader<D> {
 public:
  using SourceReader<D>::SourceReader;

  void Checkpoint(IteratorContext& context, IteratorState& state) final {
    SourceReader<D>::Checkpoint(context, state);
    state.Fields(count_);
    state.Expect(count_ >= 0 && count_ < std::numeric_limits<int64_t>::max() / 2);
  }

 protected:
  // Reads an element and counts it.
  absl::StatusOr<bool> Count(IteratorContext& context, Element& element) {
    absl::StatusOr<bool> found = this->input_.Next(context, element);
    if (found.value_or(false)) ++count_;
    return found;
  }

  // Reads on until the count has grown by `distance`. As in TensorFlow, after an error that starts
  // over from the next element.
  absl::StatusOr<bool> Skip(IteratorContext& context, int64_t distance) {
    const int64_t start = count_;
    Element skipped;
    absl::StatusOr<bool> found = true;
    while (count_ - start < distance && found.value_or(false)) found = Count(context, skipped);
    if (!found.ok() && !context.cancellation.cancelled()) count_ = start;
    return found;
  }

  int64_t count_ = 0;
};

// A negative count takes all.
struct TakeDataset final : Dataset {
  struct Reader final : CountingReader<TakeDataset> {
    using CountingReader::CountingReader;

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      return count_ == dataset_.count ? false : Count(context, element);
    }
    bool IsReady() override { return count_ != dataset_.count && input_.IsReady(); }
  };

  explicit TakeDataset(DatasetArgs& args) : Dataset(args.definition()), count(args.Int("count")) {
    const int64_t n = source()->cardinality();
    set_cardinality(n == kUnknown || count < 0 ? n : n == kInfinite ? count : std::min(n, count));
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<Reader>(context, *this);
  }

  absl::Status At(IteratorContext& context, int64_t index, Element& element) const override {
    RETURN_IF_ERROR(CheckIndex(context, index));
    return source()->At(context, index, element);
  }

  int64_t count;
};

// A negative count skips all.
struct SkipDataset final : Dataset {
  struct Reader final : CountingReader<SkipDataset> {
    using CountingReader::CountingReader;

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      if (dataset_.count < 0) return false;
      RETURN_IF_ERROR(Skip(context, dataset_.count - count_).status());
      return input_.Next(context, element);
    }
    bool IsReady() override { return count_ == dataset_.count && input_.IsReady(); }
  };

  explicit SkipDataset(DatasetArgs& args) : Dataset(args.definition()), count(args.Int("count")) {
    const int64_t n = source()->cardinality();
    set_cardinality(n < 0 ? n : count < 0 ? 0 : std::max<int64_t>(0, n - count));
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<Reader>(context, *this);
  }

  absl::Status At(IteratorContext& context, int64_t index, Element& element) const override {
    RETURN_IF_ERROR(CheckIndex(context, index));
    return source()->At(context, ScaledIndex(index, 1, count), element);
  }

  int64_t count;
};

struct ShardDataset final : Dataset {
  // Stands for the number of workers, until AutoShardDataset puts that in.
  static constexpr int64_t kHint = -1;

  struct Reader final : CountingReader<ShardDataset> {
    using CountingReader::CountingReader;

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      const int64_t num_shards = dataset_.num_shards;
      if (num_shards == kHint) {
        return FailedPrecondition("`tf.data.Dataset.shard(SHARD_HINT, ...)` can only be used in ",
                                  "a dataset that is distributed with AutoShardPolicy.HINT");
      }
      const int64_t distance = dataset_.index - count_ % num_shards;
      RETURN_IF_ERROR(Skip(context, distance < 0 ? distance + num_shards : distance).status());
      ASSIGN_OR_RETURN(const bool found, Count(context, element));
      if (!found || !dataset_.require_non_empty) return found;
      ASSIGN_OR_RETURN(const bool has_enough, Skip(context, num_shards - count_));
      if (!has_enough) {
        return InvalidArgument("Could not apply FILE based sharding: the dataset only has ", count_,
                               " file(s), which is not enough for the required ", num_shards,
                               " shards/workers.");
      }
      return true;
    }
  };

  explicit ShardDataset(DatasetArgs& args)
      : Dataset(args.definition()),
        num_shards(args.Int("num_shards")),
        index(args.Int("index")),
        require_non_empty(args.attrs().Bool("require_non_empty")) {
    if (num_shards == kHint) return;
    args.Require(num_shards > 0, "Number of shards must be greater than zero, not ", num_shards);
    args.Require(index >= 0 && index < num_shards, "Index must be between 0 and the number of ",
                 "shards, ", num_shards, ", but is ", index);
    const int64_t n = source()->cardinality();
    if (num_shards > 0) set_cardinality(n < 0 ? n : n / num_shards + (index < n % num_shards));
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<Reader>(context, *this);
  }

  absl::Status At(IteratorContext& context, int64_t position, Element& element) const override {
    RETURN_IF_ERROR(CheckIndex(context, position));
    return source()->At(context, ScaledIndex(position, num_shards, index), element);
  }

  int64_t num_shards;
  int64_t index;
  bool require_non_empty;
};

struct RepeatDataset final : Dataset {
  class Reader final : public Iterator {
   public:
    Reader(IteratorContext& context, const RepeatDataset& dataset) : dataset_(dataset) {
      if (dataset.count != 0) input_.Open(context, dataset.source());
    }

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      for (int64_t num_empty = 0; epoch_ != dataset_.count; ++num_empty) {
        absl::StatusOr<bool> found = input_.Next(context, element);
        if (found.value_or(true)) {
          is_fresh_ = false;
          return found;
        }
        if (dataset_.count < 0 && is_fresh_ && !OutlastsEmptyEpoch(context, num_empty)) break;
        ++epoch_;
        is_fresh_ = true;
        // TensorFlow starts an epoch after the last too, and any shuffle in it draws seeds.
        if (epoch_ != dataset_.count || !IsFused(context)) input_.Open(context, dataset_.source());
      }
      return false;
    }

    bool IsReady() override { return input_.IsReady(); }

    void Checkpoint(IteratorContext& context, IteratorState& state) override {
      input_.Checkpoint(context, state, dataset_.source());
      state.Fields(epoch_, is_fresh_);
      state.Expect(epoch_ >= 0 && epoch_ < std::numeric_limits<int64_t>::max() / 2);
    }

   private:
    // An epoch of the tf.data service is empty for a reader that comes late to it. TensorFlow's
    // fused shuffle goes on too, once it has had data, and for ever if no more comes.
    bool OutlastsEmptyEpoch(const IteratorContext& context, int64_t num_empty) const {
      constexpr int64_t kMaxEmptyEpochs = 100;
      if (IsFused(context) && epoch_ > 0 && num_empty < kMaxEmptyEpochs) return true;
      bool reads_service = false;
      dataset_.Walk([&](const Dataset& each) {
        reads_service = reads_service || absl::StartsWith(each.op(), "DataServiceDataset");
      });
      return reads_service && dataset_.cardinality() != 0;
    }

    bool IsFused(const IteratorContext& context) const {
      return context.pipeline.settings().fuses_shuffle_and_repeat &&
             absl::StartsWith(dataset_.source()->op(), "ShuffleDataset");
    }

    const RepeatDataset& dataset_;
    Cursor input_;
    int64_t epoch_ = 0;
    bool is_fresh_ = true;
  };

  explicit RepeatDataset(DatasetArgs& args) : Dataset(args.definition()), count(args.Int("count")) {
    set_cardinality(RepeatedCardinality(source()->cardinality(), count));
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<Reader>(context, *this);
  }

  absl::Status At(IteratorContext& context, int64_t index, Element& element) const override {
    RETURN_IF_ERROR(CheckIndex(context, index));
    return source()->At(context, index % source()->cardinality(), element);
  }

  int64_t count;
};

struct AssertCardinalityDataset final : Dataset {
  struct Reader final : CountingReader<AssertCardinalityDataset> {
    using CountingReader::CountingReader;

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      ASSIGN_OR_RETURN(const bool found, Count(context, element));
      const int64_t expected = dataset_.cardinality();
      if (found ? expected == kInfinite || count_ <= expected : count_ == expected) return found;
      return FailedPrecondition("Input dataset was expected to contain ", Elements(expected),
                                " but contained ", found ? "at least " : "only ", Elements(count_),
                                ".");
    }
    bool IsReady() override { return input_.IsReady(); }
  };

  static std::string Elements(int64_t count) {
    if (count == kInfinite) return "an infinite number of elements";
    return absl::StrCat(count, count == 1 ? " element" : " elements");
  }

  explicit AssertCardinalityDataset(DatasetArgs& args) : Dataset(args.definition()) {
    set_cardinality(args.Int("cardinality"));
    args.Require(cardinality() >= kUnknown, "There is no cardinality ", cardinality());
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<Reader>(context, *this);
  }

  absl::Status At(IteratorContext& context, int64_t index, Element& element) const override {
    RETURN_IF_ERROR(CheckIndex(context, index));
    absl::Status status = source()->At(context, index, element);
    if (!absl::IsOutOfRange(status)) return status;
    return FailedPrecondition("Input dataset was expected to contain ", Elements(cardinality()),
                              " but contained at most ", Elements(index), ".");
  }
};

struct IgnoreErrorsDataset final : Dataset {
  struct Reader final : SourceReader<IgnoreErrorsDataset> {
    using SourceReader::SourceReader;

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      while (true) {
        absl::StatusOr<bool> found = input_.Next(context, element);
        if (found.ok() || context.cancellation.cancelled()) return found;
        if (dataset_.log_warning) LOG(WARNING) << "A dataset passes over " << found.status();
      }
    }
  };

  explicit IgnoreErrorsDataset(DatasetArgs& args)
      : Dataset(args.definition()), log_warning(args.attrs().Bool("log_warning")) {}

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<Reader>(context, *this);
  }

  bool log_warning;
};

struct UniqueDataset final : Dataset {
  class Reader final : public SourceReader<UniqueDataset> {
   public:
    using SourceReader::SourceReader;

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      while (true) {
        absl::StatusOr<bool> found = input_.Next(context, element);
        if (!found.value_or(false)) return found;
        std::string key = KeyOf(element[0]);
        if (!HasRoomToInsert(seen_, 1, static_cast<double>(key.size())) && !seen_.contains(key)) {
          return OutOfMemory("remembering the elements of a unique dataset");
        }
        if (seen_.insert(std::move(key)).second) return true;
      }
    }

    void Checkpoint(IteratorContext& context, IteratorState& state) override {
      SourceReader::Checkpoint(context, state);
      std::vector<std::string> keys(seen_.begin(), seen_.end());
      state.Size(keys);
      for (std::string& key : keys) state.Fields(key);
      seen_.insert(keys.begin(), keys.end());
    }

   private:
    static std::string KeyOf(const Tensor& tensor) {
      std::string key = tensor.shape().ToString();
      if (IsPlain(tensor.dtype())) return key.append(tensor.data(), tensor.num_bytes());
      for (const std::string& text : tensor.span<std::string>()) {
        absl::StrAppend(&key, text.size(), ":", text);
      }
      return key;
    }

    absl::flat_hash_set<std::string> seen_;
  };

  explicit UniqueDataset(DatasetArgs& args) : Dataset(args.definition()) {
    const std::vector<DataType>& types = source()->types();
    args.Require(
        types.size() == 1 && TypeSet(kIndexTypes | Types<std::string>()).contains(types[0]),
        "UniqueDataset only supports inputs with a single int32, int64 or string component");
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<Reader>(context, *this);
  }
};

}  // namespace

void RegisterSequenceDatasets(OpRegistry& ops) {
  ops.Add<DatasetOp<TakeDataset>>("TakeDataset").Add<DatasetOp<SkipDataset>>("SkipDataset");
  ops.Add<DatasetOp<ShardDataset>>("ShardDataset").Add<DatasetOp<RepeatDataset>>("RepeatDataset");
  ops.Add<DatasetOp<AssertCardinalityDataset>>("AssertCardinalityDataset");
  ops.Add<DatasetOp<IgnoreErrorsDataset>>("IgnoreErrorsDataset");
  ops.Add<DatasetOp<UniqueDataset>>("UniqueDataset");
}

}  // namespace tensord
