// The _Send and _Recv operations by which a client copies a tensor from one task to another. Each
// names an edge of its own, so they are not worth compiling.
#ifndef TENSORD_RUNTIME_EAGER_TENSOR_COPIES_H_
#define TENSORD_RUNTIME_EAGER_TENSOR_COPIES_H_

#include <string_view>
#include <vector>

#include "tensord/lib/framework/op_registry.h"
#include "tensord/protobuf/eager_service.pb.h"
#include "tensord/runtime/rendezvous/remote_rendezvous.h"

namespace tensord {

bool IsCopyOp(std::string_view op);

// `step` holds what is sent until it is received. Cancelling ends only this operation.
void RunCopyOp(const tensorflow::eager::Operation& operation, std::vector<Tensor> inputs,
               const OpRegistry& ops, RemoteRendezvous& step, WorkerCache& workers,
               const Cancellation& cancellation, DoneWith<std::vector<Tensor>> done);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_EAGER_TENSOR_COPIES_H_
