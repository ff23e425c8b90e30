#ifndef TENSORD_RUNTIME_COLLECTIVE_STEPS_H_
#define TENSORD_RUNTIME_COLLECTIVE_STEPS_H_

#include <cstdint>

#include "tensord/runtime/session_core.h"

namespace tensord {

// Takes the next id of the graph key's sequence, which the caller must retire. The first time, asks
// the group leader where the sequence stands, and keeps asking until it answers or the call is
// cancelled.
void TakeCollectiveStepId(SessionCore& session, int64_t graph_key, const Cancellation& cancellation,
                          DoneWith<StepId> done);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_COLLECTIVE_STEPS_H_
