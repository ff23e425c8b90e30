#include "tensord/runtime/core/message_wrappers.h"

#include "tensord/lib/framework/tensor_coding.h"
#include "utf8_validity.h"

namespace tensord {
namespace {

using tensorflow::RunGraphRequest;
using tensorflow::RunGraphResponse;
using tensorflow::RunStepRequest;
using tensorflow::RunStepResponse;
using NamedTensors = google::protobuf::RepeatedPtrField<tensorflow::NamedTensorProto>;

const NamedTensors& TensorsOf(const RunStepRequest& proto) { return proto.feed(); }
const NamedTensors& TensorsOf(const RunStepResponse& proto) { return proto.tensor(); }
const NamedTensors& TensorsOf(const RunGraphRequest& proto) { return proto.send(); }
const NamedTensors& TensorsOf(const RunGraphResponse& proto) { return proto.recv(); }
NamedTensors& MutableTensorsOf(RunStepRequest& proto) { return *proto.mutable_feed(); }
NamedTensors& MutableTensorsOf(RunStepResponse& proto) { return *proto.mutable_tensor(); }
NamedTensors& MutableTensorsOf(RunGraphRequest& proto) { return *proto.mutable_send(); }
NamedTensors& MutableTensorsOf(RunGraphResponse& proto) { return *proto.mutable_recv(); }

absl::Status Append(std::string_view name, const Tensor& value, NamedTensors& tensors) {
  tensorflow::NamedTensorProto& entry = *tensors.Add();
  entry.set_name(name);
  return EncodeTensor(value, *entry.mutable_tensor(), TensorForm::kFields);
}

absl::StatusOr<Tensor> Decode(const tensorflow::NamedTensorProto& entry) {
  absl::StatusOr<Tensor> value = DecodeTensor(entry.tensor());
  if (value.ok()) return value;
  return WithPrefix(absl::StrCat("Cannot read the tensor ", entry.name(), ": "), value.status());
}

// A message may quote a user's bytes, and a string field that is not UTF-8 cannot be parsed.
std::string AsValidUtf8(std::string_view text) {
  std::string valid(text);
  for (size_t at = 0; (at += utf8_range::SpanStructurallyValid(text.substr(at))) < text.size();) {
    valid[at++] = '?';
  }
  return valid;
}

template <typename Response>
absl::Status CodeAndMessage(const Response& response) {
  return {static_cast<absl::StatusCode>(response.status_code()), response.status_error_message()};
}

template <typename Request, typename Response>
absl::Status Route(const absl::Status& status, const Request& request, Response& response) {
  if (status.ok() || !request.fields().store_errors_in_response_body()) return status;
  response.ClearTensors();
  response.mutable_fields().set_status_code(static_cast<tensorflow::error::Code>(status.code()));
  response.mutable_fields().set_status_error_message(AsValidUtf8(status.message()));
  return absl::OkStatus();
}

}  // namespace

template <typename Proto>
int MessageWrapper<Proto>::num_tensors() const {
  return TensorsOf(fields()).size();
}

template <typename Proto>
const std::string& MessageWrapper<Proto>::tensor_name(int index) const {
  return TensorsOf(fields())[index].name();
}

template <typename Proto>
absl::StatusOr<Tensor> MessageWrapper<Proto>::tensor(int index) const {
  return Decode(TensorsOf(fields())[index]);
}

template <typename Proto>
absl::Status MutableMessageWrapper<Proto>::AddTensor(std::string_view name, const Tensor& value) {
  return Append(name, value, MutableTensorsOf(mutable_fields()));
}

template <typename Proto>
void MutableMessageWrapper<Proto>::ClearTensors() {
  MutableTensorsOf(mutable_fields()).Clear();
}

template <typename Proto>
absl::Status MutableMessageWrapper<Proto>::FromProto(Proto proto) {
  mutable_fields() = std::move(proto);
  return absl::OkStatus();
}

template <typename Proto>
absl::StatusOr<const Proto*> InMemoryMessage<Proto>::ToProto() const {
  whole_ = fields_;
  for (const auto& [name, value] : tensors_) {
    RETURN_IF_ERROR(Append(name, value, MutableTensorsOf(whole_)));
  }
  return &whole_;
}

template <typename Proto>
absl::Status InMemoryMessage<Proto>::AddTensor(std::string_view name, const Tensor& value) {
  tensors_.emplace_back(name, value);
  return absl::OkStatus();
}

template <typename Proto>
absl::Status InMemoryMessage<Proto>::FromProto(Proto proto) {
  tensors_.clear();
  for (const tensorflow::NamedTensorProto& entry : TensorsOf(proto)) {
    ASSIGN_OR_RETURN(Tensor value, Decode(entry));
    tensors_.emplace_back(entry.name(), std::move(value));
  }
  MutableTensorsOf(proto) = NamedTensors();
  fields_ = std::move(proto);
  return absl::OkStatus();
}

template class MessageWrapper<RunStepRequest>;
template class MessageWrapper<RunStepResponse>;
template class MessageWrapper<RunGraphRequest>;
template class MessageWrapper<RunGraphResponse>;
template class MutableMessageWrapper<RunStepRequest>;
template class MutableMessageWrapper<RunStepResponse>;
template class MutableMessageWrapper<RunGraphRequest>;
template class MutableMessageWrapper<RunGraphResponse>;
template class InMemoryMessage<RunStepRequest>;
template class InMemoryMessage<RunStepResponse>;
template class InMemoryMessage<RunGraphRequest>;
template class InMemoryMessage<RunGraphResponse>;

absl::Status BodyStatus(const RunStepResponse& response) { return CodeAndMessage(response); }

absl::Status BodyStatus(const RunGraphResponse& response) {
  absl::Status status = CodeAndMessage(response);
  return response.tensord_status_is_derived() ? AsDerived(std::move(status)) : status;
}

absl::Status RouteError(const absl::Status& status, const RunStepRequestWrapper& request,
                        RunStepResponseWrapper& response) {
  return Route(status, request, response);
}

absl::Status RouteError(const absl::Status& status, const RunGraphRequestWrapper& request,
                        RunGraphResponseWrapper& response) {
  if (IsDerived(status)) response.mutable_fields().set_tensord_status_is_derived(true);
  return Route(status, request, response);
}

}  // namespace tensord
