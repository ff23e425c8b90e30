// The memory of large messages. A tensor of floats that ends its message, as a gradient from a
// stock worker does, stays where it was received. Thread-safe.
#ifndef TENSORD_RUNTIME_RPC_CODING_MESSAGE_MEMORY_H_
#define TENSORD_RUNTIME_RPC_CODING_MESSAGE_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "grpcpp/support/slice.h"
#include "tensord/lib/framework/tensor.h"

namespace tensord {

// Uninitialized. Nothing if there is no room.
std::optional<grpc::Slice> AllocateMessage(size_t size);

// A vector that shares the last floats of a slice from AllocateMessage. Nothing for another slice.
std::optional<Tensor> FloatsAtEndOf(const grpc::Slice& message, int64_t count);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_CODING_MESSAGE_MEMORY_H_
