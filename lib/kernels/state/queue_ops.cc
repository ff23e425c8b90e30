#include "tensord/lib/kernels/state/queue_ops.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tensord/lib/kernels/state/queue.h"
#include "tensord/lib/kernels/state/resource_access.h"
#include "tensord/platform/exception_status.h"

namespace tensord {
namespace {

QueueSpec SpecOfNode(const Attrs& attrs) {
  QueueSpec spec;
  spec.dtypes = attrs.TypeList("component_types");
  spec.shapes = attrs.Shapes("shapes");
  if (const int64_t capacity = attrs.Int("capacity"); capacity >= 0) spec.capacity = capacity;
  if (attrs.op() == "PaddingFIFOQueueV2") spec.kind = QueueSpec::Kind::kPaddingFifo;
  if (attrs.op() == "RandomShuffleQueueV2") {
    spec.kind = QueueSpec::Kind::kRandomShuffle;
    spec.min_after_dequeue = attrs.Int("min_after_dequeue");
    spec.seed = attrs.Int("seed");
    spec.seed2 = attrs.Int("seed2");
  }
  if (attrs.op() == "PriorityQueueV2") {
    spec.kind = QueueSpec::Kind::kPriority;
    spec.dtypes.insert(spec.dtypes.begin(), DataType::kInt64);
    if (!spec.shapes.empty()) spec.shapes.insert(spec.shapes.begin(), Shape());
  }
  attrs.Reject(spec.Validate());
  return spec;
}

// A queue without a shared name belongs to this kernel, and so to one session. It goes with that
// even if a handle is left, so that whoever waits on it wakes.
class MakeQueue {
 public:
  explicit MakeQueue(const Attrs& attrs)
      : spec_(SpecOfNode(attrs)),
        handle_(Tensor::Scalar(SharedOrPrivateHandle(attrs, Queue::kTypeName))),
        private_to_(attrs.String("shared_name").empty() ? attrs.device().resources : nullptr) {}
  MakeQueue(const MakeQueue&) = delete;
  MakeQueue& operator=(const MakeQueue&) = delete;
  ~MakeQueue() {
    if (private_to_) private_to_->Delete(handle()).IgnoreError();
  }

  absl::StatusOr<Tensor> operator()(Context& context) const {
    const std::string& name = handle().address().name;
    ASSIGN_OR_RETURN(const std::shared_ptr<Queue> queue,
                     context.device().resources->LookupOrCreate<Queue>(
                         handle(), [&] { return std::make_shared<Queue>(name, spec_); }));
    if (const absl::Status fits = queue->spec().CheckSharedWith(spec_); !fits.ok()) {
      return WithPrefix(absl::StrCat("Shared queue '", name, "' "), fits);
    }
    return handle_;
  }

 private:
  const ResourceHandle& handle() const { return handle_.scalar<ResourceHandle>(); }

  const QueueSpec spec_;
  const Tensor handle_;
  const std::shared_ptr<ResourceMgr> private_to_;
};

void RejectTimeout(const Attrs& attrs) {
  if (attrs.Int("timeout_ms") != -1) attrs.Reject(InvalidArgument("Timeout not supported yet."));
}

struct Enqueue {
  explicit Enqueue(const Attrs& attrs) : many(attrs.op() == "QueueEnqueueManyV2") {
    RejectTimeout(attrs);
  }

  void operator()(Context& context, Done done) const {
    const auto queue = FindResource<Queue>(context, context.input(0));
    if (!queue.ok()) return done(queue.status());
    auto tuples = Tuples((*queue)->spec(), context.inputs().subspan(1));
    if (!tuples.ok()) return done(tuples.status());
    (*queue)->Enqueue(context.step(), *std::move(tuples), std::move(done));
  }

  absl::StatusOr<std::vector<Tuple>> Tuples(const QueueSpec& spec,
                                            absl::Span<const Tensor> components) const {
    if (many) return spec.Split(components);
    RETURN_IF_ERROR(spec.CheckTuple(components));
    return std::vector<Tuple>{Tuple(components.begin(), components.end())};
  }

  bool many;
};

struct Dequeue {
  explicit Dequeue(const Attrs& attrs)
      : many(attrs.op() != "QueueDequeueV2"),
        short_batch(attrs.op() == "QueueDequeueUpToV2" ? Queue::ShortBatch::kAccept
                                                       : Queue::ShortBatch::kFail),
        dtypes(attrs.TypeList("component_types")) {
    RejectTimeout(attrs);
  }

  void operator()(Context& context, Done done) const {
    const auto queue = FindResource<Queue>(context, context.input(0));
    if (!queue.ok()) return done(queue.status());
    const QueueSpec& spec = (*queue)->spec();
    const absl::StatusOr<int64_t> count = Count(context, spec);
    if (!count.ok()) return done(count.status());
    // The spec is copied because a waiting call must not keep its queue from being deleted.
    auto finish = [&context, batching = many ? std::optional(spec) : std::nullopt,
                   weak = std::weak_ptr<Queue>(*queue),
                   done = std::move(done)](absl::StatusOr<std::vector<Tuple>> tuples) mutable {
      if (!tuples.ok()) return done(tuples.status());
      const absl::Status status =
          CatchExceptions([&] { return SetOutputs(context, batching, *tuples); });
      if (const auto source = status.ok() ? nullptr : weak.lock())
        source->Return(*std::move(tuples));
      done(status);
    };
    (*queue)->Dequeue(context.step(), *count, short_batch, std::move(finish));
  }

  absl::StatusOr<int64_t> Count(const Context& context, const QueueSpec& spec) const {
    RETURN_IF_ERROR(spec.CheckTypes(dtypes));
    if (!many) return 1;
    const Tensor& n = context.input(1);
    if (n.num_elements() != 1) return InvalidArgument("n must be a scalar, got ", n.shape());
    if (n.scalar<int32_t>() < 0) {
      return InvalidArgument("Dequeue requested ", n.scalar<int32_t>(), " < 0 elements");
    }
    if (spec.shapes.empty()) {
      return InvalidArgument(spec.KindName(), "'s DequeueMany and DequeueUpTo require the ",
                             "components to have specified shapes.");
    }
    return n.scalar<int32_t>();
  }

  // Leaves `tuples` as they are if it fails.
  static absl::Status SetOutputs(Context& context, const std::optional<QueueSpec>& batching,
                                 std::vector<Tuple>& tuples) {
    ASSIGN_OR_RETURN(Tuple outputs, batching ? batching->Stack(tuples) : std::move(tuples.front()));
    for (int i = 0; i < context.num_outputs(); ++i) context.set_output(i, std::move(outputs[i]));
    return absl::OkStatus();
  }

  bool many;
  Queue::ShortBatch short_batch;
  std::vector<DataType> dtypes;
};

struct Close {
  explicit Close(const Attrs& attrs) : cancel_enqueues(attrs.Bool("cancel_pending_enqueues")) {}

  void operator()(Context& context, Done done) const {
    const auto queue = FindResource<Queue>(context, context.input(0));
    if (!queue.ok()) return done(queue.status());
    if (!cancel_enqueues) return (*queue)->Close(context.step(), std::move(done));
    (*queue)->CloseAndCancelEnqueues();
    done(absl::OkStatus());
  }

  bool cancel_enqueues;
};

struct Size {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& handle) const {
    ASSIGN_OR_RETURN(const std::shared_ptr<Queue> queue, FindResource<Queue>(context, handle));
    return Tensor::Scalar(static_cast<int32_t>(queue->size()));
  }
};

struct IsClosed {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& handle) const {
    ASSIGN_OR_RETURN(const std::shared_ptr<Queue> queue, FindResource<Queue>(context, handle));
    return Tensor::Scalar(queue->closed());
  }
};

}  // namespace

void RegisterQueueOps(OpRegistry& ops) {
  RegisterResourceCodec<Queue>(
      "queue", [](const auto& queue) { return queue->Capture(); }, Queue::Load);
  ops.Add<MakeQueue>("FIFOQueueV2")
      .Add<MakeQueue>("PaddingFIFOQueueV2")
      .Add<MakeQueue>("PriorityQueueV2")
      .Add<MakeQueue>("RandomShuffleQueueV2")
      .Add<Enqueue>("QueueEnqueueV2")
      .Add<Enqueue>("QueueEnqueueManyV2")
      .Add<Dequeue>("QueueDequeueV2")
      .Add<Dequeue>("QueueDequeueManyV2")
      .Add<Dequeue>("QueueDequeueUpToV2")
      .Add<Close>("QueueCloseV2")
      .Add<Size>("QueueSizeV2")
      .Add<IsClosed>("QueueIsClosedV2");
}

}  // namespace tensord
