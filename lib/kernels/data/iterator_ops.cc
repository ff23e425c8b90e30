#include "tensord/lib/kernels/data/iterator_ops.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "tensord/lib/framework/blocking_kernel.h"
#include "tensord/lib/framework/function_runtime.h"
#include "tensord/lib/framework/variant.h"
#include "tensord/lib/kernels/array/containers.h"
#include "tensord/lib/kernels/data/element_spec.h"
#include "tensord/lib/kernels/data/iterator_handles.h"
#include "tensord/lib/kernels/data/iterator_resource.h"

namespace tensord {
namespace {

// The name is TensorFlow's, and all the state is in the metadata, which a stock task passes on or
// saves untouched.
constexpr std::string_view kSavedStateType = "tensorflow::Iterator";

// `call` is named in the error. May block.
absl::StatusOr<std::shared_ptr<PipelineRun>> FindRun(const Context& context,
                                                     std::string_view call) {
  ASSIGN_OR_RETURN(const auto iterator, FindResource<IteratorResource>(context, context.input(0)));
  ASSIGN_OR_RETURN(std::shared_ptr<PipelineRun> run, iterator->AwaitRun(context));
  if (run != nullptr) return run;
  return FailedPrecondition(call, "() failed because the iterator has not been initialized. ",
                            "Run its initializer first.");
}

// The first version of the op leaves it to DestroyResourceOp to end an iterator, so copy_to_device
// keeps nothing but its string handle. One that is never destroyed, as when its reader's task dies,
// ends with this kernel.
class AnonymousIterator {
 public:
  explicit AnonymousIterator(const Attrs& attrs) : handle_(attrs) {}

  absl::Status operator()(Context& context) const {
    Tensor handle = handle_.name.Handle(context);
    ASSIGN_OR_RETURN(const auto iterator, handle_.Output(context, handle));
    MutexLock lock(mu_);
    // Waiting for the list to double keeps the cost for each iterator constant.
    if (kept_.size() > 2 * size_after_sweep_) {
      const auto is_destroyed = [](const Kept& kept) { return kept.iterator.expired(); };
      kept_.erase(std::remove_if(kept_.begin(), kept_.end(), is_destroyed), kept_.end());
      size_after_sweep_ = kept_.size();
    }
    kept_.push_back({std::move(handle), iterator});
    return absl::OkStatus();
  }

 private:
  struct Kept {
    Tensor handle;
    std::weak_ptr<IteratorResource> iterator;
  };

  const IteratorHandleOp<IteratorResource> handle_;
  mutable Mutex mu_;
  mutable std::vector<Kept> kept_ ABSL_GUARDED_BY(mu_);
  mutable size_t size_after_sweep_ ABSL_GUARDED_BY(mu_) = 0;
};

struct MakeIterator {
  absl::Status operator()(Context& context, const Tensor& dataset, const Tensor& handle) const {
    ASSIGN_OR_RETURN(const auto iterator, FindResource<IteratorResource>(context, handle));
    ASSIGN_OR_RETURN(std::shared_ptr<PipelineRun> run, iterator->StartRun(context, dataset));
    iterator->Restart(std::move(run));
    return absl::OkStatus();
  }
};

struct OneShotIterator {
  explicit OneShotIterator(const Attrs& attrs)
      : handle(attrs), factory(attrs.Function("dataset_factory")) {
    if (!attrs.String("shared_name").empty()) {
      attrs.Reject(InvalidArgument("A one-shot iterator cannot have a 'shared_name'"));
    }
  }

  void operator()(Context& context, Done done) const {
    absl::StatusOr<std::shared_ptr<IteratorResource>> iterator = handle.Output(context);
    if (!iterator.ok() || (*iterator)->is_initialized()) return done(iterator.status());
    context.step().functions->Call(
        factory, context.device().name, context.step(), {},
        [&context, iterator = *std::move(iterator),
         done = std::move(done)](const absl::StatusOr<Element>& results) mutable {
          done(results.ok() ? Initialize(context, *std::exchange(iterator, nullptr), *results)
                            : results.status());
        });
  }

  // Of steps that race, all use the first one's dataset.
  static absl::Status Initialize(const Context& context, IteratorResource& iterator,
                                 const Element& results) {
    if (results.size() != 1) return InvalidArgument("dataset_factory must return one dataset");
    ASSIGN_OR_RETURN(std::shared_ptr<PipelineRun> run, iterator.StartRun(context, results[0]));
    iterator.InitializeOnce(std::move(run));
    return absl::OkStatus();
  }

  IteratorHandleOp<IteratorResource> handle;
  Callee factory;
};

// Reads on the calling thread if the element is ready, and otherwise on one that may block.
class GetNext {
 public:
  explicit GetNext(const Attrs& attrs) : waiting_(attrs), output_(attrs) {}

  void operator()(Context& context, Done done) const {
    if (std::optional<absl::Status> status = TryAtOnce(context)) return done(*std::move(status));
    waiting_(context, std::move(done));
  }

 private:
  struct Outputs {
    explicit Outputs(const Attrs& attrs)
        : spec(attrs), is_optional(attrs.op() == "IteratorGetNextAsOptional") {}

    absl::Status Set(Context& context, const absl::StatusOr<bool>& found, Element element) const {
      RETURN_IF_ERROR(found.status());
      if (!is_optional) return *found ? spec.Output(context, std::move(element)) : EndOfSequence();
      auto optional = std::make_shared<Optional>();
      if (*found) {
        RETURN_IF_ERROR(spec.Check(element));
        for (Tensor& component : element) RETURN_IF_ERROR(optional->Append(std::move(component)));
      }
      context.set_output(0, WrapVariant(std::move(optional)));
      return absl::OkStatus();
    }

    ElementSpec spec;
    bool is_optional;
  };

  struct Waiting {
    explicit Waiting(const Attrs& attrs) : output(attrs) {}

    absl::Status operator()(Context& context) const {
      ASSIGN_OR_RETURN(const std::shared_ptr<PipelineRun> run, FindRun(context, "GetNext"));
      Element element;
      const absl::StatusOr<bool> found = run->Next(context.step().cancellation, element);
      return output.Set(context, found, std::move(element));
    }

    Outputs output;
  };

  std::optional<absl::Status> TryAtOnce(Context& context) const {
    ASSIGN_OR_RETURN(const auto iterator,
                     FindResource<IteratorResource>(context, context.input(0)));
    const std::shared_ptr<PipelineRun> run = iterator->run();
    if (run == nullptr) return std::nullopt;
    Element element;
    const auto found = run->TryNext(context.step().cancellation, element);
    if (!found) return std::nullopt;
    return output_.Set(context, *found, std::move(element));
  }

  Blocking<Waiting> waiting_;
  Outputs output_;
};

struct SerializeIterator {
  explicit SerializeIterator(const Attrs& attrs)
      : policy(static_cast<ExternalStatePolicy>(attrs.Int("external_state_policy"))) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(const std::shared_ptr<PipelineRun> run, FindRun(context, "Save"));
    auto saved = std::make_shared<EncodedVariant>();
    saved->type_name = kSavedStateType;
    ASSIGN_OR_RETURN(saved->metadata, run->Save(context.step().cancellation, policy));
    return WrapVariant(std::move(saved)).Reshaped({1});
  }

  ExternalStatePolicy policy;
};

struct DeserializeIterator {
  absl::Status operator()(Context& context, const Tensor& handle, const Tensor& serialized) const {
    ASSIGN_OR_RETURN(const auto iterator, FindResource<IteratorResource>(context, handle));
    ASSIGN_OR_RETURN(DatasetPtr dataset, DatasetOf(context));
    const auto* const saved =
        serialized.num_elements() > 0
            ? dynamic_cast<const EncodedVariant*>(serialized.scalar<Variant>().value().get())
            : nullptr;
    if (saved == nullptr || saved->type_name != kSavedStateType) {
      return InvalidArgument("`serialized` does not hold the state of an iterator");
    }
    std::shared_ptr<PipelineRun> run = PipelineRun::Start(context, std::move(dataset));
    RETURN_IF_ERROR(run->Restore(context.step().cancellation, saved->metadata));
    iterator->Restart(std::move(run));
    return absl::OkStatus();
  }

  static absl::StatusOr<DatasetPtr> DatasetOf(const Context& context) {
    ASSIGN_OR_RETURN(const std::shared_ptr<PipelineRun> run, FindRun(context, "Restore"));
    return run->dataset();
  }
};

struct IteratorGetDevice {
  absl::StatusOr<Tensor> operator()(Context& context) const {
    return Tensor::Scalar(context.device().name);
  }
};

}  // namespace

void RegisterIteratorOps(OpRegistry& ops) {
  IteratorResource::RegisterCodec();
  for (const char* op : {"Iterator", "IteratorV2", "AnonymousIteratorV2", "AnonymousIteratorV3"}) {
    ops.Add<IteratorHandleOp<IteratorResource>>(op);
  }
  ops.Add<AnonymousIterator>("AnonymousIterator");
  ops.Add<OneShotIterator>("OneShotIterator").Add<Blocking<MakeIterator>>("MakeIterator");
  for (const char* op : {"IteratorGetNext", "IteratorGetNextSync", "IteratorGetNextAsOptional"}) {
    ops.Add<GetNext>(op);
  }
  ops.Add<ToStringHandleOp<IteratorResource>>("IteratorToStringHandle");
  ops.Add<FromStringHandleOp<IteratorResource>>("IteratorFromStringHandle");
  ops.Add<FromStringHandleOp<IteratorResource>>("IteratorFromStringHandleV2");
  ops.Add<Blocking<SerializeIterator>>("SerializeIterator");
  ops.Add<Blocking<DeserializeIterator>>("DeserializeIterator");
  ops.Add<DeleteIteratorOp>("DeleteIterator").Add<IteratorGetDevice>("IteratorGetDevice");
}

}  // namespace tensord
