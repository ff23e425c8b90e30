#include "tensord/lib/kernels/state/scatter_ops.h"

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "tensord/lib/kernels/array/gather.h"
#include "tensord/lib/kernels/state/combine.h"
#include "tensord/lib/kernels/state/variable_access.h"

namespace tensord {
namespace {

// Which rows of a variable change, and the operand that their sources refer to.
struct Scattering {
  std::vector<Row> rows;
  int64_t width = 0;
  Tensor operand;
};

// `plan` gets the variable's shape and checks all the inputs, before anything is written.
absl::Status ScatterInto(Context& context, Combiner combiner, DataType dtype,
                         absl::FunctionRef<absl::StatusOr<Scattering>(const Shape&)> plan) {
  ASSIGN_OR_RETURN(const VariableRef variable, FindVariable(context, context.input(0), dtype));
  const std::lock_guard lock(variable->mutex());
  Tensor& value = variable->value();
  if (!value.has_value()) return variable->Uninitialized();
  ASSIGN_OR_RETURN(const Scattering scattering, plan(value.shape()));
  if (!scattering.rows.empty()) {
    RETURN_IF_ERROR(MakeSoleOwner(value));
    RETURN_IF_ERROR(Combine(context.pool(), combiner, value.data(), scattering.operand,
                            value.mutable_data(), {scattering.rows, 0, scattering.width}));
  }
  ForwardRef(context);
  return absl::OkStatus();
}

// The end of an op's name says how it combines.
Combiner CombinerOf(std::string_view op) {
  constexpr std::pair<std::string_view, Combiner> kEndings[] = {
      {"Add", Combiner::kAdd}, {"Sub", Combiner::kSub}, {"Mul", Combiner::kMul},
      {"Div", Combiner::kDiv}, {"Min", Combiner::kMin}, {"Max", Combiner::kMax}};
  for (const auto& [ending, combiner] : kEndings) {
    if (absl::EndsWith(op, ending)) return combiner;
  }
  return Combiner::kAssign;
}

absl::StatusOr<Tensor> Repeat(const Tensor& scalar, int64_t count) {
  ASSIGN_OR_RETURN(Tensor repeated, Tensor::Allocate(scalar.dtype(), {count}));
  const int64_t size = DataTypeSize(scalar.dtype());
  for (int64_t i = 0; i < count; ++i) {
    CopyElements(scalar.dtype(), scalar.data(), repeated.mutable_data() + i * size, 1);
  }
  return repeated;
}

struct Scatter {
  explicit Scatter(const Attrs& attrs) : combiner(CombinerOf(attrs.op())) {}

  absl::Status operator()(Context& context, const Tensor& /*target*/, const Tensor& indices,
                          const Tensor& updates) const {
    return ScatterInto(context, combiner, updates.dtype(),
                       [&](const Shape& shape) { return Plan(shape, indices, updates); });
  }

  static absl::StatusOr<Scattering> Plan(const Shape& shape, const Tensor& indices,
                                         const Tensor& updates) {
    if (shape.rank() == 0) return InvalidArgument("params must be at least 1-D, got shape []");
    Shape wanted = indices.shape();
    wanted.Append(shape.Sub(1, shape.rank()));
    if (updates.rank() > 0 && updates.shape() != wanted) {
      return InvalidArgument(
          "Must have updates.shape = indices.shape + params.shape[1:] or updates.shape = [], got "
          "updates.shape ",
          updates.shape(), ", indices.shape ", indices.shape(), ", params.shape ", shape);
    }
    Scattering scattering{{}, shape.Product(1, shape.rank()), updates};
    ASSIGN_OR_RETURN(scattering.rows, RowsAt(indices, shape[0], scattering.width));
    if (updates.rank() == 0 && !scattering.rows.empty()) {
      ASSIGN_OR_RETURN(scattering.operand, Repeat(updates, scattering.width));
      for (Row& row : scattering.rows) row.source = 0;
    }
    return scattering;
  }

  Combiner combiner;
};

struct ScatterNd {
  explicit ScatterNd(const Attrs& attrs)
      : combiner(CombinerOf(attrs.op())),
        bad_indices(attrs.String("bad_indices_policy") == "IGNORE" ? BadIndices::kIgnore
                                                                   : BadIndices::kFail) {}

  absl::Status operator()(Context& context, const Tensor& /*target*/, const Tensor& indices,
                          const Tensor& updates) const {
    return ScatterInto(context, combiner, updates.dtype(),
                       [&](const Shape& shape) { return Plan(shape, indices, updates); });
  }

  absl::StatusOr<Scattering> Plan(const Shape& shape, const Tensor& indices,
                                  const Tensor& updates) const {
    // A vector of indices lists positions along the first axis.
    const Tensor tuples = indices.rank() == 1 ? indices.Reshaped({indices.dim(0), 1}) : indices;
    ASSIGN_OR_RETURN(const Tensor slices, FlattenNdIndices(tuples, shape, bad_indices));
    const auto depth = static_cast<int>(tuples.dim(tuples.rank() - 1));
    Shape wanted = slices.shape();
    wanted.Append(shape.Sub(depth, shape.rank()));
    if (updates.shape() != wanted) {
      return InvalidArgument("Want updates of shape ", wanted, " for indices of shape ",
                             indices.shape(), " and params of shape ", shape, ", got ",
                             updates.shape());
    }
    Scattering scattering{{}, shape.Product(depth, shape.rank()), updates};
    if (scattering.width == 0) return scattering;
    scattering.rows.reserve(slices.num_elements());
    for (int64_t i = 0; i < slices.num_elements(); ++i) {
      const int64_t slice = slices.data<int64_t>()[i];
      if (slice >= 0) scattering.rows.push_back({slice * scattering.width, i * scattering.width});
    }
    return scattering;
  }

  Combiner combiner;
  BadIndices bad_indices;
};

}  // namespace

void RegisterScatterOps(OpRegistry& ops) {
  for (const char* op :
       {"ScatterUpdate", "ScatterAdd", "ScatterSub", "ScatterMul", "ScatterDiv", "ScatterMin",
        "ScatterMax", "ResourceScatterUpdate", "ResourceScatterAdd", "ResourceScatterSub",
        "ResourceScatterMul", "ResourceScatterDiv", "ResourceScatterMin", "ResourceScatterMax"}) {
    ops.Add<Scatter>(op);
  }
  for (const char* op : {"ScatterNdUpdate", "ScatterNdAdd", "ScatterNdSub", "ScatterNdMin",
                         "ScatterNdMax", "ResourceScatterNdUpdate", "ResourceScatterNdAdd",
                         "ResourceScatterNdSub", "ResourceScatterNdMin", "ResourceScatterNdMax"}) {
    ops.Add<ScatterNd>(op);
  }
}

}  // namespace tensord
