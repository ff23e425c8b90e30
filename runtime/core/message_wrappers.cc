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
int InMemoryMessage<Proto>::num_tensors() const {
  return TensorsOf(fields_).size() + static_cast<int>(added_.size());
}

template <typename Proto>
const std::string& InMemoryMessage<Proto>::tensor_name(int index) const {
  const NamedTensors& encoded = TensorsOf(fields_);
  return index < encoded.size() ? encoded[index].name() : added_[index - encoded.size()].first;
}

template <typename Proto>
absl::StatusOr<Tensor> InMemoryMessage<Proto>::tensor(int index) const {
  const NamedTensors& encoded = TensorsOf(fields_);
  return index < encoded.size() ? Decode(encoded[index]) : added_[index - encoded.size()].second;
}

template <typename Proto>
absl::Status InMemoryMessage<Proto>::AddTensor(std::string_view name, const Tensor& value) {
  if (!value.has_value()) return InvalidArgument("The tensor ", name, " has no value");
  added_.emplace_back(name, value);
  return absl::OkStatus();
}

template <typename Proto>
void InMemoryMessage<Proto>::ClearTensors() {
  MutableTensorsOf(fields_).Clear();
  added_.clear();
}

template <typename Proto>
absl::StatusOr<Proto> InMemoryMessage<Proto>::ToProto() const {
  Proto whole = fields_;
  for (const auto& [name, value] : added_) RETURN_IF_ERROR(Encode(name, value, whole));
  return whole;
}

template <typename Proto>
absl::Status InMemoryMessage<Proto>::FromProto(Proto proto) {
  const NamedTensors encoded = std::exchange(MutableTensorsOf(proto), NamedTensors());
  fields_ = std::move(proto);
  added_.clear();
  for (const tensorflow::NamedTensorProto& entry : encoded) {
    ASSIGN_OR_RETURN(Tensor value, Decode(entry));
    added_.emplace_back(entry.name(), std::move(value));
  }
  return absl::OkStatus();
}

template <typename Proto>
absl::Status InMemoryMessage<Proto>::Encode(std::string_view name, const Tensor& value,
                                            Proto& proto) {
  tensorflow::NamedTensorProto& entry = *MutableTensorsOf(proto).Add();
  entry.set_name(name);
  return EncodeTensor(value, *entry.mutable_tensor(), TensorForm::kFields);
}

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
