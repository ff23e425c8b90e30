#ifndef TENSORD_RUNTIME_RESTART_CONTENTS_WRITER_H_
#define TENSORD_RUNTIME_RESTART_CONTENTS_WRITER_H_

#include <cstdint>
#include <vector>

#include "tensord/runtime/restart/chain_writer.h"
#include "tensord/runtime/restart/task_parts.h"

namespace tensord {

struct WriteOptions {
  int num_threads = 1;
  Cancellation cancellation;
  // For a handover: the steps to go on with. Every step's tensors are then written too.
  const std::vector<SuspendedStep>* steps = nullptr;
};

// Writes the task's resources and handles to the chain's current layer, and gives the blob of their
// state::Contents. Steps may go on meanwhile. What cannot be written is listed as lost, and logged.
// Blocks.
absl::StatusOr<uint64_t> WriteContents(const TaskParts& task, ChainWriter& chain,
                                       const WriteOptions& options);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RESTART_CONTENTS_WRITER_H_
