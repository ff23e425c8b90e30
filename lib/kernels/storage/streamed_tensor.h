// Vectors of int32 that pass between a growing table and a checkpoint without ever being whole in
// memory. Each goes from one node to another of its task, as a scalar variant.
#ifndef TENSORD_LIB_KERNELS_STORAGE_STREAMED_TENSOR_H_
#define TENSORD_LIB_KERNELS_STORAGE_STREAMED_TENSOR_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "tensord/lib/framework/variable_lock.h"
#include "tensord/lib/framework/variant.h"

namespace tensord {

// Null unless the tensor is a scalar variant that holds a T.
template <typename T>
const T* VariantIn(const Tensor& tensor) {
  if (tensor.dtype() != DataType::kVariant || tensor.rank() != 0) return nullptr;
  return dynamic_cast<const T*>(tensor.scalar<Variant>().value().get());
}

class StreamedTensor : public VariantValue {
 public:
  absl::StatusOr<EncodedVariant> Encode() const final {
    return Internal("A streamed tensor has left its task");
  }
};

// An input of SaveV2.
class TensorToSave : public StreamedTensor {
 public:
  class Stream {
   public:
    virtual ~Stream() = default;
    virtual int64_t size() const = 0;
    // The next bytes.
    virtual void Read(absl::Span<char> bytes) = 0;
  };

  // The value as it is now. May be busy.
  virtual absl::StatusOr<std::unique_ptr<Stream>> Open(VariableWaiter* waiter) const = 0;
};

// An output of RestoreV2 that is listed in its attr "_streamed". Its checksum has been verified.
class TensorToRestore : public StreamedTensor {
 public:
  virtual int64_t size() const = 0;
  // 64 of them, if it has so many.
  virtual std::string_view first_bytes() const = 0;
  // Gives all the bytes, in order. It blocks.
  virtual absl::Status Read(absl::FunctionRef<absl::Status(std::string_view)> sink) const = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STORAGE_STREAMED_TENSOR_H_
