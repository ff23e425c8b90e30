#ifndef TENSORD_RUNTIME_MASTER_COLLECTIVE_STEPS_H_
#define TENSORD_RUNTIME_MASTER_COLLECTIVE_STEPS_H_

#include <cstdint>

#include "tensord/runtime/master/session_core.h"

namespace tensord {

// Makes this task's sequence of step ids for the graph key that of its group. The first time, it
// asks the group leader where that stands, and keeps asking until it answers or is cancelled.
void JoinStepSequence(SessionCore& session, int64_t graph_key, const Cancellation& cancellation,
                      Done done);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_COLLECTIVE_STEPS_H_
