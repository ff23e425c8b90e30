#ifndef TENSORD_LIB_FRAMEWORK_SHAPE_H_
#define TENSORD_LIB_FRAMEWORK_SHAPE_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"

namespace tensord {

// A list of dimensions; the default is a scalar's. It may hold any numbers, so build one from
// unchecked input and let Tensor::Allocate reject it. A tensor's own shape is always valid.
class Shape {
 public:
  static constexpr int kMaxRank = 254;

  Shape() = default;
  Shape(std::initializer_list<int64_t> dims) : dims_(dims) {}
  explicit Shape(absl::Span<const int64_t> dims) : dims_(dims.begin(), dims.end()) {}

  int rank() const { return static_cast<int>(dims_.size()); }
  int64_t operator[](int axis) const { return dims_[axis]; }
  int64_t& operator[](int axis) { return dims_[axis]; }
  absl::Span<const int64_t> dims() const { return dims_; }

  // -1 for an invalid shape: a negative dimension, too high a rank, or dimensions whose product
  // overflows once zeros are left out. So no partial product of a valid shape overflows.
  int64_t num_elements() const;
  // The product of the dimensions in [begin, end) of a valid shape.
  int64_t Product(int begin, int end) const;

  Shape Sub(int begin, int end) const { return Shape(dims().subspan(begin, end - begin)); }
  void Append(int64_t dim) { dims_.push_back(dim); }
  void Append(const Shape& more);
  void Insert(int axis, int64_t dim);
  void Remove(int axis);

  friend bool operator==(const Shape& a, const Shape& b) {
    // With a predicate it is a loop: a call of memcmp costs more than so few dimensions do.
    return std::equal(a.dims_.begin(), a.dims_.end(), b.dims_.begin(), b.dims_.end(),
                      std::equal_to<>());
  }
  friend bool operator!=(const Shape& a, const Shape& b) { return !(a == b); }

  // "[2,3]", with "?" for -1.
  std::string ToString() const;
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Shape& shape) {
    sink.Append(shape.ToString());
  }

 private:
  absl::InlinedVector<int64_t, 4> dims_;
};

// What a graph knows of a shape: -1 for an unknown dimension, no value for an unknown rank.
using PartialShape = std::optional<Shape>;

// Whether some shape fits both.
bool AreCompatible(const PartialShape& a, const PartialShape& b);
std::string ToString(const PartialShape& shape);

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_SHAPE_H_
