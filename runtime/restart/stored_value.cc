#include "tensord/runtime/restart/stored_value.h"

#include <limits>
#include <memory>
#include <optional>

#include "tensord/lib/framework/copy_elements.h"
#include "tensord/lib/framework/private_names.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/framework/value_snapshot.h"
#include "tensord/lib/framework/variant.h"

namespace tensord {
namespace {

// A message has at most 2 GiB, and is a copy.
constexpr int64_t kMaxObjectsPerBlob = 1 << 16;
constexpr size_t kMaxTextPerBlob = 16 << 20;

int64_t EndOfBlob(const Tensor& objects, int64_t begin) {
  const int64_t limit = std::min(objects.num_elements(), begin + kMaxObjectsPerBlob);
  if (objects.dtype() != DataType::kString) return limit;
  int64_t end = begin;
  for (size_t bytes = 0; end < limit && bytes < kMaxTextPerBlob; ++end) {
    bytes += objects.data<std::string>()[end].size();
  }
  return end;
}

absl::Status Inconsistent() {
  return DataLoss("The state is damaged: its parts do not fit together");
}

}  // namespace

absl::StatusOr<Tensor> AsBlob(const google::protobuf::MessageLite& message) {
  const size_t size = message.ByteSizeLong();
  if (size > std::numeric_limits<int>::max()) {
    return ResourceExhausted("The task's small tensors and names add up to more than 2 GiB");
  }
  ASSIGN_OR_RETURN(Tensor blob, Tensor::Allocate(DataType::kUint8, {static_cast<int64_t>(size)}));
  if (!message.SerializeToArray(blob.mutable_data<uint8_t>(), static_cast<int>(size))) {
    return Internal("Cannot serialize a ", message.GetTypeName());
  }
  return blob;
}

absl::Status ParseBlob(const Tensor& blob, google::protobuf::MessageLite& message) {
  return message.ParseFromString(std::string_view(blob.data(), blob.num_bytes())) ? absl::OkStatus()
                                                                                  : Inconsistent();
}

absl::Status ValueWriter::Write(int thread, const std::string& key, const Tensor& tensor,
                                state::Value& value) const {
  if (!tensor.has_value()) return absl::OkStatus();
  if (tensor.dtype() == DataType::kRef) {
    return WriteReference(thread, key, *tensor.scalar<VariableRef>(), value);
  }
  if (!IsPlain(tensor.dtype())) return WriteObjects(thread, key, tensor, value);
  if (tensor.num_bytes() < kMinBlobBytes) return EncodeTensor(tensor, *value.mutable_small());
  ASSIGN_OR_RETURN(const uint64_t blob, chain_.Add(thread, key, tensor));
  value.set_blob(blob);
  return absl::OkStatus();
}

absl::Status ValueWriter::WriteReference(int thread, const std::string& key, Variable& variable,
                                         state::Value& value) const {
  if (const auto found = positions_.find(&variable); found != positions_.end()) {
    value.set_variable(found->second);
    return absl::OkStatus();
  }
  state::Value::Temporary& temporary = *value.mutable_temporary();
  temporary.set_identity(reinterpret_cast<uintptr_t>(&variable));
  temporary.set_name(variable.name());
  temporary.set_dtype(ToProto(variable.dtype()));
  if (!variable.is_initialized()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Tensor current, ValueSnapshot::ReadBlocking(variable));
  return Write(thread, key, current, *temporary.mutable_value());
}

absl::Status ValueWriter::WriteObjects(int thread, const std::string& key, const Tensor& tensor,
                                       state::Value& value) const {
  const Tensor objects = tensor.Reshaped({tensor.num_elements()});
  state::Value::Encoded& encoded = *value.mutable_encoded();
  encoded.set_dtype(ToProto(tensor.dtype()));
  encoded.mutable_dims()->Assign(tensor.shape().dims().begin(), tensor.shape().dims().end());
  for (int64_t begin = 0, end = 0; begin < objects.num_elements(); begin = end) {
    end = EndOfBlob(objects, begin);
    tensorflow::TensorProto some;
    RETURN_IF_ERROR(EncodeTensor(objects.Rows(begin, end), some));
    if (end - begin == objects.num_elements() && some.ByteSizeLong() < kMinBlobBytes) {
      return EncodeTensor(tensor, *value.mutable_small());
    }
    ASSIGN_OR_RETURN(const Tensor bytes, AsBlob(some));
    ASSIGN_OR_RETURN(const uint64_t blob,
                     chain_.Add(thread, absl::StrCat(key, "+", encoded.blobs_size()), bytes));
    encoded.add_blobs(blob);
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> ValueReader::Read(const state::Value& value,
                                         absl::Span<const Device> devices) {
  ASSIGN_OR_RETURN(Tensor tensor, ReadPlainly(value, devices));
  OwnHandles(tensor, devices);
  return tensor;
}

void ValueReader::OwnHandles(Tensor& tensor, absl::Span<const Device> devices) {
  if (tensor.dtype() == DataType::kResource) {
    for (ResourceHandle& handle : tensor.mutable_span<ResourceHandle>()) Own(handle, devices);
  }
  if (tensor.dtype() != DataType::kVariant) return;
  for (const Variant& variant : tensor.span<Variant>()) {
    const auto* const encoded = dynamic_cast<const EncodedVariant*>(variant.value().get());
    if (encoded == nullptr) continue;
    // A copy has the same elements. They have just been decoded, so no one else has them.
    for (Tensor inner : encoded->tensors) OwnHandles(inner, devices);
  }
}

absl::StatusOr<Tensor> ValueReader::ReadPlainly(const state::Value& value,
                                                absl::Span<const Device> devices) {
  switch (value.form_case()) {
    case state::Value::kSmall:
      return DecodeTensor(value.small());
    case state::Value::kBlob:
      return TakeBlob(value.blob());
    case state::Value::kEncoded:
      return ReadObjects(value.encoded());
    case state::Value::kTemporary:
      return ReadTemporary(value.temporary(), devices);
    case state::Value::kVariable: {
      const auto found = variables_.find(value.variable());
      if (found == variables_.end()) return Inconsistent();
      return Tensor::Scalar(found->second);
    }
    case state::Value::FORM_NOT_SET:
      break;
  }
  return Tensor();
}

absl::StatusOr<Tensor> ValueReader::TakeBlob(uint64_t id) {
  auto taken = blobs_.extract(id);
  if (!taken) return Inconsistent();
  return std::move(taken.mapped());
}

absl::StatusOr<Tensor> ValueReader::ReadObjects(const state::Value::Encoded& encoded) {
  const DataType dtype = FromProto(encoded.dtype());
  ASSIGN_OR_RETURN(Tensor objects, Tensor::Allocate(dtype, Shape(encoded.dims())));
  int64_t filled = 0;
  for (const uint64_t id : encoded.blobs()) {
    ASSIGN_OR_RETURN(const Tensor blob, TakeBlob(id));
    tensorflow::TensorProto proto;
    RETURN_IF_ERROR(ParseBlob(blob, proto));
    ASSIGN_OR_RETURN(const Tensor some, DecodeTensor(proto));
    if (some.dtype() != dtype || some.num_elements() > objects.num_elements() - filled) {
      return Inconsistent();
    }
    RETURN_IF_ERROR(CopyElements(dtype, some.data(),
                                 objects.mutable_data() + filled * DataTypeSize(dtype),
                                 some.num_elements()));
    filled += some.num_elements();
  }
  if (filled != objects.num_elements()) return Inconsistent();
  return objects;
}

absl::StatusOr<Tensor> ValueReader::ReadTemporary(const state::Value::Temporary& temporary,
                                                  absl::Span<const Device> devices) {
  ASSIGN_OR_RETURN(Tensor current, Read(temporary.value(), devices));
  const DataType dtype = FromProto(temporary.dtype());
  if (current.has_value() && current.dtype() != dtype) return Inconsistent();
  VariableRef& variable = temporaries_[temporary.identity()];
  if (!variable) variable = std::make_shared<Variable>(temporary.name(), dtype, std::move(current));
  return Tensor::Scalar(variable);
}

void ValueReader::Own(ResourceHandle& handle, absl::Span<const Device> devices) {
  const ResourceHandle::Address address = handle.address();
  const std::optional<PrivateName> name = ParsePrivateName(address.name);
  if (!name || name->owner) return;
  for (const Device& device : devices) {
    if (device.name != address.device) continue;
    handle = owners_.try_emplace(address.name, address, device.resources).first->second;
  }
}

}  // namespace tensord
