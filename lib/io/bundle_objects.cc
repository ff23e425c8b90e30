// Strings are all the lengths as varints, a seal, and then all the texts. Each variant is a length,
// a VariantTensorDataProto and a seal. A seal is the masked checksum of all before it.
#include "tensord/lib/io/bundle_objects.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "google/protobuf/io/coded_stream.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/framework/variant.h"
#include "tensord/lib/io/masked_crc.h"

namespace tensord {
namespace {

using Append = absl::FunctionRef<absl::Status(std::string_view)>;

constexpr size_t kMaxVarintBytes = 10;

template <typename Number>
std::string_view BytesOf(const Number& number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

absl::crc32c_t ExtendWithLength(absl::crc32c_t crc, DataType dtype, uint64_t length) {
  const bool is_narrow =
      dtype == DataType::kString && length <= std::numeric_limits<uint32_t>::max();
  return ExtendCrc(crc, BytesOf(length).substr(0, is_narrow ? 4 : 8));
}

class ObjectWriter {
 public:
  ObjectWriter(DataType dtype, Append append) : dtype_(dtype), append_(append) {}

  absl::crc32c_t crc() const { return crc_; }

  absl::Status Length(uint64_t length) {
    crc_ = ExtendWithLength(crc_, dtype_, length);
    uint8_t varint[kMaxVarintBytes];
    const size_t size =
        google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(length, varint) - varint;
    return append_({reinterpret_cast<const char*>(varint), size});
  }
  absl::Status Bytes(std::string_view bytes) {
    crc_ = ExtendCrc(crc_, bytes);
    return append_(bytes);
  }
  absl::Status Seal() { return Bytes(BytesOf(MaskCrc(crc_))); }

 private:
  const DataType dtype_;
  const Append append_;
  absl::crc32c_t crc_{0};
};

class ObjectReader {
 public:
  ObjectReader(DataType dtype, std::string_view bytes) : dtype_(dtype), rest_(bytes) {}

  absl::StatusOr<uint64_t> Length() {
    google::protobuf::io::CodedInputStream varint(
        reinterpret_cast<const uint8_t*>(rest_.data()),
        static_cast<int>(std::min(rest_.size(), kMaxVarintBytes)));
    uint64_t length = 0;
    if (!varint.ReadVarint64(&length)) return Malformed();
    rest_.remove_prefix(varint.CurrentPosition());
    crc_ = ExtendWithLength(crc_, dtype_, length);
    return length;
  }
  absl::StatusOr<std::string_view> Bytes(uint64_t count) {
    if (count > rest_.size()) return Malformed();
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    crc_ = ExtendCrc(crc_, bytes);
    return bytes;
  }
  absl::Status Seal() {
    const uint32_t wanted = MaskCrc(crc_);
    ASSIGN_OR_RETURN(const std::string_view stored, Bytes(sizeof wanted));
    if (stored == BytesOf(wanted)) return absl::OkStatus();
    return DataLoss("Checksum does not match within the ", dtype_, " elements");
  }
  absl::StatusOr<absl::crc32c_t> End() const {
    if (!rest_.empty()) return Malformed();
    return crc_;
  }

  absl::Status Malformed() const { return DataLoss("The ", dtype_, " elements are malformed"); }

 private:
  const DataType dtype_;
  std::string_view rest_;
  absl::crc32c_t crc_{0};
};

absl::Status WriteStrings(const Tensor& tensor, ObjectWriter& writer) {
  const absl::Span<const std::string> texts = tensor.span<std::string>();
  for (const std::string& text : texts) RETURN_IF_ERROR(writer.Length(text.size()));
  RETURN_IF_ERROR(writer.Seal());
  for (const std::string& text : texts) RETURN_IF_ERROR(writer.Bytes(text));
  return absl::OkStatus();
}

absl::Status ReadStrings(ObjectReader& reader, Tensor& tensor) {
  std::vector<uint64_t> lengths(tensor.num_elements());
  for (uint64_t& length : lengths) {
    ASSIGN_OR_RETURN(length, reader.Length());
  }
  RETURN_IF_ERROR(reader.Seal());
  for (size_t i = 0; i < lengths.size(); ++i) {
    ASSIGN_OR_RETURN(tensor.mutable_data<std::string>()[i], reader.Bytes(lengths[i]));
  }
  return absl::OkStatus();
}

absl::Status WriteVariants(const Tensor& tensor, ObjectWriter& writer) {
  for (const Variant& variant : tensor.span<Variant>()) {
    tensorflow::TensorProto scalar;
    RETURN_IF_ERROR(EncodeTensor(Tensor::Scalar(variant), scalar, TensorForm::kFields));
    std::string bytes;
    if (!scalar.variant_val(0).SerializeToString(&bytes)) {
      return ResourceExhausted("A variant in a checkpoint cannot exceed 2 GiB");
    }
    RETURN_IF_ERROR(writer.Length(bytes.size()));
    RETURN_IF_ERROR(writer.Bytes(bytes));
    RETURN_IF_ERROR(writer.Seal());
  }
  return absl::OkStatus();
}

absl::Status ReadVariants(ObjectReader& reader, Tensor& tensor) {
  for (Variant& variant : tensor.mutable_span<Variant>()) {
    ASSIGN_OR_RETURN(const uint64_t length, reader.Length());
    ASSIGN_OR_RETURN(const std::string_view bytes, reader.Bytes(length));
    RETURN_IF_ERROR(reader.Seal());
    tensorflow::TensorProto scalar;
    scalar.set_dtype(tensorflow::DT_VARIANT);
    if (!scalar.add_variant_val()->ParseFromString(bytes)) return reader.Malformed();
    ASSIGN_OR_RETURN(const Tensor decoded, DecodeTensor(scalar));
    variant = decoded.scalar<Variant>();
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<absl::crc32c_t> EncodeBundleObjects(const Tensor& tensor, Append append) {
  ObjectWriter writer(tensor.dtype(), append);
  RETURN_IF_ERROR(tensor.dtype() == DataType::kString ? WriteStrings(tensor, writer)
                                                      : WriteVariants(tensor, writer));
  return writer.crc();
}

absl::StatusOr<absl::crc32c_t> DecodeBundleObjects(std::string_view bytes, Tensor& tensor) {
  ObjectReader reader(tensor.dtype(), bytes);
  RETURN_IF_ERROR(tensor.dtype() == DataType::kString ? ReadStrings(reader, tensor)
                                                      : ReadVariants(reader, tensor));
  return reader.End();
}

}  // namespace tensord
