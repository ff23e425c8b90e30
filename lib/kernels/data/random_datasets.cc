#include "tensord/lib/kernels/data/random_datasets.h"

#include <cstddef>
#include <cstdint>
#include <deque>
#include <limits>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "tensord/lib/framework/resource_handle.h"
#include "tensord/lib/framework/tensor_footprint.h"
#include "tensord/lib/kernels/data/cursor.h"
#include "tensord/lib/kernels/data/dataset_op.h"
#include "tensord/lib/kernels/data/seeded_dataset.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

// With a count it repeats too. No element of one epoch comes among those of another.
struct ShuffleDataset final : SeededDataset {
  class Reader final : public Iterator {
   public:
    Reader(IteratorContext& /*context*/, const ShuffleDataset& dataset)
        : dataset_(dataset), words_(dataset.NextStream()) {}

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      RETURN_IF_ERROR(Fill(context));
      while (buffer_.empty()) {
        if (epoch_ == dataset_.count || (is_fresh_ && epoch_ > 0)) return false;
        if (epoch_++ > 0) words_ = dataset_.NextStream();
        is_fresh_ = true;
        input_.Open(context, dataset_.source());
        RETURN_IF_ERROR(Fill(context));
      }
      is_fresh_ = false;
      std::swap(buffer_[words_.Next() % buffer_.size()], buffer_.front());
      element = std::move(buffer_.front());
      buffer_.pop_front();
      return true;
    }

    void Checkpoint(IteratorContext& context, IteratorState& state) override {
      input_.Checkpoint(context, state, dataset_.source());
      words_.Checkpoint(state);
      state.Fields(epoch_, is_fresh_);
      state.Expect(epoch_ >= 0 && epoch_ < std::numeric_limits<int64_t>::max() / 2);
      state.Size(buffer_);
      for (Element& element : buffer_) state.Fields(element);
    }

   private:
    absl::Status Fill(IteratorContext& context) {
      while (input_.is_open() && buffer_.size() < dataset_.buffer_size) {
        Element element;
        ASSIGN_OR_RETURN(const bool found, input_.Next(context, element));
        if (!found) continue;
        buffer_.push_back(std::move(element));
        RETURN_IF_ERROR(CheckRoomFor(buffer_.back(), "filling a shuffle buffer"));
      }
      return absl::OkStatus();
    }

    const ShuffleDataset& dataset_;
    Cursor input_;
    SeededWords words_;
    std::deque<Element> buffer_;
    int64_t epoch_ = 0;  // How many have begun.
    bool is_fresh_ = true;
  };

  explicit ShuffleDataset(DatasetArgs& args)
      : SeededDataset(args, args.attrs().Bool("reshuffle_each_iteration")),
        count(args.Has("count") ? args.Int("count") : 1) {
    const int64_t size = args.Int("buffer_size");
    args.Require(size > 0 || size == kUnknown,
                 "buffer_size must be greater than zero or UNKNOWN_CARDINALITY");
    args.Require(count > 0 || count == -1, "count must be greater than zero or -1");
    if (size > 0) buffer_size = size;
    set_cardinality(count < 0 ? kInfinite : RepeatedCardinality(source()->cardinality(), count));
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<Reader>(context, *this);
  }

  absl::Status At(IteratorContext& context, int64_t index, Element& element) const override {
    RETURN_IF_ERROR(CheckIndex(context, index));
    ASSIGN_OR_RETURN(const int64_t position, PositionAt(context, index));
    return source()->At(context, position, element);
  }

  // As in TensorFlow, random access sees one whole permutation, whatever the buffer's size.
  absl::StatusOr<int64_t> PositionAt(const IteratorContext& context, int64_t index) const {
    const int64_t n = source()->cardinality();
    MutexLock lock(positions_mu);
    if (positions.empty()) {
      if (!HasRoomFor(static_cast<double>(n) * sizeof(int64_t))) {
        return OutOfMemory("shuffling the positions of a dataset");
      }
      std::vector<int64_t> shuffled(n);
      std::iota(shuffled.begin(), shuffled.end(), 0);
      SeededWords words = FirstStream();
      for (int64_t i = 0; i < n; ++i) {
        if (context.cancellation.cancelled()) return context.cancellation.status();
        std::swap(shuffled[i], shuffled[i + words.Next() % (n - i)]);
      }
      positions = std::move(shuffled);
    }
    return positions[index % n];
  }

  int64_t count;
  size_t buffer_size = std::numeric_limits<size_t>::max();
  mutable Mutex positions_mu;
  mutable std::vector<int64_t> positions ABSL_GUARDED_BY(positions_mu);
};

struct RandomDataset final : SeededDataset {
  class Reader final : public Iterator {
   public:
    explicit Reader(const SeededWords& words) : words_(words) {}

    absl::StatusOr<bool> Next(IteratorContext& /*context*/, Element& element) override {
      element.push_back(Tensor::Scalar<int64_t>(words_.Next()));
      return true;
    }
    bool IsReady() override { return true; }
    void Checkpoint(IteratorContext& /*context*/, IteratorState& state) override {
      words_.Checkpoint(state);
    }

   private:
    SeededWords words_;
  };

  explicit RandomDataset(DatasetArgs& args)
      : SeededDataset(args, args.attrs().Has("rerandomize_each_iteration") &&
                                args.attrs().Bool("rerandomize_each_iteration")) {
    set_cardinality(kInfinite);
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& /*context*/) const override {
    return std::make_unique<Reader>(NextStream());
  }
};

// A handle that leads nowhere, which tells a dataset to keep its own seeds, cache or count.
struct DummyHandle {
  absl::StatusOr<Tensor> operator()(Context& context) const {
    return Tensor::Scalar(ResourceHandle({context.device().name, "", "", "", {}}));
  }
};

}  // namespace

void RegisterRandomDatasets(OpRegistry& ops) {
  for (const char* op : {"ShuffleDataset", "ShuffleDatasetV3", "ShuffleAndRepeatDataset",
                         "ShuffleAndRepeatDatasetV2"}) {
    ops.Add<DatasetOp<ShuffleDataset>>(op);
  }
  ops.Add<DatasetOp<RandomDataset>>("RandomDataset");
  ops.Add<DatasetOp<RandomDataset>>("RandomDatasetV2");
  for (const char* op : {"DummySeedGenerator", "DummyMemoryCache", "DummyIterationCounter"}) {
    ops.Add<DummyHandle>(op);
  }
}

}  // namespace tensord
