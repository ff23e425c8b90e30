#include "tensord/runtime/collective/wait_checks.h"

#include <atomic>
#include <limits>
#include <utility>

#include "absl/strings/match.h"
#include "tensord/platform/completion.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

CallOptions ProbeOptions(const Cancellation& cancellation) {
  CallOptions options(cancellation);
  options.timeout = absl::Seconds(30);
  return options;
}

void Probe(WorkerCache& workers, const std::string& task, const Cancellation& cancellation,
           DoneWith<tf::GetStatusResponse> done) {
  const auto worker = workers.Find(task);
  if (!worker.ok()) return done(worker.status());
  (*worker)->GetStatus(ProbeOptions(cancellation), {}, std::move(done));
}

// No method reads a stock task's groups, but its refusal of an instance says if the group is still
// forming. Should the group be whole, the undefined type keeps the instance from being made.
void CancelIfFormingOnStock(WorkerCache& workers, const std::string& task, int32_t group_key,
                            const Cancellation& cancellation) {
  constexpr int32_t kUndefinedCollective = 6;
  const auto worker = workers.Find(task);
  if (!worker.ok()) return;
  tf::CompleteInstanceRequest request;
  request.set_group_key(group_key);
  request.set_instance_key(std::numeric_limits<int32_t>::min());
  request.set_type(kUndefinedCollective);
  (*worker)->CompleteInstance(
      ProbeOptions(cancellation), std::move(request),
      [task, group_key, cancellation](const absl::StatusOr<tf::CompleteInstanceResponse>& answer) {
        if (!absl::IsFailedPrecondition(answer.status()) ||
            !absl::StrContains(answer.status().message(), "failed to resolve")) {
          return;
        }
        cancellation.Cancel(Unimplemented(
            "The collective group ", group_key, " has also begun to form at ", task,
            ", a stock TensorFlow task, which keeps it until it restarts. Stock and tensord tasks "
            "cannot be in one group."));
      });
}

}  // namespace

void CancelIfOneIsDead(WorkerCache& workers, const std::set<std::string>& tasks,
                       const Cancellation& cancellation) {
  for (const std::string& task : tasks) {
    if (task == workers.local_task()) continue;
    Probe(workers, task, cancellation,
          [task, cancellation](const absl::StatusOr<tf::GetStatusResponse>& answer) {
            if (answer.ok()) return;
            cancellation.Cancel(Unavailable(
                "The task ", task,
                " of the collective group is not answering: ", answer.status().message()));
          });
  }
}

void CancelIfStockIsNeeded(const std::shared_ptr<WorkerCache>& workers, int32_t group_key,
                           int32_t group_size, const Cancellation& cancellation) {
  struct Census {
    // ForEachAsync orders the writes before the reads.
    std::atomic<int> tensord_devices = 0;
    std::atomic<bool> has_stock = false;
  };
  const auto census = std::make_shared<Census>();
  auto next = workers->addresses().begin();
  const auto count = [&](size_t /*index*/, Done counted) {
    const std::string& task = (next++)->first;
    Probe(*workers, task, cancellation,
          [workers, task, group_key, cancellation, census, counted = std::move(counted)](
              const absl::StatusOr<tf::GetStatusResponse>& status) mutable {
            if (status.ok() && status->tensord_link_version() == 0) {
              census->has_stock = true;
              CancelIfFormingOnStock(*workers, task, group_key, cancellation);
            } else if (status.ok()) {
              census->tensord_devices += status->device_attributes_size();
            }
            counted(status.status());
          });
  };
  ForEachAsync(workers->addresses().size(), count,
               [census, group_size, cancellation](const absl::Status& all) {
                 if (!all.ok() || !census->has_stock || census->tensord_devices >= group_size) {
                   return;
                 }
                 cancellation.Cancel(Unimplemented(
                     "The collective group needs ", group_size,
                     " devices, but the tensord tasks have only ", census->tensord_devices.load(),
                     ". A stock TensorFlow task cannot be in a group with them."));
               });
}

}  // namespace tensord
