#ifndef TENSORD_LIB_FRAMEWORK_PIECEWISE_VALUE_H_
#define TENSORD_LIB_FRAMEWORK_PIECEWISE_VALUE_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/variant.h"

namespace tensord {

// A large tensor that has yet to be computed. The executor may give one, as a scalar variant, to an
// op that assigns to a variable, which can then spare a pass over memory. Use it only once.
class PiecewiseValue : public VariantValue {
 public:
  using PieceReader =
      absl::FunctionRef<void(int64_t first_element, const void* piece, int64_t size)>;

  // Null for any other tensor.
  static const PiecewiseValue* In(const Tensor& tensor) {
    if (tensor.dtype() != DataType::kVariant || tensor.rank() != 0) return nullptr;
    return dynamic_cast<const PiecewiseValue*>(tensor.scalar<Variant>().value().get());
  }

  // For whoever walks through a large tensor along with the pieces. The hardware's own prefetching
  // falls behind when a loop alternates between several tensors.
  static void PrefetchAfter(const char* piece, int64_t bytes) {
    constexpr int64_t kCacheLineBytes = 64;
    constexpr int64_t kDistance = 2048;
    for (int64_t at = 0; at < bytes; at += kCacheLineBytes) {
      __builtin_prefetch(piece + kDistance + at, /*rw=*/0, /*locality=*/2);
    }
  }

  absl::StatusOr<EncodedVariant> Encode() const final {
    return Internal("A value that was not computed has left its executor");
  }

  virtual DataType dtype() const = 0;  // float or double.
  virtual const Shape& shape() const = 0;

  // The operand that has the very elements of `tensor`, or null.
  virtual const Tensor* FindOperand(const Tensor& tensor) const = 0;

  // The result takes the place of an operand that nothing else holds, if there is one.
  virtual absl::StatusOr<Tensor> Evaluate(const Context& context) const = 0;
  // Calls `read` from several threads.
  virtual void ForEachPiece(const Context& context, PieceReader read) const = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_PIECEWISE_VALUE_H_
