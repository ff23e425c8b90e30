#include "tensord/runtime/collective/leader_election.h"

#include <iterator>
#include <utility>

namespace tensord {
namespace {

// The local task is in the cluster, so the search ends there at the latest.
void ElectFrom(std::shared_ptr<WorkerCache> workers, TaskAddresses::const_iterator candidate,
               const Cancellation& cancellation, DoneWith<std::string> done) {
  if (candidate == workers->addresses().end()) return done(workers->local_task());
  WorkerCache& cache = *workers;
  IsTensord(cache, candidate->first, cancellation,
            [workers = std::move(workers), candidate, cancellation,
             done = std::move(done)](const absl::StatusOr<bool>& is_tensord) mutable {
              if (!is_tensord.ok()) return done(is_tensord.status());
              if (*is_tensord) return done(candidate->first);
              ElectFrom(workers, std::next(candidate), cancellation, std::move(done));
            });
}

}  // namespace

void ElectGroupLeader(std::shared_ptr<WorkerCache> workers, const Cancellation& cancellation,
                      DoneWith<std::string> done) {
  const auto first = workers->addresses().begin();
  ElectFrom(std::move(workers), first, cancellation, std::move(done));
}

void IsTensord(WorkerCache& workers, const std::string& task, const Cancellation& cancellation,
               DoneWith<bool> done) {
  const auto worker = workers.Find(task);
  if (!worker.ok()) return done(worker.status());
  CallOptions options(cancellation);
  options.wait_for_task = true;
  (*worker)->GetStatus(options, {},
                       [done = std::move(done)](
                           const absl::StatusOr<tensorflow::GetStatusResponse>& status) mutable {
                         if (!status.ok()) return done(status.status());
                         done(status->tensord_link_version() != 0);
                       });
}

}  // namespace tensord
