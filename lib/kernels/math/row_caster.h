#ifndef TENSORD_LIB_KERNELS_MATH_ROW_CASTER_H_
#define TENSORD_LIB_KERNELS_MATH_ROW_CASTER_H_

#include <algorithm>
#include <array>
#include <cstdint>

#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/math/row.h"

namespace tensord {

// Room for a piece of a tensor in any plain type. It stays in the first-level cache.
struct alignas(64) CastBuffer {
  static constexpr int64_t kElements = 512;

  char bytes[kElements * sizeof(Complex128)];
};

// Converts consecutive elements between two types, by the rules of cast.h. With it a kernel widens
// a piece at a time, and needs no second copy of a tensor.
class RowCaster {
 public:
  RowCaster(DataType from, DataType to);

  // The ranges must not overlap.
  void operator()(const void* in, int64_t count, void* out) const;

  // Up to CastBuffer::kElements converted elements: in `buffer`, or where they are if the types are
  // the same.
  const void* Read(const void* in, int64_t count, CastBuffer& buffer) const {
    if (num_steps_ == 0) return in;
    (*this)(in, count, buffer.bytes);
    return buffer.bytes;
  }

 private:
  // From complex64 to half goes by complex128, double and float.
  std::array<RowFunction, 4> steps_ = {};
  int num_steps_ = 0;
  int from_size_;
  int to_size_;
};

// Calls `visit(span)` for consecutive pieces of `tensor`, converted to T.
template <typename T, typename Visitor>
void ForEachCastPiece(const Tensor& tensor, Visitor visit) {
  const RowCaster cast(tensor.dtype(), DataTypeOf<T>());
  const int64_t element_size = DataTypeSize(tensor.dtype());
  CastBuffer buffer;
  for (int64_t first = 0; first < tensor.num_elements(); first += CastBuffer::kElements) {
    const int64_t count = std::min(CastBuffer::kElements, tensor.num_elements() - first);
    const void* const piece = cast.Read(tensor.data() + first * element_size, count, buffer);
    visit(absl::Span<const T>(static_cast<const T*>(piece), count));
  }
}

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_ROW_CASTER_H_
