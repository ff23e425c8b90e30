#ifndef TENSORD_LIB_KERNELS_RANDOM_CLASS_DISTRIBUTION_H_
#define TENSORD_LIB_KERNELS_RANDOM_CLASS_DISTRIBUTION_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/random/philox.h"
#include "tensord/platform/status.h"

namespace tensord {

// A distribution over the classes [0, range), which reads a stream as stock's does. The const
// methods may be called concurrently.
class ClassDistribution {
 public:
  using Made = absl::StatusOr<std::unique_ptr<ClassDistribution>>;

  // Each `range` is positive.
  static Made Uniform(int64_t range);
  // Zipf's law, for classes in order of falling frequency.
  static Made LogUniform(int64_t range);
  // In proportion to one more than the number of times that a class has been observed.
  static Made Learned(int64_t range);
  // Goes on from another's `learned()`.
  static Made LearnedFrom(Tensor counts);
  // In proportion to the weights.
  static Made Fixed(std::vector<float> weights);

  virtual ~ClassDistribution() = default;

  int64_t range() const { return range_; }
  // How many classes can be drawn.
  virtual int64_t support() const { return range_; }

  virtual int64_t Draw(PhiloxWords& stream) const = 0;
  // Here and below, classes must be in range.
  virtual float Probability(int64_t id) const = 0;
  virtual void Observe(absl::Span<const int64_t> /*ids*/) {}
  // A copy of what it has observed.
  virtual absl::StatusOr<Tensor> learned() const { return Unimplemented("It does not learn"); }

 protected:
  explicit ClassDistribution(int64_t range) : range_(range) {}

 private:
  int64_t range_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RANDOM_CLASS_DISTRIBUTION_H_
