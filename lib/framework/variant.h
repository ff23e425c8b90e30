#ifndef TENSORD_LIB_FRAMEWORK_VARIANT_H_
#define TENSORD_LIB_FRAMEWORK_VARIANT_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

struct EncodedVariant;

// An object that a variant tensor can hold, such as a TensorList. A subclass T also has
//   static constexpr std::string_view kTypeName;
//   static absl::StatusOr<std::shared_ptr<const T>> Decode(const EncodedVariant&);
class VariantValue {
 public:
  virtual ~VariantValue() = default;
  virtual absl::StatusOr<EncodedVariant> Encode() const = 0;
};

// A variant as it crosses the wire. It stays so until a kernel asks for its type, which lets a
// task pass on types that it does not know.
struct EncodedVariant final : VariantValue {
  absl::StatusOr<EncodedVariant> Encode() const override { return *this; }

  std::string type_name;
  std::string metadata;
  std::vector<Tensor> tensors;
};

// One element of a variant tensor. Copies share the value.
class Variant {
 public:
  Variant() = default;
  explicit Variant(std::shared_ptr<const VariantValue> value) : value_(std::move(value)) {}

  // Null for an empty element.
  const std::shared_ptr<const VariantValue>& value() const { return value_; }

  template <typename T>
  absl::StatusOr<std::shared_ptr<const T>> As() const {
    if (auto typed = std::dynamic_pointer_cast<const T>(value_)) return typed;
    const auto* encoded = dynamic_cast<const EncodedVariant*>(value_.get());
    if (encoded != nullptr && encoded->type_name == T::kTypeName) return T::Decode(*encoded);
    return InvalidArgument("The variant does not hold a ", T::kTypeName);
  }

 private:
  std::shared_ptr<const VariantValue> value_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_VARIANT_H_
