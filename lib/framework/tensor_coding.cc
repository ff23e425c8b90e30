#include "tensord/lib/framework/tensor_coding.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <string>
#include <vector>

#include "absl/numeric/int128.h"
#include "absl/strings/numbers.h"
#include "google/protobuf/io/coded_stream.h"
#include "tensord/lib/framework/coded_types.h"
#include "tensord/lib/framework/resource_handle.h"
#include "tensord/lib/framework/tensor_footprint.h"
#include "tensord/lib/framework/variant.h"
#include "tensord/platform/exception_status.h"
#include "tensord/platform/hash.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/scratch_scope.h"

namespace tensord {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;
using tensorflow::ResourceHandleProto;
using tensorflow::TensorProto;
using tensorflow::VariantTensorDataProto;

// Packed variants nest outside the reach of protobuf's own recursion limit.
constexpr int kMaxVariantDepth = 32;

absl::StatusOr<Tensor> Decode(const TensorProto& proto, int depth);

absl::Status EncodeElement(const std::string& text, std::string& out) {
  out = text;
  return absl::OkStatus();
}

// To stock, a resource's type is its hash code, which is the hash of the type's name. In older
// versions it is an address in the resource's task, and must come back there as it left. Such a
// type is none of ours, and its name here is NAME@CODE.
std::string DecodeResourceType(const ResourceHandleProto& proto) {
  const std::string& name = proto.maybe_type_name();
  if (proto.hash_code() == 0 || proto.hash_code() == Hash64(name)) return name;
  return absl::StrCat(name, "@", proto.hash_code());
}

void EncodeResourceType(std::string_view type, ResourceHandleProto& proto) {
  const size_t at = type.rfind('@');
  uint64_t code = 0;
  const bool has_code =
      at != std::string_view::npos && absl::SimpleAtoi(type.substr(at + 1), &code);
  proto.set_maybe_type_name(has_code ? type.substr(0, at) : type);
  proto.set_hash_code(has_code ? code : Hash64(type));
}

absl::Status EncodeElement(const ResourceHandle& handle, ResourceHandleProto& proto) {
  const ResourceHandle::Address& address = handle.address();
  proto.set_device(address.device);
  proto.set_container(address.container);
  proto.set_name(address.name);
  EncodeResourceType(address.type_name, proto);
  for (const auto& [dtype, shape] : address.dtypes_and_shapes) {
    ResourceHandleProto::DtypeAndShape& entry = *proto.add_dtypes_and_shapes();
    entry.set_dtype(ToProto(dtype));
    EncodeShape(shape, *entry.mutable_shape());
  }
  return absl::OkStatus();
}

absl::Status EncodeElement(const Variant& variant, VariantTensorDataProto& proto) {
  if (!variant.value()) return absl::OkStatus();
  ASSIGN_OR_RETURN(EncodedVariant encoded, variant.value()->Encode());
  proto.set_type_name(encoded.type_name);
  proto.set_metadata(encoded.metadata);
  for (const Tensor& tensor : encoded.tensors) {
    RETURN_IF_ERROR(EncodeTensor(tensor, *proto.add_tensors()));
  }
  return absl::OkStatus();
}

absl::Status DecodeElement(const std::string& text, int /*depth*/, std::string& out) {
  out = text;
  return absl::OkStatus();
}

absl::Status DecodeElement(const ResourceHandleProto& proto, int /*depth*/, ResourceHandle& out) {
  ResourceHandle::Address address{
      proto.device(), proto.container(), proto.name(), DecodeResourceType(proto), {}};
  for (const ResourceHandleProto::DtypeAndShape& entry : proto.dtypes_and_shapes()) {
    ASSIGN_OR_RETURN(PartialShape shape, DecodePartialShape(entry.shape()));
    address.dtypes_and_shapes.emplace_back(FromProto(entry.dtype()), std::move(shape));
  }
  out = ResourceHandle(std::move(address));
  return absl::OkStatus();
}

absl::Status DecodeElement(const VariantTensorDataProto& proto, int depth, Variant& out) {
  if (depth >= kMaxVariantDepth) {
    return InvalidArgument("Variants are nested more than ", kMaxVariantDepth, " deep");
  }
  if (proto.type_name().empty()) return absl::OkStatus();
  auto encoded = std::make_shared<EncodedVariant>();
  encoded->type_name = proto.type_name();
  encoded->metadata = proto.metadata();
  for (const TensorProto& tensor : proto.tensors()) {
    ASSIGN_OR_RETURN(encoded->tensors.emplace_back(), Decode(tensor, depth + 1));
  }
  out = Variant(std::move(encoded));
  return absl::OkStatus();
}

// The packed form of objects is all their lengths as varints, then all their bytes.
template <typename T, typename Wire>
absl::Status EncodeObjects(absl::Span<const T> elements, TensorForm form,
                           google::protobuf::RepeatedPtrField<Wire>& field, std::string& content) {
  std::string bodies;  // Strings are their own.
  size_t body_bytes = 0;
  for (const T& element : elements) {
    if (form == TensorForm::kFields) {
      RETURN_IF_ERROR(EncodeElement(element, *field.Add()));
      continue;
    }
    size_t size = 0;
    if constexpr (std::is_same_v<T, std::string>) {
      size = element.size();
    } else {
      const size_t start = bodies.size();
      Wire wire;
      RETURN_IF_ERROR(EncodeElement(element, wire));
      if (!wire.AppendToString(&bodies)) return ResourceExhausted("An element exceeds 2 GiB");
      size = bodies.size() - start;
    }
    body_bytes += size;
    uint8_t length[10];
    content.append(length, CodedOutputStream::WriteVarint64ToArray(size, length));
  }
  if (body_bytes == 0) return absl::OkStatus();
  content.reserve(content.size() + body_bytes);
  if constexpr (std::is_same_v<T, std::string>) {
    for (const std::string& text : elements) content += text;
  } else {
    content += bodies;
  }
  return absl::OkStatus();
}

template <typename T, typename Wire>
absl::Status UnpackObjects(std::string_view content, int depth, absl::Span<T> elements) {
  const auto malformed = [&] {
    return InvalidArgument("The tensor's content does not hold ", elements.size(), " elements");
  };
  if (content.size() > std::numeric_limits<int>::max()) return malformed();
  CodedInputStream stream(reinterpret_cast<const uint8_t*>(content.data()),
                          static_cast<int>(content.size()));
  std::vector<uint64_t> lengths(elements.size());
  for (uint64_t& length : lengths) {
    if (!stream.ReadVarint64(&length)) return malformed();
  }
  content.remove_prefix(stream.CurrentPosition());
  for (size_t i = 0; i < elements.size(); ++i) {
    if (lengths[i] > content.size()) return malformed();
    const std::string_view body = content.substr(0, lengths[i]);
    content.remove_prefix(body.size());
    if constexpr (std::is_same_v<T, std::string>) {
      elements[i] = body;
    } else {
      Wire wire;
      if (!wire.ParseFromString(body)) return malformed();
      RETURN_IF_ERROR(DecodeElement(wire, depth, elements[i]));
    }
  }
  return content.empty() ? absl::OkStatus() : malformed();
}

template <typename T>
void RepeatLast(size_t given, absl::Span<T> elements) {
  std::fill(elements.begin() + given, elements.end(), given > 0 ? elements[given - 1] : T());
}

template <typename T, typename Wire>
absl::Status DecodeObjects(const google::protobuf::RepeatedPtrField<Wire>& field,
                           std::string_view content, int depth, absl::Span<T> elements) {
  if (!content.empty()) return UnpackObjects<T, Wire>(content, depth, elements);
  const int given = static_cast<int>(std::min<size_t>(field.size(), elements.size()));
  for (int i = 0; i < given; ++i) RETURN_IF_ERROR(DecodeElement(field[i], depth, elements[i]));
  RepeatLast(given, elements);
  return absl::OkStatus();
}

template <typename T, typename Field>
absl::Status DecodeNumbers(const Field& field, Tensor& tensor) {
  const absl::Span<T> elements = tensor.mutable_span<T>();
  const size_t given = std::min<size_t>(field.size(), elements.size());
  std::transform(field.begin(), field.begin() + given, elements.begin(),
                 [](auto value) { return static_cast<T>(value); });
  RepeatLast(given, elements);
  return absl::OkStatus();
}

template <typename Part>
absl::Status DecodeComplex(const google::protobuf::RepeatedField<Part>& parts, Tensor& tensor) {
  return DecodeNumbers<std::complex<Part>>(
      absl::MakeSpan(reinterpret_cast<const std::complex<Part>*>(parts.data()), parts.size() / 2),
      tensor);
}

absl::Status DecodeFields(const TensorProto& proto, int depth, Tensor& tensor) {
  const std::string& content = proto.tensor_content();
  if (IsFloat8(tensor.dtype())) return DecodeNumbers<uint8_t>(proto.float8_val(), tensor);
  switch (Unquantized(tensor.dtype())) {
    case DataType::kFloat:
      return DecodeNumbers<float>(proto.float_val(), tensor);
    case DataType::kDouble:
      return DecodeNumbers<double>(proto.double_val(), tensor);
    case DataType::kHalf:
    case DataType::kBFloat16:
      return DecodeNumbers<uint16_t>(proto.half_val(), tensor);
    case DataType::kInt4:
    case DataType::kUint4:
    case DataType::kInt8:
    case DataType::kUint8:
      return DecodeNumbers<uint8_t>(proto.int_val(), tensor);
    case DataType::kInt16:
    case DataType::kUint16:
      return DecodeNumbers<uint16_t>(proto.int_val(), tensor);
    case DataType::kInt32:
      return DecodeNumbers<int32_t>(proto.int_val(), tensor);
    case DataType::kInt64:
      return DecodeNumbers<int64_t>(proto.int64_val(), tensor);
    case DataType::kUint32:
      return DecodeNumbers<uint32_t>(proto.uint32_val(), tensor);
    case DataType::kUint64:
      return DecodeNumbers<uint64_t>(proto.uint64_val(), tensor);
    case DataType::kBool:
      return DecodeNumbers<bool>(proto.bool_val(), tensor);
    case DataType::kComplex64:
      return DecodeComplex(proto.scomplex_val(), tensor);
    case DataType::kComplex128:
      return DecodeComplex(proto.dcomplex_val(), tensor);
    case DataType::kString:
      return DecodeObjects(proto.string_val(), content, depth, tensor.mutable_span<std::string>());
    case DataType::kResource:
      return DecodeObjects(proto.resource_handle_val(), content, depth,
                           tensor.mutable_span<ResourceHandle>());
    case DataType::kVariant:
      return DecodeObjects(proto.variant_val(), content, depth, tensor.mutable_span<Variant>());
    default:
      return UnsupportedType(tensor.dtype());
  }
}

// A small message can claim a huge shape, so this comes before any allocation.
absl::Status CheckSize(const TensorProto& proto, DataType dtype, const Shape& shape) {
  const absl::uint128 count = shape.num_elements();
  if (const size_t bytes = proto.tensor_content().size(); bytes > 0) {
    if (IsPlain(dtype) ? bytes == count * DataTypeSize(dtype) : bytes >= count) {
      return absl::OkStatus();
    }
    return InvalidArgument("A ", dtype, " tensor of shape ", shape, " cannot have ", bytes,
                           " bytes of content");
  }
  const auto& strings = proto.string_val();
  if (count > strings.size() && !strings.empty() &&
      !HasRoomFor(static_cast<double>(count * strings.rbegin()->size()))) {
    return OutOfMemory(absl::StrCat("repeating a string to fill the shape ", shape));
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Decode(const TensorProto& proto, int depth) {
  // Stock writes the unset element of a list so.
  if (depth > 0 && proto.dtype() == tensorflow::DT_INVALID) return Tensor();
  ASSIGN_OR_RETURN(Shape shape, DecodeShape(proto.tensor_shape()));
  const DataType dtype = FromProto(proto.dtype());
  RETURN_IF_ERROR(CheckSize(proto, dtype, shape));
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, std::move(shape)));
  const std::string& content = proto.tensor_content();
  if (content.empty() || !IsPlain(dtype)) {
    RETURN_IF_ERROR(DecodeFields(proto, depth, tensor));
    return tensor;
  }
  std::memcpy(tensor.mutable_data(), content.data(), content.size());
  NormalizeBools(tensor);
  return tensor;
}

// Before the copy, which would take seconds.
absl::Status CheckEncodable(const Tensor& tensor, TensorForm form) {
  constexpr size_t kBytesPerField = 80;  // A string, its two blocks, and its place in a list.
  const size_t bytes = ContentBytes(tensor);
  if (bytes > std::numeric_limits<int>::max()) {
    return ResourceExhausted("A ", tensor.dtype(), " tensor of shape ", tensor.shape(), " has ",
                             bytes, " bytes, and cannot go in a message: the limit is 2 GiB");
  }
  const bool has_fields = form == TensorForm::kFields && !IsPlain(tensor.dtype());
  const size_t overhead = has_fields ? kBytesPerField * tensor.num_elements() : 0;
  return HasRoomFor(static_cast<double>(bytes + overhead))
             ? absl::OkStatus()
             : OutOfMemory("copying a tensor to a message");
}

absl::Status Encode(const Tensor& tensor, TensorProto& proto, TensorForm form) {
  if (!tensor.has_value()) return absl::OkStatus();
  RETURN_IF_ERROR(CheckEncodable(tensor, form));
  proto.set_dtype(ToProto(tensor.dtype()));
  EncodeShape(tensor.shape(), *proto.mutable_tensor_shape());
  std::string& content = *proto.mutable_tensor_content();
  switch (tensor.dtype()) {
    case DataType::kString:
      return EncodeObjects(tensor.span<std::string>(), form, *proto.mutable_string_val(), content);
    case DataType::kResource:
      return EncodeObjects(tensor.span<ResourceHandle>(), form,
                           *proto.mutable_resource_handle_val(), content);
    case DataType::kVariant:
      return EncodeObjects(tensor.span<Variant>(), form, *proto.mutable_variant_val(), content);
    case DataType::kRef:
      return Internal("A reference cannot leave its task");
    default:
      content.assign(tensor.data(), tensor.num_bytes());
      return absl::OkStatus();
  }
}

}  // namespace

void EncodeShape(const PartialShape& shape, tensorflow::TensorShapeProto& proto) {
  if (!shape) return proto.set_unknown_rank(true);
  for (const int64_t dim : shape->dims()) proto.add_dim()->set_size(dim);
}

absl::StatusOr<PartialShape> DecodePartialShape(const tensorflow::TensorShapeProto& proto) {
  if (proto.unknown_rank()) return PartialShape();
  if (proto.dim_size() > Shape::kMaxRank) {
    return InvalidArgument("A shape may have ", Shape::kMaxRank, " dimensions, not ",
                           proto.dim_size());
  }
  Shape shape;
  for (const auto& dim : proto.dim()) {
    if (dim.size() < -1) return InvalidArgument("A shape cannot have the dimension ", dim.size());
    shape.Append(dim.size());
  }
  return PartialShape(std::move(shape));
}

absl::StatusOr<Shape> DecodeShape(const tensorflow::TensorShapeProto& proto) {
  ASSIGN_OR_RETURN(PartialShape shape, DecodePartialShape(proto));
  if (!shape || shape->num_elements() < 0) {
    return InvalidArgument("A tensor cannot have the shape ", ToString(shape));
  }
  return *std::move(shape);
}

absl::Status EncodeTensor(const Tensor& tensor, TensorProto& proto, TensorForm form) {
  const ScratchScope suspended(nullptr);  // An exception would damage `proto`.
  return CatchExceptions([&] { return Encode(tensor, proto, form); });
}

absl::StatusOr<Tensor> DecodeTensor(const TensorProto& proto) {
  return CatchExceptions([&] { return Decode(proto, 0); });
}

void NormalizeBools(Tensor& tensor) {
  if (tensor.dtype() != DataType::kBool) return;
  for (uint8_t& byte : tensor.mutable_span<uint8_t>()) byte = byte != 0 ? 1 : 0;
}

}  // namespace tensord
