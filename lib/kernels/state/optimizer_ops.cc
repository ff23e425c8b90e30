#include "tensord/lib/kernels/state/optimizer_ops.h"

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"
#include "tensord/lib/framework/variable_rows.h"
#include "tensord/lib/framework/variable_writer.h"
#include "tensord/lib/kernels/array/index_range.h"
#include "tensord/lib/kernels/state/update_rules.h"
#include "tensord/lib/kernels/state/variable_access.h"

namespace tensord {
namespace {

enum class Range { kAny, kPositive, kNotNegative, kNotPositive };

// An input that follows an op's variables: a scalar, or the gradient if `field` is null.
struct Input {
  std::string_view name;
  double Hyperparameters::* field = nullptr;
  Range range = Range::kAny;

  constexpr Input In(Range allowed) const { return {name, field, allowed}; }
};

constexpr Input kGrad = {"grad"};
constexpr Input kLr = {"lr", &Hyperparameters::lr};
constexpr Input kMomentum = {"momentum", &Hyperparameters::momentum};
constexpr Input kRho = {"rho", &Hyperparameters::rho};
constexpr Input kEpsilon = {"epsilon", &Hyperparameters::epsilon};
constexpr Input kBeta1 = {"beta1", &Hyperparameters::beta1};
constexpr Input kBeta2 = {"beta2", &Hyperparameters::beta2};
constexpr Input kBeta1Power = {"beta1_power", &Hyperparameters::beta1_power};
constexpr Input kBeta2Power = {"beta2_power", &Hyperparameters::beta2_power};
constexpr Input kL1 = {"l1", &Hyperparameters::l1};
constexpr Input kL2 = {"l2", &Hyperparameters::l2};
constexpr Input kGlobalStep = {"global_step", &Hyperparameters::global_step};
constexpr Input kAlpha = {"alpha", &Hyperparameters::alpha};
constexpr Input kLogbase = {"logbase", &Hyperparameters::logbase};
constexpr Input kSignDecay = {"sign_decay", &Hyperparameters::sign_decay};
constexpr Input kBeta = {"beta", &Hyperparameters::beta1};
constexpr Input kPositiveLr = kLr.In(Range::kPositive);
constexpr Input kValidL1 = kL1.In(Range::kNotNegative);
constexpr Input kValidL2 = kL2.In(Range::kNotNegative);
constexpr Input kShrinkage = {"l2_shrinkage", &Hyperparameters::l2_shrinkage, Range::kNotNegative};
constexpr Input kLrPower = {"lr_power", &Hyperparameters::lr_power, Range::kNotPositive};

// The forms in which stock has an optimizer.
enum Forms { kRef = 1, kSparse = 2, kAll = kRef | kSparse, kResourceDenseOnly = 0 };

struct Optimizer {
  std::string_view name;
  Rule rule;
  Forms forms;
  int variables;
  // In the order of the dense forms, up to the first without a name. In the sparse forms the
  // indices follow the gradient.
  std::array<Input, 7> inputs;
};

// clang-format off
constexpr Optimizer kOptimizers[] = {
    {"Adadelta", Rule::kAdadelta, kAll, 3, {kLr, kRho, kEpsilon, kGrad}},
    {"Adagrad", Rule::kAdagrad, kAll, 2, {kLr, kGrad}},
    {"AdagradV2", Rule::kAdagrad, kAll, 2, {kLr, kEpsilon, kGrad}},
    {"AdagradDA", Rule::kAdagradDA, kAll, 3, {kGrad, kLr, kL1, kL2, kGlobalStep}},
    {"Adam", Rule::kAdam, kRef, 3,
     {kBeta1Power, kBeta2Power, kLr, kBeta1, kBeta2, kEpsilon, kGrad}},
    {"AdamWithAmsgrad", Rule::kAmsgrad, kResourceDenseOnly, 4,
     {kBeta1Power, kBeta2Power, kLr, kBeta1, kBeta2, kEpsilon, kGrad}},
    {"AdaMax", Rule::kAdaMax, kRef, 3, {kBeta1Power, kLr, kBeta1, kBeta2, kEpsilon, kGrad}},
    {"AddSign", Rule::kAddSign, kRef, 2, {kLr, kAlpha, kSignDecay, kBeta, kGrad}},
    {"CenteredRMSProp", Rule::kCenteredRMSProp, kAll, 4, {kLr, kRho, kMomentum, kEpsilon, kGrad}},
    {"Ftrl", Rule::kFtrl, kAll, 3, {kGrad, kPositiveLr, kValidL1, kValidL2, kLrPower}},
    {"FtrlV2", Rule::kFtrl, kAll, 3,
     {kGrad, kPositiveLr, kValidL1, kValidL2, kShrinkage, kLrPower}},
    {"GradientDescent", Rule::kGradientDescent, kRef, 1, {kLr, kGrad}},
    {"KerasMomentum", Rule::kKerasMomentum, kSparse, 2, {kLr, kGrad, kMomentum}},
    {"Momentum", Rule::kMomentum, kAll, 2, {kLr, kGrad, kMomentum}},
    {"PowerSign", Rule::kPowerSign, kRef, 2, {kLr, kLogbase, kSignDecay, kBeta, kGrad}},
    {"ProximalAdagrad", Rule::kProximalAdagrad, kAll, 2, {kPositiveLr, kValidL1, kValidL2, kGrad}},
    {"ProximalGradientDescent", Rule::kProximalGradientDescent, kAll, 1, {kLr, kL1, kL2, kGrad}},
    {"RMSProp", Rule::kRMSProp, kAll, 3, {kLr, kRho, kMomentum, kEpsilon, kGrad}},
};
// clang-format on

struct Form {
  const Optimizer* optimizer;
  bool sparse;
};

const std::map<std::string, Form>& FormsByOp() {
  static const absl::NoDestructor<std::map<std::string, Form>> forms([] {
    std::map<std::string, Form> all;
    for (const Optimizer& optimizer : kOptimizers) {
      for (const bool sparse : {false, true}) {
        if (sparse && (optimizer.forms & kSparse) == 0) continue;
        const std::string op = absl::StrCat(sparse ? "SparseApply" : "Apply", optimizer.name);
        if ((optimizer.forms & kRef) != 0) all[op] = {&optimizer, sparse};
        all["Resource" + op] = {&optimizer, sparse};
      }
    }
    return all;
  }());
  return *forms;
}

Complex128 NumberIn(const Tensor& scalar) {
  switch (scalar.dtype()) {
    case DataType::kComplex64:
      return scalar.scalar<Complex64>();
    case DataType::kComplex128:
      return scalar.scalar<Complex128>();
    case DataType::kDouble:
      return scalar.scalar<double>();
    case DataType::kHalf:
      return float{scalar.scalar<Half>()};
    case DataType::kBFloat16:
      return float{scalar.scalar<BFloat16>()};
    case DataType::kInt64:
      return static_cast<double>(scalar.scalar<int64_t>());
    default:
      return scalar.scalar<float>();
  }
}

absl::Status CheckRange(const Input& input, double value, bool zero_is_positive) {
  const auto refuse = [&](std::string_view wanted) {
    return InvalidArgument(input.name, " is not a ", wanted, " scalar: ", value);
  };
  if (input.range == Range::kPositive && !(value > 0 || (zero_is_positive && value == 0))) {
    return refuse("positive");
  }
  if (input.range == Range::kNotNegative && !(value >= 0)) return refuse("non-negative");
  if (input.range == Range::kNotPositive && !(value <= 0)) return refuse("non-positive");
  return absl::OkStatus();
}

// For locked variables.
absl::Status CheckSlots(absl::Span<Variable* const> variables) {
  for (const Variable* variable : variables) {
    if (!variable->is_initialized()) return variable->Uninitialized();
    const Shape& shape = variables.front()->locked_shape();
    if (variable->locked_shape() != shape) {
      return InvalidArgument("var and ", variable->name(), " do not have the same shape", shape,
                             " ", variable->locked_shape());
    }
  }
  return absl::OkStatus();
}

absl::Status ApplyDense(const Context& context, absl::Span<Variable* const> variables,
                        const Tensor& grad, Update& update) {
  VariableWriter writer(context);
  RETURN_IF_ERROR(writer.Lock(variables));
  RETURN_IF_ERROR(CheckSlots(variables));
  const Shape& shape = variables.front()->locked_shape();
  if (grad.shape() != shape) {
    return InvalidArgument("var and grad do not have the same shape", shape, " ", grad.shape());
  }
  for (size_t v = 0; v < variables.size(); ++v) {
    ASSIGN_OR_RETURN(const VariableWriter::Buffers buffers, writer.Rewrite(*variables[v]));
    update.before[v] = buffers.before;
    update.after[v] = buffers.after;
  }
  ApplyUpdate(context.pool(), update, AllElements(grad.num_elements()));
  writer.Commit();
  return absl::OkStatus();
}

// With `picks`, the gradient for `indices[i]` is row `picks[i]` of `grad`.
absl::Status ApplySparse(const Context& context, absl::Span<Variable* const> variables,
                         const Tensor& grad, const Tensor& indices, const Tensor* picks,
                         const Update& update) {
  Shape given = grad.shape();
  if (picks != nullptr) {
    if (grad.rank() == 0 || picks->rank() != 1) return InvalidArgument("Want rows and their picks");
    RETURN_IF_ERROR(CheckIndices(*picks, grad.dim(0)));
    given[0] = picks->dim(0);
  }
  RowWriter writer(context);
  RETURN_IF_ERROR(writer.Lock(variables, indices.num_elements(), RowSlices::kWholeRows));
  RETURN_IF_ERROR(CheckSlots(variables));
  const Shape& shape = variables.front()->locked_shape();
  if (shape.rank() == 0) return InvalidArgument("var must be at least 1 dimensional");
  if (indices.rank() != 1) return InvalidArgument("indices must be one-dimensional");
  Shape wanted = shape;
  wanted[0] = indices.dim(0);
  if (given != wanted) {
    return InvalidArgument("Want a grad of shape ", wanted, " for ", wanted[0],
                           " indices and a var of shape ", shape, ", got ", given);
  }
  const int64_t width = shape.Product(1, shape.rank());
  ASSIGN_OR_RETURN(std::vector<RowOffsets> rows, RowsAt(indices, shape[0], width));
  if (picks != nullptr) {
    const auto* pick = picks->data<int32_t>();
    for (RowOffsets& row : rows) row.source = *pick++ * width;
  }
  return writer.Apply(rows, width,
                      [&](absl::Span<char* const> tables, absl::Span<const RowOffsets> part) {
                        Update in_place = update;
                        for (size_t v = 0; v < tables.size(); ++v) {
                          in_place.before[v] = in_place.after[v] = tables[v];
                        }
                        ApplyUpdate(context.pool(), in_place, {part, 0, width});
                        return absl::OkStatus();
                      });
}

// Always locks, whatever `use_locking` says: see variable.h.
class Apply {
 public:
  explicit Apply(const Attrs& attrs) : Apply(attrs, FormsByOp().at(attrs.op())) {}
  Apply(const Attrs& attrs, Form form) : form_(form) {
    const auto flag = [&](std::string_view name, bool& value) {
      if (attrs.Has(name)) value = attrs.Bool(name);
    };
    blank_.rule = form_.optimizer->rule;
    blank_.dtype = attrs.Type("T");
    flag("use_nesterov", blank_.hyper.use_nesterov);
    flag("update_slots", blank_.hyper.update_slots);
    flag("multiply_linear_by_lr", blank_.hyper.multiply_linear_by_lr);
  }

  absl::Status operator()(Context& context) const {
    RETURN_IF_ERROR(Run(context, /*picks=*/nullptr));
    ForwardRef(context);
    return absl::OkStatus();
  }

  absl::Status Run(Context& context, const Tensor* picks) const {
    std::array<VariableRef, kMaxRuleVariables> found;
    std::array<Variable*, kMaxRuleVariables> pointers = {};
    const auto variables = absl::MakeSpan(pointers.data(), form_.optimizer->variables);
    for (int v = 0; v < form_.optimizer->variables; ++v) {
      ASSIGN_OR_RETURN(found[v], FindVariable(context, context.input(v), blank_.dtype));
      variables[v] = found[v].get();
    }
    Update update = blank_;
    ASSIGN_OR_RETURN(const int grad_index, ReadScalars(context, update.hyper));
    const Tensor& grad = context.input(grad_index);
    update.operand = grad.data();

    if (!form_.sparse) return ApplyDense(context, variables, grad, update);
    return ApplySparse(context, variables, grad, context.input(grad_index + 1), picks, update);
  }

 private:
  // Returns the position of the gradient among the inputs.
  absl::StatusOr<int> ReadScalars(const Context& context, Hyperparameters& hyper) const {
    int grad_index = 0;
    int next = form_.optimizer->variables;
    for (const Input& input : form_.optimizer->inputs) {
      if (input.name.empty()) break;
      if (input.field == nullptr) {
        grad_index = next;
        next += form_.sparse ? 2 : 1;
        continue;
      }
      const Tensor& scalar = context.input(next++);
      if (scalar.rank() != 0)
        return InvalidArgument(input.name, " is not a scalar: ", scalar.shape());
      const Complex128 number = NumberIn(scalar);
      if (number.imag() != 0) return Unimplemented(input.name, " must have no imaginary part");
      hyper.*input.field = number.real();
      // Stock's dense FTRL takes any value, such as a rate that warms up from zero.
      if (blank_.rule == Rule::kFtrl && !form_.sparse) continue;
      RETURN_IF_ERROR(CheckRange(input, hyper.*input.field, hyper.multiply_linear_by_lr));
    }
    return grad_index;
  }

  Form form_;
  Update blank_;
};

// The sparse op `op`, with that op's inputs, on picked rows of its gradient: gradient_spreading.h.
class ApplyPicked {
 public:
  static constexpr std::string_view kSignature =
      "_SparseApplyPicked(refs: Ref(num_refs * T); inputs: Tinputs; picks: int32) -> () "
      "{op: string; T: type in [DT_FLOAT]; num_refs: int >= 0; Tinputs: list(type); "
      "use_nesterov: bool = false; update_slots: bool = true; "
      "multiply_linear_by_lr: bool = false} stateful";

  explicit ApplyPicked(const Attrs& attrs) {
    const auto form = FormsByOp().find(std::string(attrs.String("op")));
    if (form != FormsByOp().end() && form->second.sparse && Fits(attrs, *form->second.optimizer)) {
      apply_.emplace(attrs, form->second);
    } else {
      attrs.Reject(InvalidArgument("The inputs are not those of a sparse optimizer op"));
    }
  }

  absl::Status operator()(Context& context) const {
    return apply_->Run(context, &context.inputs().back());
  }

 private:
  static bool Fits(const Attrs& attrs, const Optimizer& optimizer) {
    const int64_t num_refs = attrs.Int("num_refs");
    const std::vector<DataType> given = attrs.TypeList("Tinputs");
    std::vector<DataType> wanted(num_refs == 0 ? optimizer.variables : 0, DataType::kResource);
    for (const Input& input : optimizer.inputs) {
      if (input.name.empty()) break;
      wanted.push_back(input.field == kGlobalStep.field ? DataType::kInt64 : DataType::kFloat);
      if (input.field != nullptr) continue;
      const bool is_narrow =
          wanted.size() < given.size() && given[wanted.size()] == DataType::kInt32;
      wanted.push_back(is_narrow ? DataType::kInt32 : DataType::kInt64);
    }
    return given == wanted && (num_refs == 0 || num_refs == optimizer.variables);
  }

  std::optional<Apply> apply_;
};

}  // namespace

void RegisterOptimizerOps(OpRegistry& ops) {
  CHECK_OK(ops.Declare(ApplyPicked::kSignature));
  ops.Add<ApplyPicked>("_SparseApplyPicked");
  for (const auto& [op, form] : FormsByOp()) {
    ops.Add<Apply>(op, kFloatTypes);
    if (TakesComplex(form.optimizer->rule)) ops.Add<Apply>(op, Types<Complex64, Complex128>());
  }
}

}  // namespace tensord
