#include "tensord/lib/kernels/lists/variant_arithmetic.h"

#include <cstdint>
#include <memory>
#include <utility>

#include "tensord/lib/framework/variant.h"
#include "tensord/lib/kernels/array/containers.h"
#include "tensord/lib/kernels/ragged/ragged_tensor.h"
#include "tensord/lib/kernels/state/combine.h"
#include "tensord/lib/kernels/state/rows.h"

namespace tensord {
namespace {

bool HoldsOptional(const Variant& variant) {
  const VariantValue* value = variant.value().get();
  const auto* encoded = dynamic_cast<const EncodedVariant*>(value);
  return encoded != nullptr ? encoded->type_name == Optional::kTypeName
                            : dynamic_cast<const Optional*>(value) != nullptr;
}

// A copy, whose items the caller then replaces. As in stock, a list loses its bound.
absl::StatusOr<std::shared_ptr<Container>> CopyContainer(const Variant& variant) {
  if (HoldsOptional(variant)) {
    ASSIGN_OR_RETURN(const auto optional, variant.As<Optional>());
    return std::make_shared<Optional>(*optional);
  }
  ASSIGN_OR_RETURN(const auto list, variant.As<TensorList>());
  auto copy = std::make_shared<TensorList>(*list);
  copy->max_size = TensorList::kUnbounded;
  return copy;
}

absl::StatusOr<Variant> ZerosLikeRagged(const Variant& variant) {
  ASSIGN_OR_RETURN(const auto ragged, variant.As<RaggedTensor>());
  ASSIGN_OR_RETURN(Tensor zeros, ZerosLike(ragged->values()));
  return ragged->WithValues(std::move(zeros)).ToVariant();
}

absl::StatusOr<Variant> ZerosLikeContainer(const Variant& variant) {
  if (variant.value() == nullptr) return variant;
  if (RaggedTensor::IsIn(variant)) return ZerosLikeRagged(variant);
  ASSIGN_OR_RETURN(std::shared_ptr<Container> zeros, CopyContainer(variant));
  Tensor last;  // Plain items of one shape and type share their zeros.
  for (int64_t i = 0; i < zeros->size(); ++i) {
    const Tensor& item = zeros->items()[i];
    if (!item.has_value()) continue;
    if (!IsPlain(item.dtype()) || item.dtype() != last.dtype() || item.shape() != last.shape()) {
      ASSIGN_OR_RETURN(last, ZerosLike(item));
    }
    RETURN_IF_ERROR(zeros->Set(i, last));
  }
  return Variant(std::move(zeros));
}

absl::Status CheckAddable(const Tensor& a, const Tensor& b) {
  if (a.dtype() == b.dtype() && a.shape() == b.shape()) return absl::OkStatus();
  return InvalidArgument("Cannot add ", a.dtype(), a.shape(), " and ", b.dtype(), b.shape());
}

absl::StatusOr<Variant> AddRagged(ThreadPool& pool, const Variant& a, const Variant& b) {
  ASSIGN_OR_RETURN(const auto first, a.As<RaggedTensor>());
  ASSIGN_OR_RETURN(const auto second, b.As<RaggedTensor>());
  if (first->ragged_rank() != second->ragged_rank()) {
    return InvalidArgument("Cannot add ragged tensors of different ragged rank");
  }
  ASSIGN_OR_RETURN(Tensor sum, AddItems(pool, first->values(), second->values()));
  return first->WithValues(std::move(sum)).ToVariant();
}

absl::StatusOr<Variant> AddContainers(ThreadPool& pool, const Variant& a, const Variant& b) {
  if (a.value() == nullptr || b.value() == nullptr) return a.value() != nullptr ? a : b;
  if (RaggedTensor::IsIn(a)) return AddRagged(pool, a, b);
  ASSIGN_OR_RETURN(std::shared_ptr<Container> sum, CopyContainer(a));
  std::shared_ptr<const Container> addend;
  if (auto* list = dynamic_cast<TensorList*>(sum.get())) {
    ASSIGN_OR_RETURN(const auto other, b.As<TensorList>());
    if (other->dtype != list->dtype) {
      return InvalidArgument("Cannot add lists of ", list->dtype, " and of ", other->dtype);
    }
    if (!AreCompatible(list->element_shape, other->element_shape)) {
      return InvalidArgument(
          "Trying to add two lists of tensors with incompatible element shapes: ",
          ToString(list->element_shape), " and ", ToString(other->element_shape));
    }
    ASSIGN_OR_RETURN(list->element_shape, MergeShapes(list->element_shape, other->element_shape));
    addend = other;
  } else {
    ASSIGN_OR_RETURN(addend, b.As<Optional>());
  }
  if (sum->size() != addend->size()) {
    return InvalidArgument("Trying to add two lists of tensors with different lengths: ",
                           sum->size(), " and ", addend->size());
  }
  for (int64_t i = 0; i < sum->size(); ++i) {
    ASSIGN_OR_RETURN(Tensor item, AddItems(pool, sum->items()[i], addend->items()[i]));
    RETURN_IF_ERROR(sum->Set(i, std::move(item)));
  }
  return Variant(std::move(sum));
}

}  // namespace

absl::StatusOr<Tensor> ZerosLike(const Tensor& tensor) {
  ASSIGN_OR_RETURN(Tensor zeros, Tensor::Zeros(tensor.dtype(), tensor.shape()));
  if (tensor.dtype() == DataType::kVariant) {
    for (int64_t i = 0; i < zeros.num_elements(); ++i) {
      ASSIGN_OR_RETURN(zeros.mutable_data<Variant>()[i],
                       ZerosLikeContainer(tensor.data<Variant>()[i]));
    }
  }
  return zeros;
}

absl::StatusOr<Tensor> AddItems(ThreadPool& pool, const Tensor& a, const Tensor& b) {
  if (!a.has_value() || !b.has_value()) return a.has_value() ? a : b;
  if (a.dtype() == DataType::kVariant) return AddVariants(pool, a, b);
  RETURN_IF_ERROR(CheckAddable(a, b));
  ASSIGN_OR_RETURN(Tensor sum, Tensor::Allocate(a.dtype(), a.shape()));
  RETURN_IF_ERROR(Combine(pool, Combiner::kAdd, a.data(), b, sum.mutable_data(),
                          AllElements(sum.num_elements())));
  return sum;
}

absl::StatusOr<Tensor> AddVariants(ThreadPool& pool, const Tensor& a, const Tensor& b) {
  RETURN_IF_ERROR(CheckAddable(a, b));
  ASSIGN_OR_RETURN(Tensor sum, Tensor::Allocate(DataType::kVariant, a.shape()));
  for (int64_t i = 0; i < sum.num_elements(); ++i) {
    ASSIGN_OR_RETURN(sum.mutable_data<Variant>()[i],
                     AddContainers(pool, a.data<Variant>()[i], b.data<Variant>()[i]));
  }
  return sum;
}

}  // namespace tensord
