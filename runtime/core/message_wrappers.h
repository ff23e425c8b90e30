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

// For one thread at a time.
template <typename Proto>
class MessageWrapper {
 public:
  virtual ~MessageWrapper() = default;

  // Read all but the tensors from here.
  virtual const Proto& fields() const = 0;

  virtual int num_tensors() const;
  virtual const std::string& tensor_name(int index) const;
  virtual absl::StatusOr<Tensor> tensor(int index) const;

  // The whole message, valid until this one changes.
  virtual absl::StatusOr<const Proto*> ToProto() const { return &fields(); }
};

template <typename Proto>
class MutableMessageWrapper : public MessageWrapper<Proto> {
 public:
  virtual Proto& mutable_fields() = 0;
  virtual absl::Status AddTensor(std::string_view name, const Tensor& value);
  virtual void ClearTensors();
  // Replaces the whole message.
  virtual absl::Status FromProto(Proto proto);
};

// For calls within a process. Builds a proto only on demand.
template <typename Proto>
class InMemoryMessage final : public MutableMessageWrapper<Proto> {
 public:
  const Proto& fields() const override { return fields_; }
  int num_tensors() const override { return static_cast<int>(tensors_.size()); }
  const std::string& tensor_name(int index) const override { return tensors_[index].first; }
  absl::StatusOr<Tensor> tensor(int index) const override { return tensors_[index].second; }
  absl::StatusOr<const Proto*> ToProto() const override;

  Proto& mutable_fields() override { return fields_; }
  absl::Status AddTensor(std::string_view name, const Tensor& value) override;
  void ClearTensors() override { tensors_.clear(); }
  absl::Status FromProto(Proto proto) override;

 private:
  Proto fields_;
  std::vector<std::pair<std::string, Tensor>> tensors_;
  mutable Proto whole_;
};

// For a caller whose message crosses the network.
template <typename Proto>
class OwnedProtoMessage final : public MutableMessageWrapper<Proto> {
 public:
  const Proto& fields() const override { return proto_; }
  Proto& mutable_fields() override { return proto_; }

 private:
  Proto proto_;
};

// To fill in a proto that another owns.
template <typename Proto>
class BorrowedProtoMessage final : public MutableMessageWrapper<Proto> {
 public:
  explicit BorrowedProtoMessage(Proto& proto) : proto_(proto) {}
  const Proto& fields() const override { return proto_; }
  Proto& mutable_fields() override { return proto_; }

 private:
  Proto& proto_;
};

// For a server, to read a request that its transport owns.
template <typename Proto>
class ProtoMessageView final : public MessageWrapper<Proto> {
 public:
  explicit ProtoMessageView(const Proto& proto) : proto_(proto) {}
  const Proto& fields() const override { return proto_; }

 private:
  const Proto& proto_;
};

using RunStepRequestWrapper = MessageWrapper<tensorflow::RunStepRequest>;
using RunStepResponseWrapper = MutableMessageWrapper<tensorflow::RunStepResponse>;
using RunGraphRequestWrapper = MessageWrapper<tensorflow::RunGraphRequest>;
using MutableRunGraphRequestWrapper = MutableMessageWrapper<tensorflow::RunGraphRequest>;
using RunGraphResponseWrapper = MutableMessageWrapper<tensorflow::RunGraphResponse>;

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
