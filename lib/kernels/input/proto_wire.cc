#include "tensord/lib/kernels/input/proto_wire.h"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>

#include "absl/base/casts.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"
#include "tensord/lib/kernels/input/proto_schema.h"

namespace tensord {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::UnknownField;
using Wire = google::protobuf::internal::WireFormatLite;

UnknownField::Type WireTypeOf(const FieldDescriptor& field) {
  switch (Wire::WireTypeForFieldType(static_cast<Wire::FieldType>(field.type()))) {
    case Wire::WIRETYPE_VARINT:
      return UnknownField::TYPE_VARINT;
    case Wire::WIRETYPE_FIXED32:
      return UnknownField::TYPE_FIXED32;
    case Wire::WIRETYPE_FIXED64:
      return UnknownField::TYPE_FIXED64;
    case Wire::WIRETYPE_LENGTH_DELIMITED:
      return UnknownField::TYPE_LENGTH_DELIMITED;
    default:
      return UnknownField::TYPE_GROUP;
  }
}

uint64_t FromVarint(const FieldDescriptor& field, uint64_t varint) {
  if (field.type() == FieldDescriptor::TYPE_SINT32) return Wire::ZigZagDecode32(varint);
  if (field.type() == FieldDescriptor::TYPE_SINT64) return Wire::ZigZagDecode64(varint);
  return field.type() == FieldDescriptor::TYPE_BOOL ? uint64_t{varint != 0} : varint;
}

uint64_t ToVarint(const FieldDescriptor& field, uint64_t bits) {
  if (NaturalType(field) == DataType::kInt32) bits = int64_t{static_cast<int32_t>(bits)};
  const bool zigzags =
      field.type() == FieldDescriptor::TYPE_SINT32 || field.type() == FieldDescriptor::TYPE_SINT64;
  return zigzags ? Wire::ZigZagEncode64(static_cast<int64_t>(bits)) : bits;
}

uint64_t DefaultNumber(const FieldDescriptor& field) {
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return field.default_value_int32();
    case FieldDescriptor::CPPTYPE_INT64:
      return field.default_value_int64();
    case FieldDescriptor::CPPTYPE_UINT32:
      return field.default_value_uint32();
    case FieldDescriptor::CPPTYPE_UINT64:
      return field.default_value_uint64();
    case FieldDescriptor::CPPTYPE_FLOAT:
      return absl::bit_cast<uint32_t>(field.default_value_float());
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return absl::bit_cast<uint64_t>(field.default_value_double());
    case FieldDescriptor::CPPTYPE_BOOL:
      return field.default_value_bool() ? 1 : 0;
    case FieldDescriptor::CPPTYPE_ENUM:
      return field.default_value_enum()->number();
    default:
      return 0;
  }
}

}  // namespace

absl::StatusOr<int64_t> FieldColumn::AddMessage(const google::protobuf::UnknownFieldSet& message) {
  const int64_t first = size();
  for (int i = 0; i < message.field_count(); ++i) {
    if (message.field(i).number() == field_->number()) RETURN_IF_ERROR(AddValues(message.field(i)));
  }
  if (!field_->is_repeated() && size() > first) {
    if (!numbers_.empty()) numbers_.erase(numbers_.begin() + first, numbers_.end() - 1);
    if (!strings_.empty()) strings_.erase(strings_.begin() + first, strings_.end() - 1);
  }
  return counts_.emplace_back(size() - first);
}

absl::Status FieldColumn::AddValues(const UnknownField& entry) {
  const UnknownField::Type type = WireTypeOf(*field_);
  if (entry.type() == type) {
    if (type == UnknownField::TYPE_VARINT) numbers_.push_back(FromVarint(*field_, entry.varint()));
    if (type == UnknownField::TYPE_FIXED32) numbers_.push_back(entry.fixed32());
    if (type == UnknownField::TYPE_FIXED64) numbers_.push_back(entry.fixed64());
    if (type == UnknownField::TYPE_LENGTH_DELIMITED)
      strings_.emplace_back(entry.length_delimited());
    if (type == UnknownField::TYPE_GROUP &&
        !entry.group().SerializeToString(&strings_.emplace_back())) {
      return DataLoss("Unable to read the group ", field_->full_name());
    }
    return absl::OkStatus();
  }
  // Numbers may be packed. Any other entry of the wrong type is skipped, as parsers do.
  if (entry.type() != UnknownField::TYPE_LENGTH_DELIMITED || type == UnknownField::TYPE_GROUP) {
    return absl::OkStatus();
  }
  const std::string_view packed = entry.length_delimited();
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(packed.data()),
                                               static_cast<int>(packed.size()));
  while (input.CurrentPosition() < packed.size()) {
    uint64_t bits = 0;
    const bool is_varint = type == UnknownField::TYPE_VARINT;
    if (!(is_varint ? input.ReadVarint64(&bits)
                    : input.ReadRaw(&bits, type == UnknownField::TYPE_FIXED32 ? 4 : 8))) {
      return DataLoss("The packed values of ", field_->full_name(), " end early");
    }
    numbers_.push_back(is_varint ? FromVarint(*field_, bits) : bits);
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> FieldColumn::Finish(Shape batch) && {
  int64_t width = 1;
  for (const int64_t count : counts_) width = std::max(width, count);
  batch.Append(width);
  ASSIGN_OR_RETURN(Tensor values, Tensor::Allocate(NaturalType(*field_), std::move(batch)));
  const int bytes = DataTypeSize(values.dtype());
  const uint64_t default_number = DefaultNumber(*field_);
  int64_t next = 0;
  for (int64_t at = 0; at < values.num_elements(); ++at) {
    const bool is_given = at % width < counts_[at / width];
    if (values.dtype() != DataType::kString) {
      std::memcpy(values.mutable_data() + at * bytes,
                  is_given ? &numbers_[next++] : &default_number, bytes);
    } else if (is_given) {
      values.mutable_data<std::string>()[at] = std::move(strings_[next++]);
    } else if (field_->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
      values.mutable_data<std::string>()[at] = field_->default_value_string();
    }
  }
  return values;
}

absl::Status AddField(const FieldDescriptor& field, const Tensor& values, int64_t begin,
                      int64_t end, google::protobuf::UnknownFieldSet& message) {
  const UnknownField::Type type = WireTypeOf(field);
  const int number = field.number();
  const int bytes = DataTypeSize(values.dtype());
  std::string packed;
  for (int64_t i = begin; i < end; ++i) {
    if (values.dtype() == DataType::kString) {
      const std::string& text = values.data<std::string>()[i];
      if (type == UnknownField::TYPE_LENGTH_DELIMITED) {
        message.AddLengthDelimited(number, text);
      } else if (!message.AddGroup(number)->ParseFromString(text)) {
        return InvalidArgument("A value for the group ", field.full_name(), " is not a message");
      }
      continue;
    }
    uint64_t bits = 0;
    std::memcpy(&bits, values.data() + i * bytes, bytes);
    if (!field.is_packed()) {
      if (type == UnknownField::TYPE_VARINT) message.AddVarint(number, ToVarint(field, bits));
      if (type == UnknownField::TYPE_FIXED32) message.AddFixed32(number, bits);
      if (type == UnknownField::TYPE_FIXED64) message.AddFixed64(number, bits);
    } else if (type == UnknownField::TYPE_VARINT) {
      uint8_t varint[10];
      packed.append(varint, google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(
                                ToVarint(field, bits), varint));
    } else {
      packed.append(values.data() + i * bytes, bytes);
    }
  }
  if (!packed.empty()) message.AddLengthDelimited(number, std::move(packed));
  return absl::OkStatus();
}

}  // namespace tensord
