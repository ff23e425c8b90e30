#include "tensord/lib/kernels/input/proto_schema.h"

#include <string_view>
#include <utility>

#include "absl/strings/strip.h"
#include "google/protobuf/descriptor.pb.h"
#include "tensord/lib/io/whole_file.h"

namespace tensord {

using google::protobuf::DescriptorPool;
using google::protobuf::FieldDescriptor;

DataType NaturalType(const FieldDescriptor& field) {
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
    case FieldDescriptor::CPPTYPE_ENUM:
      return DataType::kInt32;
    case FieldDescriptor::CPPTYPE_INT64:
      return DataType::kInt64;
    case FieldDescriptor::CPPTYPE_UINT32:
      return DataType::kUint32;
    case FieldDescriptor::CPPTYPE_UINT64:
      return DataType::kUint64;
    case FieldDescriptor::CPPTYPE_FLOAT:
      return DataType::kFloat;
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return DataType::kDouble;
    case FieldDescriptor::CPPTYPE_BOOL:
      return DataType::kBool;
    default:
      return DataType::kString;
  }
}

bool CanHold(DataType dtype, const FieldDescriptor& field) {
  const DataType natural = NaturalType(field);
  return dtype == natural || (natural == DataType::kInt32 && dtype == DataType::kInt64) ||
         (natural == DataType::kUint32 && dtype == DataType::kUint64) ||
         (natural == DataType::kFloat && dtype == DataType::kDouble);
}

ProtoSchema::ProtoSchema(const Attrs& attrs)
    : source_(attrs.String("descriptor_source")),
      type_name_(attrs.String("message_type")),
      field_names_(attrs.Strings("field_names")) {}

absl::Status ProtoSchema::Load(const Cancellation& cancellation) const {
  {
    const MutexLock lock(mu_);
    if (loaded_ != nullptr) return absl::OkStatus();
  }
  auto loaded = std::make_unique<Loaded>();
  if (!is_local()) RETURN_IF_ERROR(ReadDescriptors(cancellation, *loaded));
  RETURN_IF_ERROR(FindFields(*loaded));
  const MutexLock lock(mu_);
  if (loaded_ == nullptr) loaded_ = std::move(loaded);
  return absl::OkStatus();
}

absl::Status ProtoSchema::ReadDescriptors(const Cancellation& cancellation, Loaded& loaded) const {
  std::string contents;
  std::string_view bytes = source_;
  if (!absl::ConsumePrefix(&bytes, "bytes://")) {
    absl::StatusOr<std::string> read = ReadWholeFile(source_, cancellation);
    if (absl::IsNotFound(read.status())) {
      return InvalidArgument("descriptor_source names no file: ", read.status().message());
    }
    ASSIGN_OR_RETURN(contents, std::move(read));
    bytes = contents;
  }
  google::protobuf::FileDescriptorSet files;
  if (!files.ParseFromString(bytes)) {
    return InvalidArgument("descriptor_source does not hold a serialized FileDescriptorSet");
  }
  for (const google::protobuf::FileDescriptorProto& file : files.file()) {
    if (loaded.pool.BuildFile(file) != nullptr) continue;
    return InvalidArgument("Problem loading FileDescriptorProto ", file.name(),
                           ": it is invalid, or does not come after the files that it imports");
  }
  return absl::OkStatus();
}

absl::Status ProtoSchema::FindFields(Loaded& loaded) const {
  const DescriptorPool& pool = is_local() ? *DescriptorPool::generated_pool() : loaded.pool;
  const char* const advice =
      is_local() ? ". tensord has only some of TensorFlow's own messages and fields, so give a "
                   "descriptor_source"
                 : "";
  const google::protobuf::Descriptor* type = pool.FindMessageTypeByName(type_name_);
  if (type == nullptr) {
    return InvalidArgument("No descriptor found for message type ", type_name_, advice);
  }
  for (const std::string& name : field_names_) {
    const FieldDescriptor* field = type->FindFieldByName(name);
    if (field == nullptr) field = pool.FindExtensionByName(name);
    if (field == nullptr || field->containing_type() != type) {
      return InvalidArgument("Unknown field: ", name, " in message type ", type_name_, advice);
    }
    loaded.fields.push_back(field);
  }
  loaded.prototype = loaded.factory.GetPrototype(type);
  return absl::OkStatus();
}

}  // namespace tensord
