#ifndef TENSORD_RUNTIME_MASTER_H_
#define TENSORD_RUNTIME_MASTER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensord/platform/completion.h"
#include "tensord/platform/timer.h"
#include "tensord/protobuf/master.pb.h"
#include "tensord/runtime/collective/step_sequences.h"
#include "tensord/runtime/core/abandoned_sessions.h"
#include "tensord/runtime/core/master_interface.h"
#include "tensord/runtime/core/request_id.h"
#include "tensord/runtime/core/task_env.h"
#include "tensord/runtime/core/worker_cache.h"
#include "tensord/runtime/master/master_options.h"

namespace tensord {

class MasterSession;
struct ScopedCall;
struct SessionSnapshot;

// What a master needs of its task. The references outlive it.
struct MasterEnv {
  TaskEnv task;
  std::shared_ptr<WorkerCache> workers;
  StepSequences& step_sequences;
};

// The table of a task's client sessions. No call blocks but Shutdown. Thread-safe.
class Master : public MasterInterface {
 public:
  Master(MasterEnv env, MasterOptions options);
  Master(const Master&) = delete;
  Master& operator=(const Master&) = delete;
  ~Master() override { Shutdown(); }

  // Closes every session and waits for that. Later calls give UNAVAILABLE.
  void Shutdown();
  // From now on new sessions and steps give UNAVAILABLE. Those under way go on.
  void StartDraining() { draining_ = true; }

  TENSORD_PLAIN_MASTER_METHODS(TENSORD_OVERRIDE_METHOD)

  void RunStep(const CallOptions& options, const RunStepRequestWrapper& request,
               RunStepResponseWrapper& response, Done done) override;
  void RunCallable(const CallOptions& options, const tensorflow::RunCallableRequest& request,
                   std::vector<Tensor> feeds, DoneWith<StepOutputs> done) override;

  // Closes, without waiting, the sessions whose last call began more than `idle` ago, by IdleTime.
  // A timer does this if MasterOptions::session_gc is set.
  void CollectSessions(absl::Duration idle);
  // Ends the partial runs of clients that have gone, closes those of their sessions that are
  // surplus, and tells the tasks of the rest, which may close them for room.
  enum class Report { kAll, kNewlyAbandoned };
  void CollectAbandoned(Report report = Report::kAll);
  // For a session that this task's worker has closed for room. An unknown handle is no error.
  void CloseEvicted(const std::string& handle);

  std::vector<SessionSnapshot> Sessions();
  // Whether the session is open, and has a connection.
  bool HasClient(const std::string& handle);

 private:
  struct Entry {
    std::shared_ptr<MasterSession> session;
    InFlight::Ticket ticket;  // Of `work_`, until the session has closed.
    SessionCallers callers;
  };

  void AddSession(const ScopedCall& call, SessionCallers callers,
                  std::shared_ptr<MasterSession> session,
                  DoneWith<tensorflow::CreateSessionResponse> done);
  // `request_id` may be zero, for a method that has none.
  absl::StatusOr<std::shared_ptr<MasterSession>> FindSession(const CallOptions& options,
                                                             const std::string& handle,
                                                             int64_t request_id = 0,
                                                             std::string_view method = "");
  absl::Status UnknownSession(const std::string& handle) const;
  void ReportAbandoned(const std::vector<std::shared_ptr<MasterSession>>& sessions);
  std::vector<Entry> Remove(const std::string& handle);
  std::vector<Entry> RemoveIf(absl::FunctionRef<bool(Entry&)> matches);
  static void CloseAll(
      const std::vector<Entry>& entries, const absl::Status& why,
      Done done = [](const absl::Status& /*ok*/) {});

  const MasterEnv env_;
  const MasterOptions options_;
  const Cancellation shutdown_;
  std::atomic<bool> draining_ = false;
  const std::shared_ptr<InFlight> work_ = std::make_shared<InFlight>();
  RecentRequestIds recent_ids_{10'000};
  Timer::Alarm collector_;

  Mutex mu_;
  absl::flat_hash_map<std::string, Entry> sessions_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_H_
