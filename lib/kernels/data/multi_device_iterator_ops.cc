#include "tensord/lib/kernels/data/multi_device_iterator_ops.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "tensord/lib/framework/blocking_kernel.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/data/dataset_rewrite.h"
#include "tensord/lib/kernels/data/element_spec.h"
#include "tensord/lib/kernels/data/iterator_handles.h"
#include "tensord/lib/kernels/data/monitor.h"
#include "tensord/lib/kernels/data/pipeline_run.h"

namespace tensord {
namespace {

// Deals the elements of one run to the shards in turn. Whoever lacks an element does the reading,
// and waits when the buffer of another shard is full. Thread-safe.
class Dealer {
 public:
  Dealer(const Context& context, DatasetPtr dataset, size_t num_shards, int64_t max_buffer_size,
         int64_t incarnation)
      : run_(PipelineRun::Start(context, std::move(dataset))),
        capacity_(std::max<int64_t>(max_buffer_size, 1)),
        incarnation_(incarnation),
        buffers_(num_shards) {}

  int64_t incarnation() const { return incarnation_; }

  // Blocks.
  absl::StatusOr<Element> Next(const Cancellation& cancellation, size_t shard) {
    MutexLock lock(monitor_->mu());
    Buffer& buffer = buffers_[shard];
    while (buffer.empty()) {
      if (has_ended_) return EndOfSequence();
      RETURN_IF_ERROR(monitor_->Await(cancellation, [&] {
        return !buffer.empty() || has_ended_ ||
               (!is_dealing_ && buffers_[next_shard_].size() < capacity_);
      }));
      if (buffer.empty() && !has_ended_) RETURN_IF_ERROR(Deal(cancellation));
    }
    absl::StatusOr<Element> element = std::move(buffer.front());
    buffer.pop_front();
    monitor_->Notify();
    return element;
  }

  void End() {
    MutexLock lock(monitor_->mu());
    has_ended_ = true;
    monitor_->Notify();
  }

 private:
  using Buffer = std::deque<absl::StatusOr<Element>>;

  absl::Status Deal(const Cancellation& cancellation) {
    is_dealing_ = true;
    Element element;
    absl::StatusOr<bool> found;
    {
      const MutexUnlock unlock(monitor_->mu());
      found = run_->Next(cancellation, element);
    }
    is_dealing_ = false;
    monitor_->Notify();
    if (!found.ok()) RETURN_IF_ERROR(cancellation.status());
    if (!found.value_or(true)) {
      has_ended_ = true;
      return absl::OkStatus();
    }
    buffers_[next_shard_].push_back(found.ok() ? absl::StatusOr<Element>(std::move(element))
                                               : found.status());
    next_shard_ = (next_shard_ + 1) % buffers_.size();
    return absl::OkStatus();
  }

  const std::shared_ptr<PipelineRun> run_;
  const std::shared_ptr<Monitor> monitor_ = std::make_shared<Monitor>();
  const size_t capacity_;
  const int64_t incarnation_;

  // Guarded by the monitor's lock.
  std::vector<Buffer> buffers_;
  size_t next_shard_ = 0;
  bool is_dealing_ = false;
  bool has_ended_ = false;
};

struct MultiDeviceIterator final : IteratorHolder<Dealer> {
  static constexpr std::string_view kTypeName =
      "N10tensorflow4data12_GLOBAL__N_119MultiDeviceIteratorE";

  explicit MultiDeviceIterator(const Attrs& attrs)
      : MultiDeviceIterator(ElementSpec(attrs), attrs.Strings("devices").size()) {}
  MultiDeviceIterator(ElementSpec spec, size_t num_shards)
      : IteratorHolder(std::move(spec)), num_shards(num_shards) {}
  ~MultiDeviceIterator() override { Restart(nullptr); }

  std::shared_ptr<MultiDeviceIterator> Clone() const {
    return std::make_shared<MultiDeviceIterator>(spec(), num_shards);
  }

  // Ends the previous dealer, or the calls that wait on it would never return.
  void Restart(std::shared_ptr<Dealer> dealer) {
    if (const std::shared_ptr<Dealer> before = Replace(std::move(dealer))) before->End();
  }

  const size_t num_shards;
  std::atomic<int64_t> last_incarnation = 0;  // Only has to be unique.
};

struct InitShards {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& variant, const Tensor& handle,
                                    const Tensor& max_buffer_size) const {
    ASSIGN_OR_RETURN(const int64_t capacity, ReadScalar(max_buffer_size, "max_buffer_size"));
    ASSIGN_OR_RETURN(const auto iterator, FindResource<MultiDeviceIterator>(context, handle));
    ASSIGN_OR_RETURN(DatasetPtr dataset, DatasetToRead(context, variant));
    RETURN_IF_ERROR(iterator->spec().Check(*dataset));
    const int64_t incarnation = ++iterator->last_incarnation;
    iterator->Restart(std::make_shared<Dealer>(context, std::move(dataset), iterator->num_shards,
                                               capacity, incarnation));
    return Tensor::Scalar(incarnation);
  }
};

struct GetNextFromShard {
  explicit GetNextFromShard(const Attrs& attrs) : spec(attrs) {}

  absl::Status operator()(Context& context, const Tensor& handle, const Tensor& shard_num,
                          const Tensor& incarnation_id) const {
    ASSIGN_OR_RETURN(const int64_t shard, ReadScalar(shard_num, "shard_num"));
    ASSIGN_OR_RETURN(const int64_t incarnation, ReadScalar(incarnation_id, "incarnation_id"));
    ASSIGN_OR_RETURN(auto iterator, FindResource<MultiDeviceIterator>(context, handle));
    if (!InRange(shard, static_cast<int64_t>(iterator->num_shards))) {
      return InvalidArgument("There is no shard ", shard, " among ", iterator->num_shards);
    }
    // The wait must not hold the resource, so that deleting it ends the wait.
    const std::shared_ptr<Dealer> dealer = std::exchange(iterator, nullptr)->run();
    if (dealer == nullptr) return FailedPrecondition("Iterator not initialized");
    if (dealer->incarnation() != incarnation) {
      return InvalidArgument("Invalid incarnation id. Provided: ", incarnation,
                             "; Expected: ", dealer->incarnation());
    }
    ASSIGN_OR_RETURN(Element element, dealer->Next(context.step().cancellation, shard));
    return spec.Output(context, std::move(element));
  }

  ElementSpec spec;
};

}  // namespace

void RegisterMultiDeviceIteratorOps(OpRegistry& ops) {
  for (const char* op :
       {"MultiDeviceIterator", "AnonymousMultiDeviceIterator", "AnonymousMultiDeviceIteratorV3"}) {
    ops.Add<IteratorHandleOp<MultiDeviceIterator>>(op);
  }
  ops.Add<InitShards>("MultiDeviceIteratorInit");
  ops.Add<Blocking<GetNextFromShard>>("MultiDeviceIteratorGetNextFromShard");
  ops.Add<ToStringHandleOp<MultiDeviceIterator>>("MultiDeviceIteratorToStringHandle");
  ops.Add<FromStringHandleOp<MultiDeviceIterator>>("MultiDeviceIteratorFromStringHandle");
  ops.Add<DeleteIteratorOp>("DeleteMultiDeviceIterator");
}

}  // namespace tensord
