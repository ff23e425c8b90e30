#include "tensord/runtime/rpc/coding/grpc_tensor_coding.h"

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/wire_format_lite.h"
#include "grpcpp/support/proto_buffer_reader.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/runtime/rpc/coding/grpc_coding.h"
#include "tensord/runtime/rpc/coding/message_memory.h"

namespace tensord {
namespace {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;
using google::protobuf::io::StringOutputStream;
using tensorflow::RecvTensorResponse;
using tensorflow::TensorProto;

constexpr size_t kLargeBytes = size_t{16} << 10;

constexpr uint32_t BytesTag(int field) {
  return WireFormatLite::MakeTag(field, WireFormatLite::WIRETYPE_LENGTH_DELIMITED);
}
constexpr uint32_t kTensorTag = BytesTag(RecvTensorResponse::kTensorFieldNumber);
constexpr uint32_t kContentTag = BytesTag(TensorProto::kTensorContentFieldNumber);

// The field's tag and length, which its bytes must follow.
std::string FieldHead(uint32_t tag, size_t length) {
  uint8_t head[16];
  uint8_t* end = CodedOutputStream::WriteTagToArray(tag, head);
  return {head, CodedOutputStream::WriteVarint64ToArray(length, end)};
}

bool IsWorthLending(const Tensor& value) {
  return IsPlain(value.dtype()) && value.num_bytes() >= kLargeBytes;
}

// A field that holds a TensorProto, up to where the tensor's content begins.
std::string TensorFieldHead(uint32_t tag, const Tensor& value) {
  TensorProto proto;
  proto.set_dtype(ToProto(value.dtype()));
  EncodeShape(value.shape(), *proto.mutable_tensor_shape());
  const std::string head = proto.SerializeAsString() + FieldHead(kContentTag, value.num_bytes());
  return FieldHead(tag, head.size() + value.num_bytes()) + head;
}

// Merges into `message` the fields that come before the first with `tag`, and reads that one's
// length. Gives nothing if there is no such field.
std::optional<int> MergeUntil(uint32_t tag, CodedInputStream& input,
                              google::protobuf::MessageLite& message) {
  std::string before;
  {
    StringOutputStream sink(&before);
    CodedOutputStream copy(&sink);
    for (uint32_t next = input.ReadTag(); next != tag; next = input.ReadTag()) {
      if (next == 0 || !WireFormatLite::SkipField(&input, next, &copy)) return std::nullopt;
    }
  }
  int length = 0;
  if (!message.MergeFromString(before) || !input.ReadVarintSizeAsInt(&length)) return std::nullopt;
  return length;
}

// Reads the content straight into the tensor, or shares it, if it is the tensor's last field, as
// stock and tensord send it. Gives nothing for any other message.
std::optional<Tensor> ReadInPlace(grpc::ByteBuffer bytes, RecvTensorResponse& rest) {
  grpc::ProtoBufferReader reader(&bytes);
  CodedInputStream input(&reader);
  const std::optional<int> tensor_length = MergeUntil(kTensorTag, input, rest);
  if (!tensor_length || *tensor_length > bytes.Length()) return std::nullopt;
  const CodedInputStream::Limit outer = input.PushLimit(*tensor_length);
  TensorProto head;
  const std::optional<int> length = MergeUntil(kContentTag, input, head);
  if (!length || *length != input.BytesUntilLimit()) return std::nullopt;

  const DataType dtype = FromProto(head.dtype());
  absl::StatusOr<Shape> shape = DecodeShape(head.tensor_shape());
  if (!IsPlain(dtype) || !shape.ok() || shape->num_elements() > *length) return std::nullopt;
  if (grpc::Slice whole; dtype == DataType::kFloat && bytes.TrySingleSlice(&whole).ok() &&
                         shape->num_elements() * sizeof(float) == *length &&
                         input.CurrentPosition() + int64_t{*length} == whole.size() &&
                         *length > whole.size() / 2) {
    const std::optional<Tensor> floats = FloatsAtEndOf(whole, shape->num_elements());
    if (floats && !rest.has_tensor()) return floats->Reshaped(*std::move(shape));
  }
  absl::StatusOr<Tensor> tensor = Tensor::Allocate(dtype, *std::move(shape));
  if (!tensor.ok() || tensor->num_bytes() != *length) return std::nullopt;
  if (!input.ReadRaw(tensor->mutable_data(), *length)) return std::nullopt;
  input.PopLimit(outer);
  if (!rest.MergeFromCodedStream(&input) || rest.has_tensor()) return std::nullopt;
  NormalizeBools(*tensor);
  return *std::move(tensor);
}

}  // namespace

absl::StatusOr<grpc::ByteBuffer> EncodeRecvTensorResponse(const ReceivedTensor& tensor) {
  const Tensor& value = tensor.value;
  RecvTensorResponse response;
  response.set_send_start_micros(tensor.sent_micros);
  if (!value.has_value()) {
    response.set_is_dead(true);
    response.mutable_tensor()->set_dtype(tensorflow::DT_FLOAT);
    EncodeShape(Shape{0}, *response.mutable_tensor()->mutable_tensor_shape());
    return Serialize(response);
  }
  if (!IsWorthLending(value)) {
    RETURN_IF_ERROR(EncodeTensor(value, *response.mutable_tensor()));
    return Serialize(response);
  }

  std::string before_content = response.SerializeAsString() + TensorFieldHead(kTensorTag, value);
  RETURN_IF_ERROR(CheckMessageSize(before_content.size() + value.num_bytes()));
  const grpc::Slice slices[] = {GiveSlice(std::move(before_content)),
                                LendSlice(value, 0, value.num_bytes())};
  return grpc::ByteBuffer(slices, 2);
}

absl::StatusOr<DecodedRecvTensor> DecodeRecvTensorResponse(const grpc::ByteBuffer& bytes) {
  RecvTensorResponse response;
  std::optional<Tensor> value;
  if (bytes.Length() >= kLargeBytes) value = ReadInPlace(bytes, response);
  if (!value) RETURN_IF_ERROR(Parse(bytes, response));
  if (response.is_dead()) {
    value = Tensor();
  } else if (!value) {
    ASSIGN_OR_RETURN(value, DecodeTensor(response.tensor()));
  }
  return DecodedRecvTensor{{*std::move(value), response.send_start_micros()},
                           response.require_ack()};
}

// Messages that follow each other are read as one, so each run of small tensors is serialized
// alone.
template <typename Proto>
absl::StatusOr<grpc::ByteBuffer> EncodeResponse(InMemoryMessage<Proto>& response) {
  static_assert(tensorflow::RunStepResponse::kTensorFieldNumber ==
                static_cast<int>(tensorflow::RunGraphResponse::kRecvFieldNumber));
  constexpr uint32_t kEntryTag = BytesTag(tensorflow::RunStepResponse::kTensorFieldNumber);
  constexpr uint32_t kValueTag = BytesTag(tensorflow::NamedTensorProto::kTensorFieldNumber);
  Proto pending = std::exchange(response.mutable_fields(), Proto());
  std::vector<grpc::Slice> slices;
  const auto take_pending = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const grpc::ByteBuffer bytes, Serialize(pending));
    pending.Clear();
    return FromGrpc(bytes.TrySingleSlice(&slices.emplace_back()));
  };
  for (int i = 0; i < response.num_tensors(); ++i) {
    ASSIGN_OR_RETURN(const Tensor value, response.tensor(i));
    if (!IsWorthLending(value)) {
      RETURN_IF_ERROR(InMemoryMessage<Proto>::Encode(response.tensor_name(i), value, pending));
      continue;
    }
    RETURN_IF_ERROR(take_pending());
    tensorflow::NamedTensorProto entry;
    entry.set_name(response.tensor_name(i));
    const std::string head = entry.SerializeAsString() + TensorFieldHead(kValueTag, value);
    slices.push_back(GiveSlice(FieldHead(kEntryTag, head.size() + value.num_bytes()) + head));
    slices.push_back(LendSlice(value, 0, value.num_bytes()));
  }
  response.ClearTensors();
  if (slices.empty()) return Serialize(pending);
  RETURN_IF_ERROR(take_pending());
  grpc::ByteBuffer bytes(slices.data(), slices.size());
  RETURN_IF_ERROR(CheckMessageSize(bytes.Length()));
  return bytes;
}

template absl::StatusOr<grpc::ByteBuffer> EncodeResponse(
    InMemoryMessage<tensorflow::RunStepResponse>&);
template absl::StatusOr<grpc::ByteBuffer> EncodeResponse(
    InMemoryMessage<tensorflow::RunGraphResponse>&);

}  // namespace tensord
