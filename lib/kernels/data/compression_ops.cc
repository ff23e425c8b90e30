#include "tensord/lib/kernels/data/compression_ops.h"

#include <snappy.h>

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/framework/tensor_footprint.h"
#include "tensord/lib/kernels/array/containers.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/scratch_scope.h"

namespace tensord {
namespace {

using tensorflow::data::CompressedComponentMetadata;
using tensorflow::data::CompressedElement;

struct CompressedVariant final : VariantValue {
  static constexpr std::string_view kTypeName = "tensorflow.data.CompressedElement";

  static absl::StatusOr<std::shared_ptr<const CompressedVariant>> Decode(
      const EncodedVariant& encoded) {
    auto decoded = std::make_shared<CompressedVariant>();
    if (decoded->element.ParseFromString(encoded.metadata)) return decoded;
    return InvalidArgument("The compressed element is damaged");
  }

  absl::StatusOr<EncodedVariant> Encode() const override {
    EncodedVariant encoded;
    encoded.type_name = kTypeName;
    if (element.SerializeToString(&encoded.metadata)) return encoded;
    return ResourceExhausted("A compressed element exceeds 2 GiB");
  }

  CompressedElement element;
};

absl::Status AppendComponent(const Tensor& tensor, CompressedComponentMetadata& metadata,
                             std::string& bytes) {
  metadata.set_dtype(ToProto(tensor.dtype()));
  EncodeShape(tensor.shape(), *metadata.mutable_tensor_shape());
  const auto append = [&](std::string_view piece) {
    metadata.add_uncompressed_bytes(piece.size());
    bytes += piece;
  };
  if (IsPlain(tensor.dtype())) {
    append({tensor.data(), tensor.num_bytes()});
  } else if (tensor.dtype() == DataType::kString) {
    for (const std::string& text : tensor.span<std::string>()) append(text);
  } else {
    tensorflow::TensorProto proto;
    RETURN_IF_ERROR(EncodeTensor(tensor, proto));
    std::string serialized;
    if (!proto.SerializeToString(&serialized)) return ResourceExhausted("A tensor exceeds 2 GiB");
    append(serialized);
  }
  return absl::OkStatus();
}

// `bytes` has as many as the metadata counts.
absl::StatusOr<Tensor> ReadComponent(const CompressedComponentMetadata& metadata,
                                     std::string_view bytes) {
  const DataType dtype = FromProto(metadata.dtype());
  if (dtype == DataType::kVariant || dtype == DataType::kResource) {
    tensorflow::TensorProto proto;
    if (!proto.ParseFromString(bytes)) return Internal("Could not parse TensorProto");
    return DecodeTensor(proto);
  }
  ASSIGN_OR_RETURN(Shape shape, DecodeShape(metadata.tensor_shape()));
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, std::move(shape)));
  const bool is_text = dtype == DataType::kString;
  if (is_text ? tensor.num_elements() != metadata.uncompressed_bytes_size()
              : tensor.num_bytes() != bytes.size()) {
    return Internal("A compressed component does not have the size of its shape ", tensor.shape());
  }
  if (!is_text) {
    bytes.copy(tensor.mutable_data(), bytes.size());
    NormalizeBools(tensor);
    return tensor;
  }
  std::string* text = tensor.mutable_data<std::string>();
  for (const uint64_t size : metadata.uncompressed_bytes()) {
    *text++ = bytes.substr(0, size);
    bytes.remove_prefix(size);
  }
  return tensor;
}

struct CompressElement {
  absl::StatusOr<Tensor> operator()(Context& context) const {
    size_t size = 0;
    for (const Tensor& component : context.inputs()) size += ContentBytes(component);
    if (size > std::numeric_limits<uint32_t>::max()) {
      return OutOfRange("Encountered dataset element of size ", size,
                        ", exceeding the 4GB Snappy limit.");
    }
    if (!HasRoomFor(2.2 * static_cast<double>(size))) return OutOfMemory("compressing an element");
    const ScratchScope suspended(nullptr);  // An exception would damage the message.
    CompressedElement compressed;
    std::string bytes;
    bytes.reserve(size);
    for (const Tensor& component : context.inputs()) {
      RETURN_IF_ERROR(AppendComponent(component, *compressed.add_component_metadata(), bytes));
    }
    snappy::Compress(bytes.data(), bytes.size(), compressed.mutable_data());
    compressed.mutable_data()->shrink_to_fit();
    return WrapCompressed(std::move(compressed));
  }
};

struct UncompressElement {
  explicit UncompressElement(const Attrs& attrs) : types(attrs.TypeList("output_types")) {}

  absl::Status operator()(Context& context, const Tensor& input) const {
    if (input.rank() != 0) {
      return InvalidArgument("UncompressElement requires a scalar, but encountered an input with ",
                             input.rank(), " dimensions.");
    }
    const auto compressed = UnwrapVariant<CompressedVariant>(input);
    if (!compressed.ok()) return InvalidArgument("Input does not contain a compressed element.");
    ASSIGN_OR_RETURN(Element element, Uncompress((*compressed)->element));
    if (element.size() != types.size()) {
      return FailedPrecondition("Expected ", types.size(), " outputs from uncompress, but got ",
                                element.size());
    }
    for (int i = 0; i < context.num_outputs(); ++i) {
      if (element[i].dtype() != types[i]) {
        return FailedPrecondition("Expected a tensor of type ", types[i],
                                  " but got a tensor of type ", element[i].dtype());
      }
      context.set_output(i, std::move(element[i]));
    }
    return absl::OkStatus();
  }

  std::vector<DataType> types;
};

}  // namespace

Tensor WrapCompressed(CompressedElement compressed) {
  auto variant = std::make_shared<CompressedVariant>();
  variant->element = std::move(compressed);
  return WrapVariant(std::move(variant));
}

absl::StatusOr<Element> Uncompress(const CompressedElement& compressed) {
  if (compressed.version() != 0) {
    return Internal("Unsupported compressed element version: ", compressed.version());
  }
  const std::string& data = compressed.data();
  size_t size = 0;
  if (!snappy::GetUncompressedLength(data.data(), data.size(), &size)) {
    return Internal("The compressed element is not valid Snappy data");
  }
  ASSIGN_OR_RETURN(Tensor buffer, Tensor::Allocate(DataType::kUint8, {static_cast<int64_t>(size)}));
  if (!snappy::RawUncompress(data.data(), data.size(), buffer.mutable_data())) {
    return Internal("The compressed element is not valid Snappy data");
  }
  if (!HasRoomFor(static_cast<double>(size))) return OutOfMemory("uncompressing an element");
  const auto mismatch = [&] {
    return Internal("Uncompressed size mismatch: the components do not have ", size, " bytes");
  };
  std::string_view unread(buffer.data(), size);
  Element element;
  for (const CompressedComponentMetadata& metadata : compressed.component_metadata()) {
    size_t length = 0;
    for (const uint64_t piece : metadata.uncompressed_bytes()) {
      if (piece > unread.size() - length) return mismatch();
      length += piece;
    }
    ASSIGN_OR_RETURN(element.emplace_back(), ReadComponent(metadata, unread.substr(0, length)));
    unread.remove_prefix(length);
  }
  if (!unread.empty()) return mismatch();
  return element;
}

void RegisterCompressionOps(OpRegistry& ops) {
  ops.Add<CompressElement>("CompressElement").Add<UncompressElement>("UncompressElement");
}

}  // namespace tensord
