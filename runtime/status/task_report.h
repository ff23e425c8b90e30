// Gathers a task's snapshot from its parts, and offers it as pages.
#ifndef TENSORD_RUNTIME_STATUS_TASK_REPORT_H_
#define TENSORD_RUNTIME_STATUS_TASK_REPORT_H_

#include <functional>
#include <vector>

#include "tensord/runtime/core/peer_health.h"
#include "tensord/runtime/core/snapshot.h"
#include "tensord/runtime/status/http_site.h"

namespace tensord {

class Master;
class StepTracker;
class ThreadPool;
class Worker;

struct ObservedTask {
  Master& master;
  Worker& worker;
  const StepTracker& master_steps;
  const StepTracker& worker_steps;
  const ThreadPool& pool;
  std::function<std::vector<PeerHealth>()> peers;
  std::function<KeptStateSnapshot()> kept_state = nullptr;  // Null unless it keeps its state.
};

// "/", "/metrics" and "/trace", which must not outlive the parts. None calls another task or needs
// a thread of the pool, so they work however stuck the task is.
HttpSite::Pages StatusPages(const ObservedTask& task);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_STATUS_TASK_REPORT_H_
