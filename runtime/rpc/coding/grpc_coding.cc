#include "tensord/runtime/rpc/coding/grpc_coding.h"

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/strings/cord.h"
#include "grpcpp/support/proto_buffer_reader.h"
#include "tensord/platform/exception_status.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/protobuf/status_payloads.pb.h"
#include "tensord/runtime/core/status_truncation.h"
#include "tensord/runtime/rpc/coding/message_memory.h"

namespace tensord {

namespace {

using tensorflow::distributed_runtime::GrpcPayloadContainer;

// Smaller messages are exempt from the memory limit, so that a full task can still be told to drop
// something, and can answer.
constexpr size_t kLargeBytes = size_t{128} << 10;

}  // namespace

absl::StatusOr<grpc::Slice> NewSlice(size_t size) {
  if (size < kLargeBytes) return grpc::Slice(size);
  // gRPC's own allocator ends the process if it fails.
  std::optional<grpc::Slice> slice = AllocateMessage(size);
  if (!slice) return OutOfMemory(absl::StrCat("holding a message of ", size, " bytes"));
  return *std::move(slice);
}

grpc::Status ToGrpc(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  GrpcPayloadContainer details;
  status.ForEachPayload([&](std::string_view key, const absl::Cord& value) {
    (*details.mutable_payloads())[key] = std::string(value);
  });
  return {static_cast<grpc::StatusCode>(status.code()), std::string(Truncated(status).message()),
          details.SerializeAsString()};
}

absl::Status FromGrpc(const grpc::Status& status) {
  if (status.ok()) return absl::OkStatus();
  absl::Status result(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
  if (GrpcPayloadContainer details; details.ParseFromString(status.error_details())) {
    for (const auto& [key, value] : details.payloads()) result.SetPayload(key, absl::Cord(value));
  }
  return absl::IsCancelled(result) ? AsDerived(std::move(result)) : result;
}

absl::Status ExplainCallError(const absl::Status& error, std::string_view address,
                              bool is_past_deadline) {
  // A server resets a call whose time is up, and its clock may be the faster.
  if (absl::IsCancelled(error) && is_past_deadline) return DeadlineExceeded("Deadline Exceeded");
  // A handler that cancels a call gives a reason. This is all that its server's gRPC says.
  if (absl::IsCancelled(error) && error.message() == "CANCELLED") {
    return Unavailable("The task at ", address, " dropped the call, as it does when it stops");
  }
  if (!absl::IsUnavailable(error)) return error;
  return WithSuffix(error, absl::StrCat(" (calling ", address, ")"));
}

absl::Status CheckMessageSize(size_t bytes) {
  if (bytes <= std::numeric_limits<int>::max()) return absl::OkStatus();
  return ResourceExhausted("A message of ", bytes,
                           " bytes cannot cross the network: the limit is 2 GiB");
}

absl::StatusOr<grpc::ByteBuffer> Serialize(const google::protobuf::MessageLite& message) {
  const size_t size = message.ByteSizeLong();
  RETURN_IF_ERROR(CheckMessageSize(size));
  ASSIGN_OR_RETURN(const grpc::Slice slice, NewSlice(size));
  std::ignore = message.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(slice.begin()));
  return grpc::ByteBuffer(&slice, 1);
}

absl::Status Parse(const grpc::ByteBuffer& bytes, google::protobuf::MessageLite& message) {
  if (const size_t size = bytes.Length();
      size >= kLargeBytes && !HasRoomFor(static_cast<double>(size))) {
    return OutOfMemory(absl::StrCat("reading a message of ", size, " bytes"));
  }
  return CatchExceptions([&] {
    grpc::ByteBuffer shared = bytes;  // The reader wants a buffer that it may change.
    grpc::ProtoBufferReader reader(&shared);
    if (reader.status().ok() && message.ParseFromZeroCopyStream(&reader)) return absl::OkStatus();
    return InvalidArgument("The message is not a ", message.GetTypeName());
  });
}

grpc::Slice LendSlice(Tensor tensor, size_t offset, size_t size) {
  auto* lender = new Tensor(std::move(tensor));
  return {lender->mutable_data() + offset, size,
          [](void* owner) { delete static_cast<Tensor*>(owner); }, lender};
}

grpc::Slice GiveSlice(std::string bytes) {
  auto* owned = new std::string(std::move(bytes));
  return {owned->data(), owned->size(),
          [](void* owner) { delete static_cast<std::string*>(owner); }, owned};
}

}  // namespace tensord
