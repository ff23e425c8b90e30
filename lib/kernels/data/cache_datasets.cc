#include "tensord/lib/kernels/data/cache_datasets.h"

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tensord/lib/framework/tensor_footprint.h"
#include "tensord/lib/kernels/data/cursor.h"
#include "tensord/lib/kernels/data/dataset_op.h"
#include "tensord/lib/kernels/data/file_cache.h"
#include "tensord/lib/kernels/data/monitor.h"
#include "tensord/lib/kernels/data/pipeline_run.h"
#include "tensord/platform/exception_status.h"
#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

using Elements = std::vector<Element>;

void CheckpointElements(IteratorState& state, Elements& elements) {
  state.Size(elements);
  for (Element& element : elements) state.Fields(element);
}

// Random access to any dataset: its elements up to the furthest that was asked for. They come from
// a pass of its own, which outlasts the step that starts it.
class CachedHead : public Monitor {
 public:
  absl::Status At(IteratorContext& context, const DatasetPtr& source, int64_t index,
                  Element& element) {
    MutexLock lock(mu_);
    const auto is_cached = [&] { return static_cast<size_t>(index) < elements_.size(); };
    while (!is_cached()) {
      RETURN_IF_ERROR(Await(context.cancellation, [&] { return !is_reading_ || is_cached(); }));
      if (is_cached()) break;
      ASSIGN_OR_RETURN(const bool found, ReadOne(context, source));
      if (!found) return IndexOutOfRange(index, static_cast<int64_t>(elements_.size()));
    }
    element = elements_[index];
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<bool> ReadOne(IteratorContext& context, const DatasetPtr& source)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    if (run_ == nullptr) {
      const StepContext step = context.pipeline.Step(context.cancellation);
      run_ = PipelineRun::Start(Context(step, context.pipeline.device(), {}, {}, {}), source);
    }
    Element element;
    absl::StatusOr<bool> found;
    is_reading_ = true;
    {
      const MutexUnlock unlock(mu_);
      found = CatchExceptions([&] { return run_->Next(context.cancellation, element); });
    }
    is_reading_ = false;
    Notify();
    if (!found.value_or(false)) return found;
    elements_.push_back(std::move(element));
    RETURN_IF_ERROR(CheckRoomFor(elements_.back(), "caching a dataset"));
    return true;
  }

  // Guarded by the lock.
  std::shared_ptr<PipelineRun> run_;
  Elements elements_;
  bool is_reading_ = false;
};

// In memory if it has no file name. The first pass that reaches the end fills the cache.
class CacheDataset final : public Dataset {
 public:
  explicit CacheDataset(DatasetArgs& args)
      : Dataset(args.definition()), filename_(args.String("filename")) {
    set_cardinality(source()->cardinality());
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    if (filename_.empty()) return std::make_unique<Reader>(context, *this);
    return std::make_unique<FileCacheIterator>(source(), filename_);
  }

  absl::Status At(IteratorContext& context, int64_t index, Element& element) const override {
    if (!filename_.empty()) return Dataset::At(context, index, element);
    if (index < 0 || (cardinality() >= 0 && index >= cardinality())) {
      return IndexOutOfRange(index, cardinality());
    }
    return Head().At(context, source(), index, element);
  }

  bool has_memory() const override { return filename_.empty(); }
  void Checkpoint(IteratorState& state) const override {
    const std::shared_ptr<const Elements> whole = Cached();
    bool is_filled = whole != nullptr;
    state.Fields(is_filled);
    if (!is_filled) return;
    Elements elements = state.restoring() ? Elements() : *whole;
    CheckpointElements(state, elements);
    if (state.restoring() && state.ok()) Fill(std::move(elements));
  }

 private:
  class Reader final : public Iterator {
   public:
    Reader(IteratorContext& context, const CacheDataset& dataset)
        : dataset_(dataset), cached_(dataset.Cached()), reads_cache_(cached_ != nullptr) {
      if (!reads_cache_) input_.Open(context, dataset.source());
    }

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      if (reads_cache_) {
        if (!IsReady()) return false;
        element = (*cached_)[index_++];
        return true;
      }
      ASSIGN_OR_RETURN(const bool found, input_.Next(context, element));
      if (found) {
        RETURN_IF_ERROR(CheckRoomFor(element, "caching a dataset"));
        seen_.push_back(element);
        ++index_;
      }
      // A reader that knows how many elements there are may never ask for one more.
      if (!found || index_ == dataset_.cardinality()) dataset_.Fill(std::exchange(seen_, {}));
      return found;
    }

    bool IsReady() override {
      if (reads_cache_ && cached_ == nullptr) cached_ = dataset_.Cached();  // After a restore.
      return reads_cache_ && cached_ != nullptr && static_cast<size_t>(index_) < cached_->size();
    }

    void Checkpoint(IteratorContext& context, IteratorState& state) override {
      state.Fields(reads_cache_, index_);
      state.Expect(index_ >= 0 && index_ < std::numeric_limits<int64_t>::max() / 2);
      input_.Checkpoint(context, state, dataset_.source());
      CheckpointElements(state, seen_);
    }

   private:
    const CacheDataset& dataset_;
    std::shared_ptr<const Elements> cached_;
    bool reads_cache_;
    int64_t index_ = 0;
    Cursor input_;
    Elements seen_;
  };

  CachedHead& Head() const {
    MutexLock lock(mu_);
    if (head_ == nullptr) head_ = std::make_shared<CachedHead>();
    return *head_;
  }

  // Null until it is filled.
  std::shared_ptr<const Elements> Cached() const {
    MutexLock lock(mu_);
    return cached_;
  }

  void Fill(Elements elements) const {
    MutexLock lock(mu_);
    if (cached_ == nullptr) cached_ = std::make_shared<const Elements>(std::move(elements));
  }

  const std::string filename_;
  mutable Mutex mu_;
  mutable std::shared_ptr<const Elements> cached_ ABSL_GUARDED_BY(mu_);
  mutable std::shared_ptr<CachedHead> head_ ABSL_GUARDED_BY(mu_);
};

}  // namespace

void RegisterCacheDatasets(OpRegistry& ops) {
  ops.Add<DatasetOp<CacheDataset>>("CacheDataset").Add<DatasetOp<CacheDataset>>("CacheDatasetV2");
}

}  // namespace tensord
