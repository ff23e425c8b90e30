#include "tensord/lib/kernels/input/example_ops.h"

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/input/example_batch.h"
#include "tensord/lib/kernels/input/example_parser.h"
#include "tensord/lib/kernels/input/feature_list_parser.h"
#include "tensord/lib/kernels/input/feature_set.h"
#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

constexpr FeatureSpecs::AttrNames kOfContext = {
    "context_sparse_types",       "Tcontext_dense",
    "context_dense_shapes",       "context_ragged_value_types",
    "context_ragged_split_types", false};
constexpr FeatureSpecs::AttrNames kOfLists = {
    "feature_list_sparse_types",       "feature_list_dense_types",
    "feature_list_dense_shapes",       "feature_list_ragged_value_types",
    "feature_list_ragged_split_types", false};

// The features of one node. Its keys are attrs in some ops and inputs in others; inputs hardly ever
// change, so the set that was made for the last ones is kept.
class NodeFeatures {
 public:
  // `prefix` is what the names of the attrs for keys and counts have before "sparse" and "dense".
  NodeFeatures(const Attrs& attrs, const FeatureSpecs::AttrNames& names, std::string_view prefix)
      : specs_(attrs, names) {
    for (const auto& [form, count] :
         {std::pair("sparse", specs_.num_sparse), {"dense", specs_.num_dense}}) {
      for (const std::string& attr :
           {absl::StrCat("N", prefix, form), absl::StrCat("num_", form)}) {
        if (attrs.Has(attr) && attrs.Int(attr) != count) {
          attrs.Reject(
              InvalidArgument(attr, " is ", attrs.Int(attr), " but there are ", count, " types"));
        }
      }
      if (const std::string attr = absl::StrCat(prefix, form, "_keys"); attrs.Has(attr)) {
        attr_keys_.push_back(Tensor::Vector<std::string>(attrs.Strings(attr)));
      }
    }
  }

  const FeatureSpecs& specs() const { return specs_; }

  absl::StatusOr<std::shared_ptr<const FeatureSet>> WithAttrKeys() const {
    return WithKeyLists(attr_keys_);
  }

  // From a tensor for each form.
  absl::StatusOr<std::shared_ptr<const FeatureSet>> WithKeyLists(
      absl::Span<const Tensor> lists) const {
    const std::pair<const char*, int> wanted[] = {
        {"sparse", specs_.num_sparse}, {"dense", specs_.num_dense}, {"ragged", specs_.num_ragged}};
    for (size_t i = 0; i < lists.size(); ++i) {
      if (lists[i].num_elements() != wanted[i].second) {
        return InvalidArgument("Expected len(", wanted[i].first, "_keys) to be ", wanted[i].second,
                               ", got ", lists[i].num_elements());
      }
    }
    return WithKeys(lists);
  }

  // From a tensor for each feature.
  absl::StatusOr<std::shared_ptr<const FeatureSet>> WithScalarKeys(
      absl::Span<const Tensor> keys) const {
    for (const Tensor& key : keys) RETURN_IF_ERROR(CheckScalar(key, "each key"));
    return WithKeys(keys);
  }

 private:
  static bool HasKeys(const FeatureSet& set, absl::Span<const Tensor> keys) {
    auto known = set.keys().begin();
    for (const Tensor& part : keys) {
      for (const std::string& key : part.span<std::string>()) {
        if (key != *known++) return false;
      }
    }
    return true;
  }

  absl::StatusOr<std::shared_ptr<const FeatureSet>> WithKeys(absl::Span<const Tensor> keys) const {
    const MutexLock lock(mu_);
    if (last_ != nullptr && HasKeys(*last_, keys)) return last_;
    std::vector<std::string> joined;
    for (const Tensor& part : keys) {
      joined.insert(joined.end(), part.span<std::string>().begin(), part.span<std::string>().end());
    }
    ASSIGN_OR_RETURN(last_, FeatureSet::Make(specs_, std::move(joined)));
    return last_;
  }

  const FeatureSpecs specs_;
  std::vector<Tensor> attr_keys_;
  mutable Mutex mu_;
  mutable std::shared_ptr<const FeatureSet> last_ ABSL_GUARDED_BY(mu_);
};

// What the inputs and attrs of any of the ops come to.
struct Request {
  const Tensor* names = nullptr;
  std::shared_ptr<const FeatureSet> features;
  absl::Span<const Tensor> defaults;
  std::shared_ptr<const FeatureSet> lists;  // Null for an Example.
  std::vector<bool> may_be_missing;         // For each dense list.
};

absl::Status Serve(Context& context, const Request& request) {
  const Tensor no_names;
  ASSIGN_OR_RETURN(const ExampleBatch batch,
                   ExampleBatch::Make(context.input(0), request.names ? *request.names : no_names));
  int output = 0;
  const auto emit = [&](absl::StatusOr<std::vector<Tensor>> results) {
    if (!results.ok()) return results.status();
    // ParseSingleSequenceExample lacks the last ones, which are the lengths.
    for (Tensor& result : *results) {
      if (output < context.num_outputs()) context.set_output(output++, std::move(result));
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(emit(ParseFeatures(*request.features, batch, request.defaults, context.pool())));
  if (request.lists == nullptr) return absl::OkStatus();
  const auto may_be_missing = [&](int i) -> bool { return request.may_be_missing[i]; };
  return emit(ParseFeatureLists(*request.lists, batch, may_be_missing, context.pool()));
}

std::vector<bool> DenseAmong(const FeatureSet& lists, absl::Span<const std::string> keys) {
  std::vector<bool> is_among(lists.specs().num_dense);
  for (const std::string& key : keys) {
    const int dense = lists.IndexOf(key) - lists.specs().num_sparse;
    if (InRange(dense, lists.specs().num_dense)) is_among[dense] = true;
  }
  return is_among;
}

struct ExampleOp {
  explicit ExampleOp(const Attrs& attrs) : features(attrs, FeatureSpecs::kOfExample, "") {}

  absl::Status Parse(Context& context, const Tensor* names,
                     absl::StatusOr<std::shared_ptr<const FeatureSet>> keyed) const {
    Request request;
    request.names = names;
    ASSIGN_OR_RETURN(request.features, std::move(keyed));
    request.defaults = context.inputs().last(features.specs().num_dense);
    return Serve(context, request);
  }

  NodeFeatures features;
};

struct ParseExample : ExampleOp {
  using ExampleOp::ExampleOp;
  absl::Status operator()(Context& context, const Tensor& serialized, const Tensor& names) const {
    RETURN_IF_ERROR(CheckVector(serialized, "serialized"));
    return Parse(context, &names,
                 features.WithScalarKeys(context.inputs().subspan(2, features.specs().size())));
  }
};

struct ParseExampleV2 : ExampleOp {
  using ExampleOp::ExampleOp;
  absl::Status operator()(Context& context) const {
    return Parse(context, &context.input(1), features.WithKeyLists(context.inputs().subspan(2, 3)));
  }
};

struct ParseSingleExample : ExampleOp {
  using ExampleOp::ExampleOp;
  absl::Status operator()(Context& context, const Tensor& serialized) const {
    RETURN_IF_ERROR(CheckScalar(serialized, "serialized"));
    return Parse(context, nullptr, features.WithAttrKeys());
  }
};

struct SequenceExampleOp {
  explicit SequenceExampleOp(const Attrs& attrs)
      : features(attrs, kOfContext, "context_"), lists(attrs, kOfLists, "feature_list_") {}

  NodeFeatures features;
  NodeFeatures lists;
};

struct ParseSequenceExample : SequenceExampleOp {
  explicit ParseSequenceExample(const Attrs& attrs)
      : SequenceExampleOp(attrs),
        may_be_missing(attrs.Strings("feature_list_dense_missing_assumed_empty")) {}

  absl::Status operator()(Context& context, const Tensor& /*serialized*/,
                          const Tensor& names) const {
    Request request;
    request.names = &names;
    request.defaults = context.inputs().subspan(2);
    ASSIGN_OR_RETURN(request.features, features.WithAttrKeys());
    ASSIGN_OR_RETURN(request.lists, lists.WithAttrKeys());
    request.may_be_missing = DenseAmong(*request.lists, may_be_missing);
    return Serve(context, request);
  }

  std::vector<std::string> may_be_missing;
};

struct ParseSequenceExampleV2 : SequenceExampleOp {
  using SequenceExampleOp::SequenceExampleOp;
  absl::Status operator()(Context& context) const {
    const absl::Span<const Tensor> inputs = context.inputs();
    const Tensor& may_be_missing = inputs[8];
    if (may_be_missing.num_elements() != lists.specs().num_dense) {
      return InvalidArgument("Expected len(feature_list_dense_missing_assumed_empty) to be ",
                             lists.specs().num_dense, ", got ", may_be_missing.num_elements());
    }
    Request request;
    request.names = &inputs[1];
    request.defaults = inputs.subspan(9);
    ASSIGN_OR_RETURN(request.features, features.WithKeyLists(inputs.subspan(2, 3)));
    ASSIGN_OR_RETURN(request.lists, lists.WithKeyLists(inputs.subspan(5, 3)));
    request.may_be_missing.assign(may_be_missing.span<bool>().begin(),
                                  may_be_missing.span<bool>().end());
    return Serve(context, request);
  }
};

struct ParseSingleSequenceExample : SequenceExampleOp {
  using SequenceExampleOp::SequenceExampleOp;
  absl::Status operator()(Context& context, const Tensor& serialized,
                          const Tensor& may_be_missing) const {
    RETURN_IF_ERROR(CheckScalar(serialized, "serialized"));
    RETURN_IF_ERROR(CheckVector(may_be_missing, "feature_list_dense_missing_assumed_empty"));
    const absl::Span<const Tensor> keys = context.inputs().subspan(2);
    const int num_features = features.specs().size();
    const int num_lists = lists.specs().size();
    Request request;
    request.names = &context.inputs().back();
    request.defaults = keys.subspan(num_features + num_lists, features.specs().num_dense);
    ASSIGN_OR_RETURN(request.features, features.WithScalarKeys(keys.first(num_features)));
    ASSIGN_OR_RETURN(request.lists, lists.WithScalarKeys(keys.subspan(num_features, num_lists)));
    request.may_be_missing = DenseAmong(*request.lists, may_be_missing.span<std::string>());
    return Serve(context, request);
  }
};

}  // namespace

void RegisterExampleOps(OpRegistry& ops) {
  ops.Add<ParseExample>("ParseExample")
      .Add<ParseExampleV2>("ParseExampleV2")
      .Add<ParseSingleExample>("ParseSingleExample")
      .Add<ParseSequenceExample>("ParseSequenceExample")
      .Add<ParseSequenceExampleV2>("ParseSequenceExampleV2")
      .Add<ParseSingleSequenceExample>("ParseSingleSequenceExample");
}

}  // namespace tensord
