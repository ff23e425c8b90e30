// The requests and responses of RunStep and RunGraph, each of which is some fields and a list of
// named tensors. Within a process the tensors are passed as they are, and nothing is serialized.
#ifndef TENSORD_RUNTIME_CORE_MESSAGE_WRAPPERS_H_
#define TENSORD_RUNTIME_CORE_MESSAGE_WRAPPERS_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensord/lib/framework/tensor.h"
#include "tensord/protobuf/master.pb.h"
#include "tensord/protobuf/worker.pb.h"

namespace tensord {

// A tensor that is added is kept as it is. One that was parsed into the fields stays there, and is
// decoded when it is read. For one thread at a time.
template <typename Proto>
class InMemoryMessage {
 public:
  // Read all but the tensors from here.
  const Proto& fields() const { return fields_; }
  Proto& mutable_fields() { return fields_; }

  int num_tensors() const;
  const std::string& tensor_name(int index) const;
  absl::StatusOr<Tensor> tensor(int index) const;
  // Refuses a tensor that has no value.
  absl::Status AddTensor(std::string_view name, const Tensor& value);
  void ClearTensors();

  // The whole message, for the network.
  absl::StatusOr<Proto> ToProto() const;
  // Replaces the whole message, and decodes its tensors at once.
  absl::Status FromProto(Proto proto);
  // Adds a tensor to `proto` as ToProto does.
  static absl::Status Encode(std::string_view name, const Tensor& value, Proto& proto);

 private:
  Proto fields_;
  std::vector<std::pair<std::string, Tensor>> added_;  // They come after those in `fields_`.
};

using RunStepRequestWrapper = InMemoryMessage<tensorflow::RunStepRequest>;
using RunStepResponseWrapper = InMemoryMessage<tensorflow::RunStepResponse>;
using RunGraphRequestWrapper = InMemoryMessage<tensorflow::RunGraphRequest>;
using RunGraphResponseWrapper = InMemoryMessage<tensorflow::RunGraphResponse>;

// The status in a response's body.
absl::Status BodyStatus(const tensorflow::RunStepResponse& response);
absl::Status BodyStatus(const tensorflow::RunGraphResponse& response);

// What a call that ended with `status` returns: OK if the request wants its errors in the body,
// where this then puts the status; otherwise `status` itself.
absl::Status RouteError(const absl::Status& status, const RunStepRequestWrapper& request,
                        RunStepResponseWrapper& response);
absl::Status RouteError(const absl::Status& status, const RunGraphRequestWrapper& request,
                        RunGraphResponseWrapper& response);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_MESSAGE_WRAPPERS_H_
