#include "tensord/lib/kernels/state/accumulator_ops.h"

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "tensord/lib/kernels/state/gradient_sum.h"
#include "tensord/lib/kernels/state/reference_handle.h"
#include "tensord/lib/kernels/state/resource_access.h"
#include "tensord/lib/kernels/state/waiting_resource.h"

namespace tensord {
namespace {

// What an accumulator holds, or an op takes it to hold.
struct GradientKind {
  GradientKind(DataType dtype, bool is_sparse) : dtype(dtype), is_sparse(is_sparse) {}
  explicit GradientKind(const Attrs& attrs)
      : dtype(attrs.Type("dtype")), is_sparse(absl::StartsWith(attrs.op(), "Sparse")) {}

  std::string ToString() const { return absl::StrCat(is_sparse ? "sparse " : "dense ", dtype); }

  DataType dtype;
  bool is_sparse;
};

class Accumulator final : public WaitingResource {
 public:
  static constexpr std::string_view kTypeName = "N10tensorflow26ConditionalAccumulatorBaseE";

  Accumulator(GradientKind kind, const PartialShape& shape, GradientSum::Reduction reduction)
      : kind_(kind),
        shape_(shape),
        reduction_(reduction),
        sum_(kind.is_sparse ? GradientSum::Sparse(shape, reduction)
                            : GradientSum::Dense(shape, reduction)) {}

  absl::StatusOr<ResourceState> Capture() const {
    ResourceState state;
    state.AddType(kind_.dtype);
    state.AddInt(kind_.is_sparse ? 1 : 0);
    state.AddShape(shape_);
    state.AddInt(reduction_ == GradientSum::Reduction::kMean ? 1 : 0);
    MutexLock lock(mu_);
    state.AddInt(global_step_);
    RETURN_IF_ERROR(sum_->Capture(state));
    return state;
  }

  static absl::StatusOr<std::shared_ptr<Accumulator>> Load(StateReader& state) {
    ASSIGN_OR_RETURN(const DataType dtype, state.Type());
    ASSIGN_OR_RETURN(const bool is_sparse, state.Int());
    ASSIGN_OR_RETURN(const PartialShape shape, state.ShapeValue());
    ASSIGN_OR_RETURN(const bool is_mean, state.Int());
    auto accumulator = std::make_shared<Accumulator>(
        GradientKind(dtype, is_sparse), shape,
        is_mean ? GradientSum::Reduction::kMean : GradientSum::Reduction::kSum);
    MutexLock lock(accumulator->mu_);
    ASSIGN_OR_RETURN(accumulator->global_step_, state.Int());
    RETURN_IF_ERROR(accumulator->sum_->Load(state));
    return accumulator;
  }

  absl::Status CheckHolds(GradientKind kind) const {
    if (kind.dtype == kind_.dtype && kind.is_sparse == kind_.is_sparse) return absl::OkStatus();
    return InvalidArgument("The accumulator holds ", kind_.ToString(), " gradients, not ",
                           kind.ToString(), " ones");
  }

  int64_t num_gradients() const {
    MutexLock lock(mu_);
    return sum_->num_gradients();
  }

  void SetGlobalStep(int64_t step) {
    MutexLock lock(mu_);
    global_step_ = step;
  }

  // Drops a stale gradient: one that was computed before the global step.
  absl::Status Apply(ThreadPool& pool, int64_t local_step, absl::Span<const Tensor> gradient) {
    {
      MutexLock lock(mu_);
      if (local_step < global_step_) return absl::OkStatus();
      RETURN_IF_ERROR(sum_->Add(pool, gradient));
    }
    Retry();
    return absl::OkStatus();
  }

  // Waits for `required` gradients, makes all that there are the outputs, and starts the next step.
  void Take(Context& context, int64_t required, Done done) {
    const auto attempt = [this, &context, required]()
                             ABSL_NO_THREAD_SAFETY_ANALYSIS -> absl::StatusOr<bool> {
      if (sum_->num_gradients() < required) return false;
      if (global_step_ < std::numeric_limits<int64_t>::max()) ++global_step_;
      ASSIGN_OR_RETURN(std::vector<Tensor> result, sum_->Take(context.pool()));
      for (int i = 0; i < context.num_outputs(); ++i) context.set_output(i, std::move(result[i]));
      return true;
    };
    Await(context.step(), "TakeGrad", attempt, std::move(done));
  }

 private:
  const GradientKind kind_;
  const PartialShape shape_;
  const GradientSum::Reduction reduction_;
  const std::unique_ptr<GradientSum> sum_ ABSL_PT_GUARDED_BY(mu_);
  int64_t global_step_ ABSL_GUARDED_BY(mu_) = 0;
};

absl::StatusOr<std::shared_ptr<Accumulator>> FindAccumulator(const Context& context) {
  return FindByHandleOrReference<Accumulator>(context, context.input(0));
}

absl::StatusOr<std::shared_ptr<Accumulator>> FindAccumulator(const Context& context,
                                                             GradientKind kind) {
  ASSIGN_OR_RETURN(std::shared_ptr<Accumulator> accumulator, FindAccumulator(context));
  RETURN_IF_ERROR(accumulator->CheckHolds(kind));
  return accumulator;
}

absl::Status CheckIsScalar(const Tensor& argument, const char* name) {
  if (argument.rank() == 0) return absl::OkStatus();
  return InvalidArgument("Argument ", name,
                         " must be scalar, but had bad shape: ", argument.shape());
}

struct MakeAccumulator {
  explicit MakeAccumulator(const Attrs& attrs)
      : kind(attrs),
        shape(attrs.ShapeValue("shape")),
        reduction(attrs.String("reduction_type") == "SUM" ? GradientSum::Reduction::kSum
                                                          : GradientSum::Reduction::kMean),
        handle(SharedOrPrivateHandle(attrs, Accumulator::kTypeName)),
        gives_resource(absl::StartsWith(attrs.op(), "Resource")) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    const auto create = [&] { return std::make_shared<Accumulator>(kind, shape, reduction); };
    RETURN_IF_ERROR(
        context.device().resources->LookupOrCreate<Accumulator>(handle, create).status());
    return gives_resource ? Tensor::Scalar(handle) : AsReference(handle.address());
  }

  GradientKind kind;
  PartialShape shape;
  GradientSum::Reduction reduction;
  ResourceHandle handle;
  bool gives_resource;
};

struct ApplyGradient {
  explicit ApplyGradient(const Attrs& attrs)
      : kind(attrs), ignores_shape(kind.is_sparse && !attrs.Bool("has_known_shape")) {}

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(const auto accumulator, FindAccumulator(context, kind));
    const Tensor& local_step = context.input(1);
    RETURN_IF_ERROR(CheckIsScalar(local_step, "local_step"));
    absl::Span<const Tensor> gradient = context.inputs().subspan(2);
    if (ignores_shape) gradient.remove_suffix(1);
    return accumulator->Apply(context.pool(), local_step.scalar<int64_t>(), gradient);
  }

  GradientKind kind;
  bool ignores_shape;
};

struct TakeGradient {
  explicit TakeGradient(const Attrs& attrs) : kind(attrs) {}

  void operator()(Context& context, Done done) const {
    const auto accumulator = FindAccumulator(context, kind);
    if (!accumulator.ok()) return done(accumulator.status());
    const absl::StatusOr<int32_t> required = NumRequired(context.input(1));
    if (!required.ok()) return done(required.status());
    (*accumulator)->Take(context, *required, std::move(done));
  }

  static absl::StatusOr<int32_t> NumRequired(const Tensor& input) {
    RETURN_IF_ERROR(CheckIsScalar(input, "num_required"));
    const int32_t required = input.scalar<int32_t>();
    if (required > 0) return required;
    return InvalidArgument("Argument num_required must be positive, but was ", required);
  }

  GradientKind kind;
};

struct SetGlobalStep {
  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(const auto accumulator, FindAccumulator(context));
    RETURN_IF_ERROR(CheckIsScalar(context.input(1), "new_global_step"));
    accumulator->SetGlobalStep(context.input(1).scalar<int64_t>());
    return absl::OkStatus();
  }
};

struct NumAccumulated {
  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(const auto accumulator, FindAccumulator(context));
    return Tensor::Scalar(static_cast<int32_t>(accumulator->num_gradients()));
  }
};

}  // namespace

void RegisterAccumulatorOps(OpRegistry& ops) {
  RegisterResourceCodec<Accumulator>(
      "accumulator", [](const auto& each) { return each->Capture(); }, Accumulator::Load);
  const OpRegistry::TypeConstraint floats = {"dtype", kFloatTypes};
  ops.Add<MakeAccumulator>("ConditionalAccumulator", {floats})
      .Add<MakeAccumulator>("ResourceConditionalAccumulator", {floats})
      .Add<MakeAccumulator>("SparseConditionalAccumulator", {floats})
      .Add<ApplyGradient>("AccumulatorApplyGradient", {floats})
      .Add<ApplyGradient>("ResourceAccumulatorApplyGradient", {floats})
      .Add<ApplyGradient>("SparseAccumulatorApplyGradient", {floats})
      .Add<TakeGradient>("AccumulatorTakeGradient", {floats})
      .Add<TakeGradient>("ResourceAccumulatorTakeGradient", {floats})
      .Add<TakeGradient>("SparseAccumulatorTakeGradient", {floats})
      .Add<SetGlobalStep>("AccumulatorSetGlobalStep")
      .Add<SetGlobalStep>("ResourceAccumulatorSetGlobalStep")
      .Add<NumAccumulated>("AccumulatorNumAccumulated")
      .Add<NumAccumulated>("ResourceAccumulatorNumAccumulated");
}

}  // namespace tensord
