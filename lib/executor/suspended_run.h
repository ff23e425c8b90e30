#ifndef TENSORD_LIB_EXECUTOR_SUSPENDED_RUN_H_
#define TENSORD_LIB_EXECUTOR_SUSPENDED_RUN_H_

#include <vector>

#include "tensord/lib/framework/tensor.h"
#include "tensord/protobuf/run_progress.pb.h"

namespace tensord {

// A run that had nothing to do but wait, as data from which another process can go on.
struct SuspendedRun {
  state::RunProgress progress;
  std::vector<Tensor> tensors;  // They may be references, or without a value.
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_SUSPENDED_RUN_H_
