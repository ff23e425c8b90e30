// Statuses and messages to and from gRPC's forms.
#ifndef TENSORD_RUNTIME_RPC_CODING_GRPC_CODING_H_
#define TENSORD_RUNTIME_RPC_CODING_GRPC_CODING_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "google/protobuf/message_lite.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/status.h"
#include "tensord/lib/framework/tensor.h"

namespace tensord {

// A ByteBuffer cannot be moved, only shared. By reference, the callback can free the bytes early.
using RawDone = absl::AnyInvocable<void(absl::StatusOr<grpc::ByteBuffer>&&)>;

// Cuts a long message, and keeps the payloads.
grpc::Status ToGrpc(const absl::Status& status);
// A cancelled call counts as derived.
absl::Status FromGrpc(const grpc::Status& status);
// A call's error, in words that say where the call went.
absl::Status ExplainCallError(const absl::Status& error, std::string_view address,
                              bool is_past_deadline);

// RESOURCE_EXHAUSTED from 2 GiB on.
absl::Status CheckMessageSize(size_t bytes);
absl::StatusOr<grpc::ByteBuffer> Serialize(const google::protobuf::MessageLite& message);
absl::Status Parse(const grpc::ByteBuffer& bytes, google::protobuf::MessageLite& message);

// Uninitialized. A large one counts against the task's memory limit.
absl::StatusOr<grpc::Slice> NewSlice(size_t size);
inline std::string_view BytesOf(const grpc::Slice& slice) {
  return {reinterpret_cast<const char*>(slice.begin()), slice.size()};
}
// Only for a slice that has not been shared yet.
inline absl::Span<char> WritableBytesOf(const grpc::Slice& slice) {
  return {const_cast<char*>(BytesOf(slice).data()), slice.size()};
}

// These copy nothing. The first keeps the tensor until gRPC has sent that range of it.
grpc::Slice LendSlice(Tensor tensor, size_t offset, size_t size);
grpc::Slice GiveSlice(std::string bytes);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_CODING_GRPC_CODING_H_
