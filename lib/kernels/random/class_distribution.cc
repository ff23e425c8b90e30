#include "tensord/lib/kernels/random/class_distribution.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "absl/numeric/bits.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/random/variates.h"

namespace tensord {
namespace {

constexpr int64_t kMaxTableSize = std::numeric_limits<int32_t>::max();

class UniformClasses final : public ClassDistribution {
 public:
  explicit UniformClasses(int64_t range) : ClassDistribution(range) {}

  int64_t Draw(PhiloxWords& stream) const override {
    return static_cast<int64_t>(NextBelow<uint64_t>(stream, range()));
  }
  float Probability(int64_t /*id*/) const override {
    return static_cast<float>(1 / static_cast<double>(range()));
  }
};

class LogUniformClasses final : public ClassDistribution {
 public:
  explicit LogUniformClasses(int64_t range)
      : ClassDistribution(range), log_range_(std::log1p(static_cast<double>(range))) {}

  int64_t Draw(PhiloxWords& stream) const override {
    const auto rank = static_cast<uint64_t>(std::exp(NextUniform<double>(stream) * log_range_));
    return static_cast<int64_t>((rank - 1) % range());  // Rounding might pass the end.
  }
  float Probability(int64_t id) const override {
    const auto x = static_cast<double>(id);
    return static_cast<float>(std::log((x + 2) / (x + 1)) / log_range_);
  }

 private:
  double log_range_;
};

// A Fenwick tree of the counts. Node i covers the `Span(i)` classes that end before class i. The
// weight of one that every class starts with is left implicit.
class LearnedClasses final : public ClassDistribution {
 public:
  explicit LearnedClasses(Tensor counts)
      : ClassDistribution(counts.num_elements() - 1),
        counts_(std::move(counts)),
        total_(WeightBefore(range())) {}

  absl::StatusOr<Tensor> learned() const override { return counts_.Clone(); }

  int64_t Draw(PhiloxWords& stream) const override {
    int64_t rest = NextBelow<uint32_t>(stream, total_);
    int64_t id = 0;
    for (auto step = static_cast<int64_t>(absl::bit_floor<uint64_t>(range())); step > 0;
         step /= 2) {
      if (id + step > range() || Weight(id + step) > rest) continue;
      id += step;
      rest -= Weight(id);
    }
    return id;
  }

  float Probability(int64_t id) const override {
    return static_cast<float>(WeightBefore(id + 1) - WeightBefore(id)) / static_cast<float>(total_);
  }

  // Learning stops when the total would no longer fit.
  void Observe(absl::Span<const int64_t> ids) override {
    for (const int64_t id : ids.subspan(0, kMaxTableSize - total_)) {
      for (int64_t node = id + 1; node <= range(); node += Span(node)) {
        ++counts_.mutable_data<int32_t>()[node];
      }
      ++total_;
    }
  }

 private:
  static int64_t Span(int64_t node) { return node & -node; }
  int64_t Weight(int64_t node) const { return Span(node) + counts_.data<int32_t>()[node]; }
  int64_t WeightBefore(int64_t id) const {
    int64_t sum = 0;
    for (int64_t node = id; node > 0; node -= Span(node)) sum += Weight(node);
    return sum;
  }

  Tensor counts_;
  int64_t total_;
};

// Walker's alias method: a draw picks a bucket, and then its own class or the bucket's other one.
class FixedClasses final : public ClassDistribution {
 public:
  explicit FixedClasses(std::vector<float> weights)
      : ClassDistribution(static_cast<int64_t>(weights.size())),
        weights_(std::move(weights)),
        total_(std::accumulate(weights_.begin(), weights_.end(), 0.0F)),
        support_(range() - std::count(weights_.begin(), weights_.end(), 0.0F)),
        buckets_(range()) {
    const double sum = std::accumulate(weights_.begin(), weights_.end(), 0.0);
    std::vector<double> shares(range());  // In buckets.
    std::vector<int32_t> small;
    std::vector<int32_t> large;
    for (int32_t id = 0; id < range(); ++id) {
      shares[id] = weights_[id] * static_cast<float>(range()) / sum;
      (shares[id] < 1 ? small : large).push_back(id);
      buckets_[id] = {1, id};
    }
    while (!small.empty() && !large.empty()) {
      const int32_t owner = small.back();
      const int32_t donor = large.back();
      small.pop_back();
      buckets_[owner] = {static_cast<float>(shares[owner]), donor};
      shares[donor] -= 1 - shares[owner];
      if (shares[donor] < 1) {
        large.pop_back();
        small.push_back(donor);
      }
    }
  }

  int64_t support() const override { return support_; }
  int64_t Draw(PhiloxWords& stream) const override {
    const auto height = NextUniform<float>(stream);
    const int64_t id = NextBelow<uint32_t>(stream, range());
    return height < buckets_[id].own_share ? id : buckets_[id].other;
  }
  float Probability(int64_t id) const override { return weights_[id] / total_; }

 private:
  struct Bucket {
    float own_share;
    int32_t other;
  };

  std::vector<float> weights_;
  float total_;
  int64_t support_;
  std::vector<Bucket> buckets_;
};

absl::Status CheckTableSize(int64_t range) {
  if (range < kMaxTableSize) return absl::OkStatus();
  return InvalidArgument("range_max must be less than ", kMaxTableSize, ", got ", range);
}

}  // namespace

ClassDistribution::Made ClassDistribution::Uniform(int64_t range) {
  return std::make_unique<UniformClasses>(range);
}

ClassDistribution::Made ClassDistribution::LogUniform(int64_t range) {
  return std::make_unique<LogUniformClasses>(range);
}

ClassDistribution::Made ClassDistribution::Learned(int64_t range) {
  RETURN_IF_ERROR(CheckTableSize(range));
  ASSIGN_OR_RETURN(Tensor zeros, Tensor::Zeros(DataType::kInt32, {range + 1}));
  return std::make_unique<LearnedClasses>(std::move(zeros));
}

ClassDistribution::Made ClassDistribution::LearnedFrom(Tensor counts) {
  if (counts.num_elements() < 2) return DataLoss("A sampler has no classes");
  return std::make_unique<LearnedClasses>(std::move(counts));
}

ClassDistribution::Made ClassDistribution::Fixed(std::vector<float> weights) {
  RETURN_IF_ERROR(CheckTableSize(static_cast<int64_t>(weights.size())));
  const auto is_valid = [](float weight) { return weight >= 0 && std::isfinite(weight); };
  if (!std::all_of(weights.begin(), weights.end(), is_valid) ||
      std::all_of(weights.begin(), weights.end(), [](float weight) { return weight == 0; })) {
    return InvalidArgument("The unigrams must be finite, none negative, and not all zero");
  }
  return std::make_unique<FixedClasses>(std::move(weights));
}

}  // namespace tensord
