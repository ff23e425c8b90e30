// The handles of iterators, of the plain kind or for many devices.
#ifndef TENSORD_LIB_KERNELS_DATA_ITERATOR_HANDLES_H_
#define TENSORD_LIB_KERNELS_DATA_ITERATOR_HANDLES_H_

#include <memory>
#include <string_view>
#include <utility>

#include "tensord/lib/framework/attrs.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/resource_handle.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/framework/variant.h"
#include "tensord/lib/kernels/data/element_spec.h"
#include "tensord/lib/kernels/state/resource_access.h"
#include "tensord/platform/mutex.h"

namespace tensord {

// A resource that holds a Run from one initialization to the next. Calls that are under way keep
// theirs. Thread-safe.
template <typename Run>
class IteratorHolder : public Resource {
 public:
  explicit IteratorHolder(const Attrs& attrs) : spec_(attrs) {}
  explicit IteratorHolder(ElementSpec spec) : spec_(std::move(spec)) {}

  const ElementSpec& spec() const { return spec_; }

  // Null until it is initialized.
  std::shared_ptr<Run> run() const {
    MutexLock lock(mu_);
    return run_;
  }
  // Returns the previous run.
  std::shared_ptr<Run> Replace(std::shared_ptr<Run> run) {
    MutexLock lock(mu_);
    return std::exchange(run_, std::move(run));
  }
  void InitializeOnce(std::shared_ptr<Run> run) {
    MutexLock lock(mu_);
    if (run_ == nullptr) run_ = std::move(run);
  }

 private:
  const ElementSpec spec_;
  mutable Mutex mu_;
  std::shared_ptr<Run> run_ ABSL_GUARDED_BY(mu_);
};

// The handle that a node gives. An iterator without a shared name lasts as long as its handle: that
// is the kernel's, or for an anonymous one a new one for each run.
class IteratorName {
 public:
  IteratorName(const Attrs& attrs, std::string_view type_name);

  Tensor Handle(const Context& context) const;

 private:
  std::string_view type_name_;
  Tensor handle_;  // No value if anonymous.
};

// A kernel that gives the handle of an R, which it makes if need be.
template <typename R>
struct IteratorHandleOp {
  explicit IteratorHandleOp(const Attrs& attrs) : name(attrs, R::kTypeName), prototype(attrs) {}

  absl::StatusOr<std::shared_ptr<R>> Output(Context& context) const {
    return Output(context, name.Handle(context));
  }
  absl::StatusOr<std::shared_ptr<R>> Output(Context& context, Tensor handle) const {
    ASSIGN_OR_RETURN(std::shared_ptr<R> iterator,
                     context.device().resources->LookupOrCreate<R>(
                         handle.scalar<ResourceHandle>(), [&] { return prototype.Clone(); }));
    RETURN_IF_ERROR(prototype.spec().Check(iterator->spec()));
    // The older ops have a "deleter", which the owning handle makes needless.
    if (context.num_outputs() > 1) context.set_output(1, Tensor::Scalar(Variant()));
    context.set_output(0, std::move(handle));
    return iterator;
  }

  absl::Status operator()(Context& context) const { return Output(context).status(); }

  IteratorName name;
  R prototype;
};

// A string handle is a serialized ResourceHandleProto.
absl::StatusOr<Tensor> ToStringHandle(const Tensor& handle);
absl::StatusOr<Tensor> FromStringHandle(const Tensor& text);

template <typename R>
struct ToStringHandleOp {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& handle) const {
    RETURN_IF_ERROR(FindResource<R>(context, handle).status());
    return ToStringHandle(handle);
  }
};

template <typename R>
struct FromStringHandleOp {
  explicit FromStringHandleOp(const Attrs& attrs) : spec(attrs) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& text) const {
    ASSIGN_OR_RETURN(Tensor handle, FromStringHandle(text));
    ASSIGN_OR_RETURN(const std::shared_ptr<R> iterator, FindResource<R>(context, handle));
    RETURN_IF_ERROR(spec.Check(iterator->spec()));
    return handle;
  }

  ElementSpec spec;
};

struct DeleteIteratorOp {
  absl::Status operator()(Context& context, const Tensor& handle) const;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_ITERATOR_HANDLES_H_
