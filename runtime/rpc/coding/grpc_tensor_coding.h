// RecvTensorResponse, with no copy of a large tensor on the way out and at most one on the way in.
#ifndef TENSORD_RUNTIME_RPC_CODING_GRPC_TENSOR_CODING_H_
#define TENSORD_RUNTIME_RPC_CODING_GRPC_TENSOR_CODING_H_

#include "grpcpp/support/byte_buffer.h"
#include "tensord/runtime/core/worker_interface.h"

namespace tensord {

absl::StatusOr<grpc::ByteBuffer> EncodeRecvTensorResponse(const ReceivedTensor& tensor);

struct DecodedRecvTensor {
  ReceivedTensor tensor;
  bool require_ack = false;
};
absl::StatusOr<DecodedRecvTensor> DecodeRecvTensorResponse(const grpc::ByteBuffer& bytes);

// The response of RunStep or RunGraph, whose large tensors are lent and not copied. It is emptied.
template <typename Proto>
absl::StatusOr<grpc::ByteBuffer> EncodeResponse(InMemoryMessage<Proto>& response);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_CODING_GRPC_TENSOR_CODING_H_
