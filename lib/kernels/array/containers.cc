#include "tensord/lib/kernels/array/containers.h"

#include <algorithm>
#include <optional>
#include <string>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/protobuf/tensor.pb.h"

namespace tensord {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

// One list may ask for only this share of the limit, since it is copied whenever it is shared.
constexpr size_t kMemoryShare = 8;

absl::Status MalformedList() { return InvalidArgument("The TensorList is malformed"); }

}  // namespace

absl::Status CheckItemsFitMemory(int64_t count, size_t bytes_per_item) {
  if (count <= MemoryLimitBytes() / kMemoryShare / bytes_per_item) return absl::OkStatus();
  return OutOfMemory(absl::StrCat("allocating a list of size ", count));
}

absl::Status Container::Resize(int64_t size) {
  if (size < 0) return InvalidArgument("The size of a list must not be negative, got ", size);
  RETURN_IF_ERROR(CheckItemsFitMemory(size, sizeof(Tensor)));
  items_.resize(size);
  return absl::OkStatus();
}

absl::Status Container::Set(int64_t index, Tensor item) {
  if (item.dtype() == DataType::kVariant) {
    // A view would keep alive neighbours whose depth cannot be seen.
    ASSIGN_OR_RETURN(item, item.Clone());
    for (const Variant& element : item.span<Variant>()) {
      const auto* inner = dynamic_cast<const Container*>(element.value().get());
      if (inner == nullptr) continue;
      if (inner->depth_ == kMaxDepth) return InvalidArgument("Variants are nested too deeply");
      depth_ = std::max(depth_, inner->depth_ + 1);
    }
  }
  items_[index] = std::move(item);
  return absl::OkStatus();
}

absl::Status Container::Append(Tensor item) {
  RETURN_IF_ERROR(Resize(size() + 1));
  return Set(size() - 1, std::move(item));
}

Tensor Container::TakeLast() {
  Tensor last = std::move(items_.back());
  items_.pop_back();
  return last;
}

// The metadata is varints (the number of unset items, their indices, the type and the maximum size)
// and then the element shape.
absl::StatusOr<EncodedVariant> TensorList::Encode() const {
  EncodedVariant encoded;
  encoded.type_name = kTypeName;
  for (const Tensor& item : items()) {
    if (item.has_value()) encoded.tensors.push_back(item);
  }
  {
    google::protobuf::io::StringOutputStream stream(&encoded.metadata);
    CodedOutputStream metadata(&stream);
    metadata.WriteVarint64(size() - encoded.tensors.size());
    for (int64_t i = 0; i < size(); ++i) {
      if (!items()[i].has_value()) metadata.WriteVarint64(i);
    }
    metadata.WriteVarint64(static_cast<uint64_t>(dtype));
    metadata.WriteVarint64(max_size);
  }
  tensorflow::TensorShapeProto shape;
  EncodeShape(element_shape, shape);
  encoded.metadata += shape.SerializeAsString();
  return encoded;
}

absl::StatusOr<std::shared_ptr<const TensorList>> TensorList::Decode(
    const EncodedVariant& encoded) {
  CodedInputStream metadata(reinterpret_cast<const uint8_t*>(encoded.metadata.data()),
                            static_cast<int>(encoded.metadata.size()));
  auto list = std::make_shared<TensorList>(DataType::kInvalid, std::nullopt);
  auto next = encoded.tensors.begin();
  uint64_t num_unset = 0;
  if (!metadata.ReadVarint64(&num_unset)) return MalformedList();
  for (; num_unset > 0; --num_unset) {
    uint64_t index = 0;
    if (!metadata.ReadVarint64(&index)) return MalformedList();
    while (list->size() < index && next != encoded.tensors.end()) {
      RETURN_IF_ERROR(list->Append(*next++));
    }
    if (list->size() != index) return MalformedList();
    RETURN_IF_ERROR(list->Append(Tensor()));
  }
  while (next != encoded.tensors.end()) RETURN_IF_ERROR(list->Append(*next++));

  uint64_t dtype = 0;
  uint64_t max_size = 0;
  tensorflow::TensorShapeProto shape;
  if (!metadata.ReadVarint64(&dtype) || !metadata.ReadVarint64(&max_size) ||
      !shape.ParseFromCodedStream(&metadata)) {
    return MalformedList();
  }
  list->dtype = FromProto(static_cast<int>(dtype));
  list->max_size = static_cast<int32_t>(max_size);
  ASSIGN_OR_RETURN(list->element_shape, DecodePartialShape(shape));
  for (const Tensor& item : encoded.tensors) {
    if (item.dtype() != list->dtype) return MalformedList();
  }
  return list;
}

// The metadata is one byte, which says whether there is a value.
absl::StatusOr<EncodedVariant> Optional::Encode() const {
  EncodedVariant encoded;
  encoded.type_name = kTypeName;
  encoded.metadata.assign(1, size() > 0 ? '\1' : '\0');
  encoded.tensors = items();
  return encoded;
}

absl::StatusOr<std::shared_ptr<const Optional>> Optional::Decode(const EncodedVariant& encoded) {
  if (encoded.metadata.size() != 1) return InvalidArgument("The Optional is malformed");
  auto optional = std::make_shared<Optional>();
  if (encoded.metadata[0] != '\0') {
    for (const Tensor& item : encoded.tensors) RETURN_IF_ERROR(optional->Append(item));
  }
  return optional;
}

Tensor WrapVariant(std::shared_ptr<const VariantValue> value) {
  return Tensor::Scalar(Variant(std::move(value)));
}

absl::StatusOr<PartialShape> MergeShapes(const PartialShape& a, const PartialShape& b) {
  if (!a || !b) return a ? a : b;
  if (a->rank() != b->rank()) {
    return InvalidArgument("Incompatible ranks during merge: ", a->rank(), " vs. ", b->rank());
  }
  if (!AreCompatible(a, b)) {
    return InvalidArgument("Incompatible shapes during merge: ", *a, " vs. ", *b);
  }
  Shape merged = *a;
  for (int axis = 0; axis < merged.rank(); ++axis)
    merged[axis] = std::max(merged[axis], (*b)[axis]);
  return PartialShape(std::move(merged));
}

}  // namespace tensord
