#include "tensord/lib/kernels/lists/stack_ops.h"

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/framework/resource_state.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/lists/step_handle.h"
#include "tensord/lib/kernels/state/resource_access.h"
#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

class TensorStack : public Resource {
 public:
  static constexpr std::string_view kTypeName = "N10tensorflow5StackE";

  // A negative `max_size` sets no limit.
  TensorStack(std::string name, DataType dtype, int64_t max_size)
      : name_(std::move(name)), dtype_(dtype), max_size_(max_size) {}

  ResourceState Capture() {
    ResourceState state;
    state.values.push_back(Tensor::Scalar(name_));
    state.AddType(dtype_);
    state.AddInt(max_size_);
    MutexLock lock(mu_);
    state.AddInt(closed_ ? 1 : 0);
    state.values.insert(state.values.end(), values_.begin(), values_.end());
    return state;
  }

  static absl::StatusOr<std::shared_ptr<TensorStack>> Load(StateReader& state) {
    ASSIGN_OR_RETURN(const Tensor name, state.Next(DataType::kString, 0));
    ASSIGN_OR_RETURN(const DataType dtype, state.Type());
    ASSIGN_OR_RETURN(const int64_t max_size, state.Int());
    auto stack = std::make_shared<TensorStack>(name.scalar<std::string>(), dtype, max_size);
    MutexLock lock(stack->mu_);
    ASSIGN_OR_RETURN(stack->closed_, state.Int());
    while (!state.empty()) {
      ASSIGN_OR_RETURN(stack->values_.emplace_back(), state.Next());
    }
    return stack;
  }

  absl::Status Push(Tensor value) {
    MutexLock lock(mu_);
    RETURN_IF_ERROR(CheckUsable(value.dtype()));
    if (max_size_ >= 0 && values_.size() >= max_size_) {
      return InvalidArgument("Stack[", name_, "] overflowed its max_size (", max_size_, ")");
    }
    values_.push_back(std::move(value));
    return absl::OkStatus();
  }

  absl::StatusOr<Tensor> Pop(DataType dtype) {
    MutexLock lock(mu_);
    RETURN_IF_ERROR(CheckUsable(dtype));
    if (values_.empty()) return InvalidArgument("Stack[", name_, "] is empty when calling Pop().");
    Tensor value = std::move(values_.back());
    values_.pop_back();
    return value;
  }

  void Close() {
    MutexLock lock(mu_);
    values_.clear();
    closed_ = true;
  }

 private:
  absl::Status CheckUsable(DataType dtype) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    if (closed_) return InvalidArgument("Stack[", name_, "] has already been closed.");
    if (dtype != dtype_)
      return InvalidArgument("Stack[", name_, "] holds ", dtype_, ", not ", dtype);
    return absl::OkStatus();
  }

  const std::string name_;
  const DataType dtype_;
  const int64_t max_size_;
  Mutex mu_;
  std::vector<Tensor> values_ ABSL_GUARDED_BY(mu_);
  bool closed_ ABSL_GUARDED_BY(mu_) = false;
};

struct NewStack {
  explicit NewStack(const Attrs& attrs)
      : dtype(attrs.Type("elem_type")), name(attrs.String("stack_name")) {
    if (name.empty()) name = attrs.node_name();
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& max_size) const {
    ASSIGN_OR_RETURN(const int64_t limit, ReadScalar(max_size, "max_size"));
    // An inner loop makes a stack each time that it starts.
    return StepHandle<TensorStack>(context, PrivateResourceName(name), [&] {
      return absl::StatusOr<std::shared_ptr<TensorStack>>(
          std::make_shared<TensorStack>(name, dtype, limit));
    });
  }

  DataType dtype;
  std::string name;
};

struct Push {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& handle,
                                    const Tensor& value) const {
    ASSIGN_OR_RETURN(const auto stack, FindStepResource<TensorStack>(context, handle));
    RETURN_IF_ERROR(stack->Push(value));
    return context.TakeInput(1);
  }
};

struct Pop {
  explicit Pop(const Attrs& attrs) : dtype(attrs.Type("elem_type")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& handle) const {
    ASSIGN_OR_RETURN(const auto stack, FindStepResource<TensorStack>(context, handle));
    return stack->Pop(dtype);
  }

  DataType dtype;
};

struct Close {
  absl::Status operator()(Context& context, const Tensor& handle) const {
    ASSIGN_OR_RETURN(const auto stack, FindStepResource<TensorStack>(context, handle));
    stack->Close();
    return absl::OkStatus();
  }
};

}  // namespace

void RegisterStackOps(OpRegistry& ops) {
  RegisterResourceCodec<TensorStack>(
      "stack", [](const auto& stack) { return stack->Capture(); }, TensorStack::Load);
  ops.Add<NewStack>("StackV2").Add<Close>("StackCloseV2");
  ops.Add<Push>("StackPushV2").Add<Pop>("StackPopV2");
}

}  // namespace tensord
