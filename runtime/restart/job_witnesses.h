#ifndef TENSORD_RUNTIME_RESTART_JOB_WITNESSES_H_
#define TENSORD_RUNTIME_RESTART_JOB_WITNESSES_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "tensord/runtime/core/roster.h"
#include "tensord/runtime/restart/task_parts.h"

namespace tensord {

// Finds out whether the job that has opened some sessions goes on, by asking their masters and
// coordinators. A tensord master says whether a session still has its client. Of any other it can
// only be learned that it is still the same process.
class JobWitnesses {
 public:
  enum class Verdict { kEnded, kUnknown, kGoesOn };

  // `task` must outlive this.
  JobWitnesses(const TaskParts& task, const Roster::Entries& roster);

  // Blocks, for `timeout` at most.
  Verdict Ask(absl::Duration timeout, const Cancellation& cancellation) const;

 private:
  struct Session {
    std::string handle;
    std::optional<uint64_t> context;
  };
  struct Witness {
    // Null if it cannot be asked. It lasts as long as `cluster`.
    std::shared_ptr<WorkerInterface> worker;
    std::shared_ptr<WorkerCache> cluster;
    std::vector<Session> sessions;
  };

  void Add(const tensorflow::CreateWorkerSessionRequest& request, Session session,
           const std::string& witness, Incarnation device);
  // For a witness that has not answered as itself.
  Verdict JudgeByConnections(const Witness& witness) const;

  const TaskParts& task_;
  bool has_legacy_graphs_ = false;
  std::map<Incarnation, Witness> witnesses_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RESTART_JOB_WITNESSES_H_
