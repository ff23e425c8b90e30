#include "tensord/lib/kernels/storage/debug_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/strip.h"
#include "tensord/lib/framework/blocking_kernel.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/kernels/math/row_caster.h"
#include "tensord/lib/kernels/storage/debug_events_writer.h"

namespace tensord {
namespace {

// Those of TensorFlow's TensorDebugMode that have a summary.
enum DebugMode : uint8_t {
  kCurtHealth = 2,
  kConciseHealth = 3,
  kFullHealth = 4,
  kShape = 5,
  kReduceInfNanThreeSlots = 8,
};

// How many elements are of each kind. The last three are finite.
struct Census {
  double minus_inf = 0;
  double plus_inf = 0;
  double nan = 0;
  double negative = 0;
  double zero = 0;
  double positive = 0;
};

Census TakeCensus(const Tensor& tensor) {
  Census census;
  ForEachCastPiece<double>(tensor, [&](absl::Span<const double> piece) {
    for (const double value : piece) {
      if (std::isnan(value)) {
        ++census.nan;
      } else if (std::isinf(value)) {
        ++(value < 0 ? census.minus_inf : census.plus_inf);
      } else if (value == 0) {
        ++census.zero;
      } else {
        ++(value < 0 ? census.negative : census.positive);
      }
    }
  });
  return census;
}

struct DebugNumericSummaryV2 {
  explicit DebugNumericSummaryV2(const Attrs& attrs)
      : mode(attrs.Int("tensor_debug_mode")),
        tensor_id(attrs.Int("tensor_id")),
        is_float(attrs.Type("output_dtype") == DataType::kFloat) {}

  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& tensor) const {
    const int digits =
        is_float ? std::numeric_limits<float>::digits : std::numeric_limits<double>::digits;
    if (mode != kReduceInfNanThreeSlots && tensor_id > int64_t{1} << digits) {
      return InvalidArgument("DebugNumericSummaryV2Op requires tensor_id to be less than or equal ",
                             "to (2^", digits, "). Given tensor_id: ", tensor_id);
    }
    ASSIGN_OR_RETURN(const std::vector<double> summary, Summarize(tensor));
    if (!is_float) return Tensor::Vector<double>(summary);
    return Tensor::Vector<float>(std::vector<float>(summary.begin(), summary.end()));
  }

  absl::StatusOr<std::vector<double>> Summarize(const Tensor& tensor) const {
    using Summary = std::vector<double>;
    const auto id = static_cast<double>(tensor_id);
    const auto dtype = static_cast<double>(ToProto(tensor.dtype()));
    const auto rank = static_cast<double>(tensor.rank());
    const auto size = static_cast<double>(tensor.num_elements());
    if (mode == kShape) {
      constexpr int kLastAxes = 6;
      Summary summary = {id, dtype, rank, size};
      const int first = std::max(tensor.rank() - kLastAxes, 0);
      for (int axis = first; axis < first + kLastAxes; ++axis) {
        summary.push_back(axis < tensor.rank() ? static_cast<double>(tensor.dim(axis)) : 0);
      }
      return summary;
    }
    const auto [minus_inf, plus_inf, nan, negative, zero, positive] = TakeCensus(tensor);
    constexpr double kNoDeviceId = -1;
    switch (mode) {
      case kCurtHealth:
        return Summary{id, minus_inf + plus_inf + nan > 0 ? 1.0 : 0.0};
      case kConciseHealth:
        return Summary{id, size, minus_inf, plus_inf, nan};
      case kFullHealth:
        return Summary{id,       kNoDeviceId, dtype,    rank, size,    minus_inf,
                       plus_inf, nan,         negative, zero, positive};
      case kReduceInfNanThreeSlots:
        return Summary{minus_inf > 0 ? -HUGE_VAL : 0, plus_inf > 0 ? HUGE_VAL : 0,
                       nan > 0 ? std::nan("") : 0};
      default:
        return Unimplemented("Unimplemented tensor debug mode: ", mode);
    }
  }

  int64_t mode;
  int64_t tensor_id;
  bool is_float;
};

struct DebugIdentityV2 {
  explicit DebugIdentityV2(const Attrs& attrs) {
    for (const std::string& url : attrs.Strings("debug_urls")) {
      std::string_view dump_root = url;
      if (!absl::ConsumePrefix(&dump_root, "file://")) {
        attrs.Reject(Internal("Unsupported debug URL schema in: ", url));
      }
      writers.push_back(
          DebugEventsWriter::For({std::string(dump_root), attrs.String("tfdbg_run_id"),
                                  attrs.Int("circular_buffer_size")}));
    }
    without_value.set_tfdbg_context_id(attrs.String("tfdbg_context_id"));
    without_value.set_op_name(attrs.String("op_name"));
    without_value.set_device_name(attrs.device().name);
    // Both default to -1.
    without_value.set_output_slot(
        static_cast<int32_t>(std::max<int64_t>(attrs.Int("output_slot"), 0)));
    without_value.set_tensor_debug_mode(
        static_cast<int32_t>(std::max<int64_t>(attrs.Int("tensor_debug_mode"), 0)));
  }

  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& tensor) const {
    for (const std::shared_ptr<DebugEventsWriter>& writer : writers) {
      tensorflow::GraphExecutionTrace trace = without_value;
      RETURN_IF_ERROR(EncodeTensor(tensor, *trace.mutable_tensor_proto(), TensorForm::kFields));
      RETURN_IF_ERROR(writer->Write(std::move(trace)));
    }
    return tensor;
  }

  std::vector<std::shared_ptr<DebugEventsWriter>> writers;
  tensorflow::GraphExecutionTrace without_value;
};

}  // namespace

void RegisterDebugOps(OpRegistry& ops) {
  ops.Add<Blocking<DebugIdentityV2>>("DebugIdentityV2")
      .Add<DebugNumericSummaryV2>("DebugNumericSummaryV2", kRealTypes | Types<bool>());
}

}  // namespace tensord
