// Turns the inputs of an operation into tensors of this task.
#ifndef TENSORD_RUNTIME_EAGER_OPERANDS_H_
#define TENSORD_RUNTIME_EAGER_OPERANDS_H_

#include <cstdint>
#include <vector>

#include "tensord/protobuf/eager_service.pb.h"
#include "tensord/runtime/core/worker_cache.h"
#include "tensord/runtime/eager/handle_table.h"

namespace tensord {

struct Operands {
  std::vector<Tensor> values;
  std::vector<int> packed;  // The positions of those that are packed handles.
};

// Where a context's handles are.
struct HandleSources {
  uint64_t context_id;
  HandleTable& own;
  WorkerCache& workers;
};

// The client names a function's inputs on other tasks without copying them here. They are fetched
// with one call to each such task. Resource handles are then mirrored, so a function of variables
// fetches only at its first call. `sources.own` must last until `done` is called.
void GatherOperands(
    const HandleSources& sources,
    const google::protobuf::RepeatedPtrField<tensorflow::eager::Operation::Input>& inputs,
    const Cancellation& cancellation, DoneWith<Operands> done);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_EAGER_OPERANDS_H_
