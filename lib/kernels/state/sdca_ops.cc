#include "tensord/lib/kernels/state/sdca_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/framework/variable_writer.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/state/dual_loss.h"
#include "tensord/lib/kernels/state/variable_access.h"
#include "tensord/platform/fingerprint.h"
#include "tensord/platform/random.h"

namespace tensord {
namespace {

// The effect of L1 regularization on a weight.
double Shrunk(double weight, double amount) {
  return std::copysign(std::max(std::abs(weight) - amount, 0.0), weight);
}

// The inputs of SdcaOptimizer. Sparse groups past the last that has values have values of one.
struct Inputs {
  absl::Span<const Tensor> sparse_examples;
  absl::Span<const Tensor> sparse_features;
  absl::Span<const Tensor> sparse_values;
  absl::Span<const Tensor> dense_values;
  Tensor importances;
  Tensor labels;
  absl::Span<const Tensor> sparse_ids;  // The features that `sparse_weights` are for.
  absl::Span<const Tensor> sparse_weights;
  absl::Span<const Tensor> dense_weights;
  Tensor state;  // For each example: its dual variable, primal loss, dual loss and importance.
};

// A batch of examples over one vector of weights: those of the sparse groups, then the dense ones.
struct Problem {
  struct Feature {
    int64_t weight;
    float value;
  };

  absl::Status AddSparse(const Inputs& in, size_t group) {
    const Tensor& ids = in.sparse_ids[group];
    const absl::Span<const int64_t> owners = in.sparse_examples[group].span<int64_t>();
    const absl::Span<const int64_t> features = in.sparse_features[group].span<int64_t>();
    const Tensor* const values =
        group < in.sparse_values.size() ? &in.sparse_values[group] : nullptr;
    if (ids.num_elements() != in.sparse_weights[group].num_elements() ||
        owners.size() != features.size() ||
        (values != nullptr && values->num_elements() != features.size())) {
      return InvalidArgument("Found mismatched sizes in the sparse feature group ", group);
    }
    absl::flat_hash_map<int64_t, int64_t> places;
    int64_t next = AddWeights(in.sparse_weights[group]);
    for (const int64_t id : ids.span<int64_t>()) places[id] = next++;
    for (size_t i = 0; i < features.size(); ++i) {
      const auto place = places.find(features[i]);
      if (place == places.end() || !InRange(owners[i], static_cast<int64_t>(examples.size()))) {
        return InvalidArgument("Found sparse feature indices out of valid range: feature ",
                               features[i], " of example ", owners[i]);
      }
      examples[owners[i]].push_back(
          {place->second, values == nullptr ? 1 : values->data<float>()[i]});
    }
    return absl::OkStatus();
  }

  absl::Status AddDense(const Tensor& values, const Tensor& group_weights) {
    if (values.rank() != 2 || values.dim(0) != examples.size() ||
        values.dim(1) > group_weights.num_elements()) {
      return InvalidArgument("More dense features than we have parameters for, or not a row for ",
                             "each example: ", values.shape(), " and ", group_weights.shape());
    }
    const int64_t first = AddWeights(group_weights);
    const float* value = values.data<float>();
    for (std::vector<Feature>& example : examples) {
      for (int64_t i = 0; i < values.dim(1); ++i) example.push_back({first + i, *value++});
    }
    return absl::OkStatus();
  }

  int64_t AddWeights(const Tensor& group) {
    weights.insert(weights.end(), group.span<float>().begin(), group.span<float>().end());
    changes.resize(weights.size());
    return static_cast<int64_t>(weights.size()) - group.num_elements();
  }

  double SquaredNorm(int64_t example) const {
    double sum = 0;
    for (const Feature& feature : examples[example]) sum += double{feature.value} * feature.value;
    return sum;
  }

  // With each weight moved by that many times its change.
  double Score(int64_t example, double times, double shrinkage) const {
    double sum = 0;
    for (const auto [weight, value] : examples[example]) {
      sum += value * Shrunk(weights[weight] + times * changes[weight], shrinkage);
    }
    return sum;
  }

  std::vector<std::vector<Feature>> examples;
  std::vector<double> labels;
  std::vector<float> weights;
  std::vector<double> changes;
};

// One pass over a batch, in a random order. Each of several workers assumes that all the others
// change the weights as it does (CoCoA+, Ma et al., 2015).
class SdcaOptimizer {
 public:
  explicit SdcaOptimizer(const Attrs& attrs)
      : loss_(attrs.String("loss_type")),
        is_adaptive_(attrs.Bool(attrs.Has("adaptive") ? "adaptive" : "adaptative")),
        num_sparse_(attrs.Int("num_sparse_features")),
        num_valued_(attrs.Int("num_sparse_features_with_values")),
        num_dense_(attrs.Int("num_dense_features")),
        workers_(static_cast<double>(attrs.Int("num_loss_partitions"))),
        l2_(attrs.Float("l2")),
        shrinkage_(attrs.Float("l1") / l2_) {
    if (num_sparse_ + num_dense_ == 0) {
      attrs.Reject(InvalidArgument("Requires at least one feature to train."));
    }
  }

  absl::Status operator()(Context& context) const {
    const Inputs in = Split(context.inputs());
    ASSIGN_OR_RETURN(Problem problem, ReadProblem(in));
    ASSIGN_OR_RETURN(Tensor state, in.state.Clone());
    for (const int64_t example : ChooseOrder(problem, in)) {
      float* const row = state.mutable_data<float>() + 4 * example;
      const double label = problem.labels[example];
      const double importance = in.importances.data<float>()[example];
      const double dual = row[0];
      const double better =
          loss_.Ascend(label, problem.Score(example, workers_, shrinkage_), dual,
                       workers_ * importance * problem.SquaredNorm(example) / l2_);
      for (const auto [weight, value] : problem.examples[example]) {
        problem.changes[weight] += value * (better - dual) * importance / l2_;
      }
      row[0] = static_cast<float>(better);
      row[1] = static_cast<float>(importance *
                                  loss_.Primal(label, problem.Score(example, 0, shrinkage_)));
      row[2] = static_cast<float>(importance * loss_.Dual(label, dual));
      row[3] = static_cast<float>(importance);
    }
    context.set_output(0, std::move(state));
    int output = 1;
    const double* change = problem.changes.data();
    for (const absl::Span<const Tensor> groups : {in.sparse_weights, in.dense_weights}) {
      for (const Tensor& group : groups) {
        ASSIGN_OR_RETURN(Tensor changes, context.Allocate(DataType::kFloat, group.shape()));
        for (float& element : changes.mutable_span<float>())
          element = static_cast<float>(*change++);
        context.set_output(output++, std::move(changes));
      }
    }
    return absl::OkStatus();
  }

 private:
  Inputs Split(absl::Span<const Tensor> rest) const {
    const auto take = [&](int64_t count) {
      return std::exchange(rest, rest.subspan(count)).first(count);
    };
    return {take(num_sparse_), take(num_sparse_), take(num_valued_), take(num_dense_), take(1)[0],
            take(1)[0],        take(num_sparse_), take(num_sparse_), take(num_dense_), take(1)[0]};
  }

  absl::StatusOr<Problem> ReadProblem(const Inputs& in) const {
    const int64_t count = in.importances.num_elements();
    if (in.labels.num_elements() != count || in.state.shape() != Shape{count, 4}) {
      return InvalidArgument("Expected ", count,
                             " example labels and example_state_data of shape [", count,
                             ",4], got ", in.labels.shape(), " and ", in.state.shape());
    }
    Problem problem;
    problem.examples.resize(count);
    for (const float label : in.labels.span<float>()) {
      ASSIGN_OR_RETURN(problem.labels.emplace_back(), loss_.ReadLabel(label));
    }
    for (int64_t i = 0; i < num_sparse_; ++i) RETURN_IF_ERROR(problem.AddSparse(in, i));
    for (int64_t i = 0; i < num_dense_; ++i) {
      RETURN_IF_ERROR(problem.AddDense(in.dense_values[i], in.dense_weights[i]));
    }
    return problem;
  }

  // Adaptively, an example tends to come earlier the further it is from its optimum (Csiba et al.,
  // 2015): each waits for an exponential time, at such a rate.
  std::vector<int64_t> ChooseOrder(const Problem& problem, const Inputs& in) const {
    std::mt19937_64 random(RandomId());
    std::vector<double> waits(problem.examples.size());
    for (int64_t i = 0; i < waits.size(); ++i) {
      waits[i] = std::exponential_distribution<>()(random);
      if (!is_adaptive_) continue;
      const double importance = in.importances.data<float>()[i];
      const double residue = in.state.data<float>()[4 * i] +
                             loss_.Slope(problem.labels[i], problem.Score(i, 0, shrinkage_));
      const double rate = importance * std::abs(residue) *
                          std::sqrt(problem.SquaredNorm(i) + l2_ * loss_.smoothness());
      waits[i] = rate > 0 ? waits[i] / rate : INFINITY;
    }
    std::vector<int64_t> order(waits.size());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(),
              [&](int64_t a, int64_t b) { return waits[a] < waits[b]; });
    return order;
  }

  DualLoss loss_;
  bool is_adaptive_;
  int64_t num_sparse_;
  int64_t num_valued_;
  int64_t num_dense_;
  double workers_;
  double l2_;
  double shrinkage_;
};

struct SdcaShrinkL1 {
  explicit SdcaShrinkL1(const Attrs& attrs) : shrinkage(attrs.Float("l1") / attrs.Float("l2")) {}

  absl::Status operator()(Context& context) const {
    std::vector<VariableRef> found;
    std::vector<Variable*> variables;
    for (const Tensor& input : context.inputs()) {
      ASSIGN_OR_RETURN(found.emplace_back(), FindVariable(context, input, DataType::kFloat));
      variables.push_back(found.back().get());
    }
    VariableWriter writer(context);
    RETURN_IF_ERROR(writer.Lock(variables));
    std::vector<Tensor*> values;
    for (Variable* variable : variables) {
      if (!variable->is_initialized()) return variable->Uninitialized();
      ASSIGN_OR_RETURN(values.emplace_back(), writer.Edit(*variable));
    }
    for (Tensor* value : values) {
      for (float& weight : value->mutable_span<float>())
        weight = static_cast<float>(Shrunk(weight, shrinkage));
    }
    return absl::OkStatus();
  }

  double shrinkage;
};

// Keys for a table of examples, which keeps those that start with 0 and 1 for its own use.
struct SdcaFprint {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& names) const {
    RETURN_IF_ERROR(CheckVector(names, "input"));
    ASSIGN_OR_RETURN(Tensor keys, context.Allocate(DataType::kInt64, {names.dim(0), 2}));
    auto* key = keys.mutable_data<uint64_t>();
    for (const std::string& name : names.span<std::string>()) {
      const auto [low, high] = Fingerprint128(name);
      *key++ = low < 2 ? low - 2 : low;
      *key++ = high;
    }
    return keys;
  }
};

}  // namespace

void RegisterSdcaOps(OpRegistry& ops) {
  ops.Add<SdcaOptimizer>("SdcaOptimizer")
      .Add<SdcaOptimizer>("SdcaOptimizerV2")
      .Add<SdcaShrinkL1>("SdcaShrinkL1")
      .Add<SdcaFprint>("SdcaFprint");
}

}  // namespace tensord
