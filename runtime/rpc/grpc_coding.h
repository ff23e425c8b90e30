// Statuses and messages to and from gRPC's forms.
#ifndef TENSORD_RUNTIME_RPC_GRPC_CODING_H_
#define TENSORD_RUNTIME_RPC_GRPC_CODING_H_

#include <cstddef>
#include <string>

#include "google/protobuf/message_lite.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/status.h"
#include "tensord/lib/framework/tensor.h"

namespace tensord {

// Cuts a long message, and keeps the payloads.
grpc::Status ToGrpc(const absl::Status& status);
// A cancelled call counts as derived.
absl::Status FromGrpc(const grpc::Status& status);

// RESOURCE_EXHAUSTED from 2 GiB on.
absl::Status CheckMessageSize(size_t bytes);
absl::StatusOr<grpc::ByteBuffer> Serialize(const google::protobuf::MessageLite& message);
absl::Status Parse(const grpc::ByteBuffer& bytes, google::protobuf::MessageLite& message);

// These copy nothing. The first keeps the tensor until gRPC has sent that range of it.
grpc::Slice LendSlice(Tensor tensor, size_t offset, size_t size);
grpc::Slice GiveSlice(std::string bytes);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_GRPC_CODING_H_
