// Ways to find out that a collective's member waits in vain. Each asks other tasks in the
// background, and may then cancel the wait with an error that says why.
#ifndef TENSORD_RUNTIME_COLLECTIVE_WAIT_CHECKS_H_
#define TENSORD_RUNTIME_COLLECTIVE_WAIT_CHECKS_H_

#include <cstdint>
#include <memory>
#include <set>
#include <string>

#include "tensord/runtime/core/worker_cache.h"

namespace tensord {

// With UNAVAILABLE, if one of the tasks does not answer.
void CancelIfOneIsDead(WorkerCache& workers, const std::set<std::string>& tasks,
                       const Cancellation& cancellation);

// With UNIMPLEMENTED, if a stock task is waiting for the group too, or if the tensord tasks have
// too few devices for it. A stock member that has no leader, or another one, never calls ours.
void CancelIfStockIsNeeded(const std::shared_ptr<WorkerCache>& workers, int32_t group_key,
                           int32_t group_size, const Cancellation& cancellation);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_COLLECTIVE_WAIT_CHECKS_H_
