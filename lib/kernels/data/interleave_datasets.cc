#include "tensord/lib/kernels/data/interleave_datasets.h"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "tensord/lib/kernels/data/cursor.h"
#include "tensord/lib/kernels/data/dataset_op.h"
#include "tensord/lib/kernels/data/map_function.h"
#include "tensord/lib/kernels/data/mapped_iterator.h"
#include "tensord/lib/kernels/data/read_ahead.h"
#include "tensord/lib/kernels/data/worker_threads.h"
#include "tensord/platform/memory_limit.h"

namespace tensord {
namespace {

// Takes blocks from a cycle of inner iterators in turn. The place of one that has ended is filled
// when the cycle comes back to it. An Inner is an Iterator.
template <typename Inner>
class CycleReader : public Iterator {
 public:
  CycleReader(int64_t cycle_length, int64_t block_length)
      : cycle_length_(cycle_length), block_length_(block_length) {}

  absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
    while (!input_ended_ || num_open_ > 0) {
      RETURN_IF_ERROR(context.cancellation.status());
      if (cycle_index_ == static_cast<int64_t>(cycle_.size())) {
        constexpr double kBytesPerIterator = 8 << 10;  // Rough: a long cycle adds many.
        if (!HasRoomFor(kBytesPerIterator)) return OutOfMemory("opening datasets to interleave");
        cycle_.emplace_back();
      }
      std::unique_ptr<Inner>& inner = cycle_[cycle_index_];
      if (inner == nullptr && !input_ended_) {
        ASSIGN_OR_RETURN(inner, OpenNext(context));
        input_ended_ = inner == nullptr;
        if (inner != nullptr) ++num_open_;
      }
      ASSIGN_OR_RETURN(const bool should_read,
                       inner != nullptr ? ShouldReadCurrent(context) : false);
      if (should_read) {
        element.clear();
        absl::StatusOr<bool> found = inner->Next(context, element);
        if (found.value_or(true)) {
          if ((found.ok() || counts_errors()) && ++num_taken_ >= block_length_) AdvanceInCycle();
          return found;
        }
        inner = nullptr;
        --num_open_;
      }
      AdvanceInCycle();
    }
    return false;
  }

  bool IsReady() override {
    return cycle_index_ < static_cast<int64_t>(cycle_.size()) && cycle_[cycle_index_] &&
           cycle_[cycle_index_]->IsReady();
  }

  void Checkpoint(IteratorContext& context, IteratorState& state) override {
    state.Fields(cycle_index_, num_taken_, input_ended_);
    state.Size(cycle_);
    const auto size = static_cast<int64_t>(cycle_.size());
    state.Expect(size <= cycle_length_ && cycle_index_ >= 0 && cycle_index_ <= size &&
                 num_taken_ >= 0 && num_taken_ < block_length_);
    num_open_ = 0;
    for (std::unique_ptr<Inner>& inner : cycle_) {
      CheckpointInner(context, state, inner);
      if (inner != nullptr) ++num_open_;
    }
  }

 protected:
  // Null at the end of the input.
  virtual absl::StatusOr<std::unique_ptr<Inner>> OpenNext(IteratorContext& context) = 0;
  virtual std::unique_ptr<Inner> MakeInner(IteratorContext& context,
                                           absl::StatusOr<Element> args) = 0;
  // Whether the iterator at `cycle_index_` should be read, or else passed over.
  virtual absl::StatusOr<bool> ShouldReadCurrent(IteratorContext& /*context*/) { return true; }
  // Whether an error takes the place of an element in its block.
  virtual bool counts_errors() const { return false; }

  void CheckpointInner(IteratorContext& context, IteratorState& state,
                       std::unique_ptr<Inner>& inner) {
    bool is_open = inner != nullptr;
    state.Fields(is_open);
    if (!is_open || !state.ok()) return;
    if (state.restoring()) inner = MakeInner(context, Element());
    inner->Checkpoint(context, state);
  }

  const int64_t cycle_length_;
  std::vector<std::unique_ptr<Inner>> cycle_;  // It grows as it is filled.
  int64_t cycle_index_ = 0;
  int64_t num_open_ = 0;
  bool input_ended_ = false;

 private:
  void AdvanceInCycle() {
    num_taken_ = 0;
    ++cycle_index_;
    if (cycle_index_ >= (input_ended_ ? static_cast<int64_t>(cycle_.size()) : cycle_length_))
      cycle_index_ = 0;
  }

  const int64_t block_length_;
  int64_t num_taken_ = 0;
};

// FlatMapDataset has a cycle of one.
struct InterleaveDataset : Dataset {
  class Reader final : public CycleReader<MappedIterator> {
   public:
    Reader(IteratorContext& context, const InterleaveDataset& dataset)
        : CycleReader(dataset.cycle_length, dataset.block_length),
          dataset_(dataset),
          input_(context, dataset.source()) {}

    void Checkpoint(IteratorContext& context, IteratorState& state) override {
      input_.Checkpoint(context, state, dataset_.source());
      CycleReader::Checkpoint(context, state);
    }

   private:
    absl::StatusOr<std::unique_ptr<MappedIterator>> OpenNext(IteratorContext& context) override {
      Element args;
      ASSIGN_OR_RETURN(const bool found, input_.Next(context, args));
      if (!found) return nullptr;
      std::unique_ptr<MappedIterator> inner = MakeInner(context, std::move(args));
      RETURN_IF_ERROR(inner->Start(context));
      return inner;
    }

    std::unique_ptr<MappedIterator> MakeInner(IteratorContext& /*context*/,
                                              absl::StatusOr<Element> args) override {
      return std::make_unique<MappedIterator>(dataset_.function, std::move(args));
    }

    const InterleaveDataset& dataset_;
    Cursor input_;
  };

  explicit InterleaveDataset(DatasetArgs& args) : InterleaveDataset(args, AvailableCpus) {}

  InterleaveDataset(DatasetArgs& args, absl::FunctionRef<int64_t()> tuned_cycle_length)
      : Dataset(args.definition()), function(args.Function("f", "other_arguments")) {
    if (!args.Has("cycle_length")) return;
    cycle_length = args.Int("cycle_length");
    if (cycle_length == kAutotune) cycle_length = tuned_cycle_length();
    block_length = args.Int("block_length");
    args.Require(cycle_length > 0, "`cycle_length` must be > 0");
    args.Require(block_length > 0, "`block_length` must be > 0");
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<Reader>(context, *this);
  }

  DatasetFunction function;
  int64_t cycle_length = 1;
  int64_t block_length = 1;
};

// The same order, but each inner iterator is read ahead, from before it joins the cycle.
struct ParallelInterleaveDataset final : InterleaveDataset {
  // A bound on the inner iterators, which are all opened at the start however few are read.
  static constexpr int64_t kMaxOpen = 1 << 16;

  class Reader final : public CycleReader<ReadAhead> {
   public:
    Reader(IteratorContext& context, const ParallelInterleaveDataset& dataset)
        : CycleReader(dataset.cycle_length, dataset.block_length),
          dataset_(dataset),
          deterministic_(!dataset.is_sloppy && dataset.determinism.In(context.pipeline)),
          options_(dataset.buffer),
          input_(context, dataset.source(), InputOptions()) {
      const int64_t threads = dataset.parallelism != kAutotune
                                  ? dataset.parallelism
                                  : context.pipeline.settings().parallelism;
      options_.shared_workers = std::make_shared<WorkerThreads>(
          context.pipeline.pool(), std::min(threads, ReadAhead::kMaxParallelism));
    }

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      if (!is_running_) {
        for (const auto& inner : cycle_) {
          if (inner != nullptr) inner->Start(context);
        }
        for (const auto& inner : upcoming_) inner->Start(context);
        while (cycle_.empty() && num_upcoming() < cycle_length_) {
          ASSIGN_OR_RETURN(const bool found, OpenUpcoming(context));
          if (!found) break;
        }
        is_running_ = true;
      }
      while (num_open_ + num_upcoming() < cycle_length_ + dataset_.num_early && input_.IsReady()) {
        RETURN_IF_ERROR(OpenUpcoming(context).status());
      }
      return CycleReader::Next(context, element);
    }

    bool IsReady() override { return is_running_ && CycleReader::IsReady(); }

    void Checkpoint(IteratorContext& context, IteratorState& state) override {
      is_running_ = false;
      input_.Checkpoint(context, state);
      CycleReader::Checkpoint(context, state);
      state.Size(upcoming_);
      for (std::unique_ptr<ReadAhead>& inner : upcoming_) {
        CheckpointInner(context, state, inner);
        state.Expect(inner != nullptr);
      }
    }

   private:
    static ReadAhead::Options InputOptions() {
      ReadAhead::Options options;
      options.capacity = 2;
      return options;
    }

    int64_t num_upcoming() const { return static_cast<int64_t>(upcoming_.size()); }

    // An error of the input becomes an iterator too, and so keeps its place.
    absl::StatusOr<bool> OpenUpcoming(IteratorContext& context) {
      Element args;
      const absl::StatusOr<bool> found = input_.Next(context, args);
      if (!found.value_or(true)) return false;
      if (!found.ok()) RETURN_IF_ERROR(context.cancellation.status());
      upcoming_.push_back(found.ok() ? MakeInner(context, std::move(args))
                                     : MakeInner(context, found.status()));
      upcoming_.back()->Start(context);
      return true;
    }

    absl::StatusOr<std::unique_ptr<ReadAhead>> OpenNext(IteratorContext& context) override {
      if (upcoming_.empty()) RETURN_IF_ERROR(OpenUpcoming(context).status());
      if (upcoming_.empty()) return nullptr;
      std::unique_ptr<ReadAhead> inner = std::move(upcoming_.front());
      upcoming_.pop_front();
      return inner;
    }

    std::unique_ptr<ReadAhead> MakeInner(IteratorContext& context,
                                         absl::StatusOr<Element> args) override {
      Cursor mapped(dataset_, std::make_unique<MappedIterator>(dataset_.function, std::move(args)));
      return std::make_unique<ReadAhead>(context, std::move(mapped), options_);
    }

    absl::StatusOr<bool> ShouldReadCurrent(IteratorContext& context) override {
      if (deterministic_) return true;
      const auto has_outcome = [](const auto& inner) { return inner && inner->HasOutcome(); };
      const bool has_vacancy = !input_ended_ && num_open_ < cycle_length_;
      MutexLock lock(options_.shared_workers->mu());
      RETURN_IF_ERROR(options_.shared_workers->Await(context.cancellation, [&] {
        return has_vacancy || has_outcome(cycle_[cycle_index_]) ||
               std::any_of(cycle_.begin(), cycle_.end(), has_outcome);
      }));
      return has_outcome(cycle_[cycle_index_]);
    }

    bool counts_errors() const override { return true; }

    const ParallelInterleaveDataset& dataset_;
    const bool deterministic_;
    ReadAhead::Options options_;
    ReadAhead input_;
    std::deque<std::unique_ptr<ReadAhead>> upcoming_;
    bool is_running_ = false;
  };

  // The cycle's length decides the order of the elements, so it must be what TensorFlow chooses.
  static int64_t TunedCycleLength(DatasetArgs& args) {
    if (!args.Has("num_parallel_calls")) return AvailableCpus();
    const int64_t parallelism = ReadParallelism(args);
    if (parallelism == kAutotune) return (AvailableCpus() + 2) / 3;
    return std::min<int64_t>(parallelism, AvailableCpus());
  }

  explicit ParallelInterleaveDataset(DatasetArgs& args)
      : InterleaveDataset(args, [&args] { return TunedCycleLength(args); }),
        parallelism(cycle_length),
        num_early(cycle_length),
        determinism(args.attrs()),
        is_sloppy(args.Flag("sloppy")) {
    const bool is_legacy = !args.Has("num_parallel_calls");
    if (!is_legacy) parallelism = ReadParallelism(args);
    args.Require(parallelism <= cycle_length,
                 "num_parallel_calls must less than or equal to cycle_length.");
    if (args.Has("buffer_output_elements")) {
      const int64_t size = args.Int("buffer_output_elements");
      const int64_t early = args.Int("prefetch_input_elements");
      args.Require(size > 0 || size == kAutotune, "`buffer_output_elements` must be > 0");
      args.Require(early >= 0 || early == kAutotune, "`prefetch_input_elements` must be >= 0");
      // Python gives the older ops a default of two blocks, which is too few for small elements.
      (is_legacy ? buffer.min_capacity : buffer.capacity) = size;
      if (early != kAutotune) num_early = std::min(early, kMaxOpen);
    }
    if (cycle_length > kMaxOpen) {
      args.Reject(ResourceExhausted("A parallel cycle_length may be at most ", kMaxOpen));
    }
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<Reader>(context, *this);
  }

  int64_t parallelism;
  int64_t num_early;  // How many inner iterators start before they have a place in the cycle.
  Determinism determinism;
  bool is_sloppy;
  ReadAhead::Options buffer;
};

}  // namespace

void RegisterInterleaveDatasets(OpRegistry& ops) {
  ops.Add<DatasetOp<InterleaveDataset>>("FlatMapDataset");
  ops.Add<DatasetOp<InterleaveDataset>>("InterleaveDataset");
  for (const char* op :
       {"ParallelInterleaveDataset", "ParallelInterleaveDatasetV2", "ParallelInterleaveDatasetV3",
        "ParallelInterleaveDatasetV4", "LegacyParallelInterleaveDatasetV2"}) {
    ops.Add<DatasetOp<ParallelInterleaveDataset>>(op);
  }
}

}  // namespace tensord
