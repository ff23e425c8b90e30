#ifndef TENSORD_RUNTIME_COLLECTIVE_LEADER_ELECTION_H_
#define TENSORD_RUNTIME_COLLECTIVE_LEADER_ELECTION_H_

#include <memory>
#include <string>

#include "tensord/runtime/core/worker_cache.h"

namespace tensord {

// The task that leads a cluster's collectives: the first by name that announces itself as tensord.
// So that all tasks agree, it waits for any earlier task that is not up, until cancelled.
void ElectGroupLeader(std::shared_ptr<WorkerCache> workers, const Cancellation& cancellation,
                      DoneWith<std::string> done);

// Asks one task, and waits for it likewise.
void IsTensord(WorkerCache& workers, const std::string& task, const Cancellation& cancellation,
               DoneWith<bool> done);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_COLLECTIVE_LEADER_ELECTION_H_
