#include "tensord/lib/kernels/storage/summary_ops.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/kernels/storage/summary_media.h"
#include "tensord/lib/kernels/storage/summary_values.h"

namespace tensord {
namespace {

using tensorflow::Summary;

// K fills in the summary, with `absl::Status Add(Context&, Summary&) const`.
template <typename K>
struct Serialized {
  explicit Serialized(const Attrs& attrs) : kind(kernel_internal::Construct<K>(attrs)) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    Summary summary;
    RETURN_IF_ERROR(kind.Add(context, summary));
    std::string bytes;
    if (!summary.SerializeToString(&bytes)) return ResourceExhausted("A summary exceeds 2 GiB");
    return Tensor::Scalar(std::move(bytes));
  }

  K kind;
};

struct ScalarSummary {
  static absl::Status Add(Context& context, Summary& summary) {
    return AddScalars(context.input(0), context.input(1), context.pool(), summary);
  }
};

struct HistogramSummary {
  static absl::Status Add(Context& context, Summary& summary) {
    return AddHistogram(context.input(0), context.input(1), context.pool(), summary);
  }
};

// Its attrs only annotate the graph, from which TensorBoard looks them up by the node's name.
struct TensorSummary {
  explicit TensorSummary(const Attrs& attrs) : node_name(attrs.node_name()) {}

  absl::Status Add(Context& context, Summary& summary) const {
    Summary::Value& value = *summary.add_value();
    value.set_node_name(node_name);
    return EncodeTensor(context.input(0), *value.mutable_tensor(), TensorForm::kFields);
  }

  std::string node_name;
};

struct TensorSummaryV2 {
  static absl::Status Add(Context& context, Summary& summary) {
    RETURN_IF_ERROR(AddTensor(context.input(0), context.input(1), context.input(2), summary));
    summary.mutable_value(0)->mutable_metadata();  // Stock gives even an empty one.
    return absl::OkStatus();
  }
};

struct ImageSummary {
  explicit ImageSummary(const Attrs& attrs)
      : limit(attrs.Int("max_images")), bad_color(attrs.TensorValue("bad_color")) {}

  absl::Status Add(Context& context, Summary& summary) const {
    return AddImages(context.input(0), context.input(1), bad_color, limit, context.pool(), summary);
  }

  int64_t limit;
  Tensor bad_color;
};

struct AudioSummaryV2 {
  explicit AudioSummaryV2(const Attrs& attrs) : limit(attrs.Int("max_outputs")) {}

  absl::Status Add(Context& context, Summary& summary) const {
    return AddAudio(context.input(0), context.input(1), context.input(2), limit, summary);
  }

  int64_t limit;
};

struct MergeSummary {
  static absl::Status Add(Context& context, Summary& merged) {
    for (const Tensor& input : context.inputs()) {
      for (const std::string& bytes : input.span<std::string>()) {
        if (!merged.MergeFromString(bytes)) {
          return InvalidArgument("Could not parse one of the summary inputs");
        }
      }
    }
    absl::flat_hash_set<std::string_view> tags;
    for (const Summary::Value& value : merged.value()) {
      if (!value.tag().empty() && !tags.insert(value.tag()).second) {
        return InvalidArgument("Duplicate tag ", value.tag(), " found in summary inputs");
      }
    }
    return absl::OkStatus();
  }
};

}  // namespace

void RegisterSummaryOps(OpRegistry& ops) {
  ops.Add<Serialized<ScalarSummary>>("ScalarSummary")
      .Add<Serialized<HistogramSummary>>("HistogramSummary")
      .Add<Serialized<TensorSummary>>("TensorSummary")
      .Add<Serialized<TensorSummaryV2>>("TensorSummaryV2")
      .Add<Serialized<ImageSummary>>("ImageSummary")
      .Add<Serialized<AudioSummaryV2>>("AudioSummaryV2")
      .Add<Serialized<MergeSummary>>("MergeSummary");
}

}  // namespace tensord
