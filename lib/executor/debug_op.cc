#include "tensord/lib/executor/debug_op.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tensord {
namespace {

constexpr std::string_view kIdentity = "DebugIdentity";
constexpr std::string_view kNanCount = "DebugNanCount";
constexpr std::string_view kNumericSummary = "DebugNumericSummary";

constexpr auto kNumberTypes = kRealTypes | Types<bool>();

// The positions in a numeric summary. The dimensions follow.
enum SummaryField : uint8_t {
  kIsInitialized,
  kCount,
  kNans,
  kNegativeInfinities,
  kNegatives,
  kZeros,
  kPositives,
  kPositiveInfinities,
  kMin,
  kMax,
  kMean,
  kVariance,
  kDataType,
  kRank,
  kNumSummaryFields,
};

// Visits nothing in a tensor without a value.
void ForEachNumber(const Tensor& value, absl::FunctionRef<void(double)> visit) {
  VisitType(kNumberTypes, value.dtype(), [&](auto tag) {
    for (const auto number : value.span<TypeOf<decltype(tag)>>())
      visit(static_cast<double>(number));
  }).IgnoreError();
}

}  // namespace

absl::StatusOr<DebugOp> DebugOp::Parse(std::string_view spec, DataType watched) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(spec, absl::MaxSplits('(', 1));
  DebugOp op;
  op.name_ = parts.first;
  op.watched_ = watched;
  if (op.name_ != kIdentity && op.name_ != kNanCount && op.name_ != kNumericSummary) {
    return InvalidArgument("Unknown debug op '", spec, "': want ", kIdentity, ", ", kNanCount,
                           " or ", kNumericSummary);
  }
  if (op.name_ != kIdentity && !TypeSet(kNumberTypes).contains(watched)) {
    return InvalidArgument(op.name_, " cannot watch a tensor of type ", watched);
  }
  for (const std::string_view attr :
       absl::StrSplit(absl::StripSuffix(parts.second, ")"), ';', absl::SkipWhitespace())) {
    const std::pair<std::string_view, std::string_view> sides = absl::StrSplit(attr, '=');
    RETURN_IF_ERROR(op.SetAttr(absl::StripAsciiWhitespace(sides.first), sides.second));
  }
  return op;
}

absl::Status DebugOp::SetAttr(std::string_view name, std::string_view text) {
  bool gated_grpc = false;  // It concerns only grpc:// URLs.
  if (name == "gated_grpc" && absl::SimpleAtob(absl::StripAsciiWhitespace(text), &gated_grpc)) {
    return absl::OkStatus();
  }
  if (name_ == kNumericSummary &&
      ((name == "lower_bound" && absl::SimpleAtod(text, &lower_bound_)) ||
       (name == "upper_bound" && absl::SimpleAtod(text, &upper_bound_)) ||
       (name == "mute_if_healthy" &&
        absl::SimpleAtob(absl::StripAsciiWhitespace(text), &mute_if_healthy_)))) {
    return absl::OkStatus();
  }
  return InvalidArgument("The debug op ", name_, " does not accept '", name, "=", text, "'");
}

std::optional<Tensor> DebugOp::Apply(const Tensor& value) const {
  if (name_ == kIdentity) return value;
  if (name_ == kNumericSummary) return Summarize(value);
  int64_t nans = 0;
  ForEachNumber(value, [&](double number) { nans += std::isnan(number) ? 1 : 0; });
  return Tensor::Vector<int64_t>({nans});
}

std::optional<Tensor> DebugOp::Summarize(const Tensor& value) const {
  std::vector<double> summary(kNumSummaryFields);
  summary[kMin] = std::numeric_limits<double>::infinity();
  summary[kMax] = -summary[kMin];
  double finite = 0;
  double mean = 0;
  double squared_deviations = 0;
  ForEachNumber(value, [&](double number) {
    ++summary[kCount];
    if (std::isnan(number)) {
      ++summary[kNans];
    } else if (number <= lower_bound_) {
      ++summary[kNegativeInfinities];
    } else if (number >= upper_bound_) {
      ++summary[kPositiveInfinities];
    } else if (number == 0) {
      ++summary[kZeros];
    } else {
      ++summary[number < 0 ? kNegatives : kPositives];
    }
    if (!std::isfinite(number)) return;
    summary[kMin] = std::min(summary[kMin], number);
    summary[kMax] = std::max(summary[kMax], number);
    // Welford's update, which does not cancel as a sum of squares would.
    const double deviation = number - mean;
    mean += deviation / ++finite;
    squared_deviations += deviation * (number - mean);
  });
  if (mute_if_healthy_ &&
      summary[kNans] + summary[kNegativeInfinities] + summary[kPositiveInfinities] == 0) {
    return std::nullopt;
  }
  summary[kIsInitialized] = value.has_value() ? 1 : 0;
  summary[kMean] = finite > 0 ? mean : std::nan("");
  summary[kVariance] = finite > 0 ? squared_deviations / finite : std::nan("");
  summary[kDataType] = static_cast<int>(watched_);
  summary[kRank] = value.rank();
  for (const int64_t dim : value.shape().dims()) summary.push_back(static_cast<double>(dim));
  return Tensor::Vector<double>(summary);
}

}  // namespace tensord
