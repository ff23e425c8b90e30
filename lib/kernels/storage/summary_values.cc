#include "tensord/lib/kernels/storage/summary_values.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "absl/base/no_destructor.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/cast.h"

namespace tensord {
namespace {

constexpr double kLargest = std::numeric_limits<double>::max();

// A bucket holds the values from the limit before its own, and below its own.
std::vector<double> MakeBucketLimits() {
  std::vector<double> positive = {1e-12};
  while (positive.back() < 1e20) positive.push_back(positive.back() * 1.1);
  positive.back() = kLargest;
  std::vector<double> limits(positive.rbegin(), positive.rend());
  for (double& limit : limits) limit = -limit;
  limits.push_back(0);
  limits.insert(limits.end(), positive.begin(), positive.end());
  return limits;
}

class Histogram {
 public:
  void Add(double value) {
    min_ = std::min(min_, value);
    max_ = std::max(max_, value);
    count_ += 1;
    sum_ += value;
    sum_of_squares_ += value * value;
    // A binary search with no branch to mispredict. The last bucket also holds its limit.
    size_t bucket = 0;
    for (size_t size = limits_.size(); size > 1; size -= size / 2) {
      bucket += limits_[bucket + size / 2 - 1] <= value ? size / 2 : 0;
    }
    ++buckets_[bucket];
  }

  void Encode(tensorflow::HistogramProto& proto) const {
    proto.set_min(min_);
    proto.set_max(max_);
    proto.set_num(count_);
    proto.set_sum(sum_);
    proto.set_sum_squares(sum_of_squares_);
    for (size_t i = 0; i < buckets_.size(); ++i) {
      // A run of empty buckets becomes one.
      if (buckets_[i] == 0 && i + 1 < buckets_.size() && buckets_[i + 1] == 0) continue;
      proto.add_bucket_limit(limits_[i]);
      proto.add_bucket(static_cast<double>(buckets_[i]));
    }
  }

 private:
  static const std::vector<double>& Limits() {
    static const absl::NoDestructor<std::vector<double>> limits(MakeBucketLimits());
    return *limits;
  }

  const std::vector<double>& limits_ = Limits();
  std::vector<int64_t> buckets_ = std::vector<int64_t>(limits_.size());
  double min_ = kLargest;
  double max_ = -kLargest;
  double count_ = 0;
  double sum_ = 0;
  double sum_of_squares_ = 0;
};

}  // namespace

absl::StatusOr<tensorflow::Summary::Value*> AddTagged(const Tensor& tag,
                                                      tensorflow::Summary& summary) {
  RETURN_IF_ERROR(CheckScalar(tag, "tag"));
  tensorflow::Summary::Value* value = summary.add_value();
  value->set_tag(tag.scalar<std::string>());
  return value;
}

absl::Status AddScalars(const Tensor& tags, const Tensor& values, ThreadPool& pool,
                        tensorflow::Summary& summary) {
  if (tags.shape() != values.shape()) {
    const bool has_one_tag = tags.num_elements() == 1;
    return InvalidArgument("tags and values are not the same shape: ", tags.shape(),
                           " != ", values.shape(),
                           has_one_tag ? ", for " + tags.scalar<std::string>() : "");
  }
  ASSIGN_OR_RETURN(const Tensor floats, CastTensor(values, DataType::kFloat, pool));
  for (int64_t i = 0; i < tags.num_elements(); ++i) {
    tensorflow::Summary::Value& value = *summary.add_value();
    value.set_tag(tags.data<std::string>()[i]);
    value.set_simple_value(floats.data<float>()[i]);
  }
  return absl::OkStatus();
}

absl::Status AddHistogram(const Tensor& tag, const Tensor& values, ThreadPool& pool,
                          tensorflow::Summary& summary) {
  ASSIGN_OR_RETURN(tensorflow::Summary::Value* const value, AddTagged(tag, summary));
  // The values may be a whole table, so they are widened a few at a time.
  constexpr int64_t kBatch = 8192;
  const Tensor flat = values.Reshaped({values.num_elements()});
  Histogram histogram;
  for (int64_t first = 0; first < flat.dim(0); first += kBatch) {
    const Tensor batch = flat.Rows(first, std::min(first + kBatch, flat.dim(0)));
    ASSIGN_OR_RETURN(const Tensor numbers, CastTensor(batch, DataType::kDouble, pool));
    for (const double number : numbers.span<double>()) {
      if (!std::isfinite(number)) {
        return InvalidArgument(std::isnan(number) ? "Nan" : "Infinity",
                               " in summary histogram for: ", value->tag());
      }
      histogram.Add(number);
    }
  }
  histogram.Encode(*value->mutable_histo());
  return absl::OkStatus();
}

absl::Status AddTensor(const Tensor& tag, const Tensor& tensor, const Tensor& metadata,
                       tensorflow::Summary& summary) {
  RETURN_IF_ERROR(CheckScalar(metadata, "The summary's metadata"));
  ASSIGN_OR_RETURN(tensorflow::Summary::Value* const value, AddTagged(tag, summary));
  // As in stock, the tensor is worth showing even if its metadata is unreadable.
  const auto& serialized = metadata.scalar<std::string>();
  if (serialized.empty() || !value->mutable_metadata()->ParseFromString(serialized)) {
    value->clear_metadata();
  }
  return EncodeTensor(tensor, *value->mutable_tensor(), TensorForm::kFields);
}

}  // namespace tensord
