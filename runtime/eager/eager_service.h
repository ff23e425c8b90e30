#ifndef TENSORD_RUNTIME_EAGER_EAGER_SERVICE_H_
#define TENSORD_RUNTIME_EAGER_EAGER_SERVICE_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "tensord/platform/completion.h"
#include "tensord/protobuf/eager_service.pb.h"
#include "tensord/runtime/core/abandoned_sessions.h"
#include "tensord/runtime/core/call_options.h"
#include "tensord/runtime/core/eager_peer.h"
#include "tensord/runtime/core/idle_time.h"
#include "tensord/runtime/core/task_env.h"
#include "tensord/runtime/eager/queue_run.h"
#include "tensord/runtime/session_mgr.h"

namespace tensord {

// The unary methods of EagerService.
#define TENSORD_EAGER_METHODS(METHOD) \
  METHOD(CreateContext)               \
  METHOD(UpdateContext)               \
  METHOD(Enqueue)                     \
  METHOD(WaitQueueDone)               \
  METHOD(RunComponentFunction)        \
  METHOD(KeepAlive)                   \
  METHOD(CloseContext)

// Serves TensorFlow 2 clients, each in a context of its own. A context ends when its client closes
// it or has been silent for the time that it asked for. That cancels its operations and frees all
// that it holds. No call blocks. Thread-safe.
class EagerService final : public EagerPeer {
 public:
  // `sessions` are those of the task's worker. Stop the timer before destroying this object.
  EagerService(const TaskEnv& env, SessionMgr& sessions) : env_(env), sessions_(sessions) {}
  ~EagerService() override { Shutdown(); }

  // Ends all contexts and waits for their calls. Later calls give UNAVAILABLE.
  void Shutdown();
  // From now on new contexts, views and operations give UNAVAILABLE. Those under way go on, and
  // tensors can still be fetched and released.
  void StartDraining();
  // Whether no call is under way, and none is expected for work that has ended.
  bool idle();

  // The rest of these are for a task that leaves its state to a successor. At first it leaves what
  // StartDraining refuses, and after Freeze every call that names a context.
  void StartLeaving() { is_leaving_ = true; }
  void Freeze();
  bool has_calls() const { return num_calls_ > 0; }
  void CancelCalls(const absl::Status& why) const { calls_cut_short_.Cancel(why); }
  std::map<uint64_t, std::shared_ptr<EagerContext>> Contexts();
  // Whether any connection by which the context has been called is open.
  bool HasCaller(uint64_t id);
  // Makes a context again from its entry in the roster. `call` stands in for its client.
  absl::StatusOr<std::shared_ptr<EagerContext>> Resume(
      const tensorflow::eager::CreateContextRequest& request, const CallOptions& call);
  void CloseAll(const absl::Status& why);

#define TENSORD_DECLARE(Name)                                                     \
  void Name(const CallOptions& options, tensorflow::eager::Name##Request request, \
            DoneWith<tensorflow::eager::Name##Response> done);
  TENSORD_EAGER_METHODS(TENSORD_DECLARE)
#undef TENSORD_DECLARE

  void FetchHandles(const CallOptions& options, uint64_t context_id, Handles handles,
                    DoneWith<std::vector<Tensor>> done) override;

  // One request of a StreamingEnqueue call. `stream` must last until `done` is called.
  void EnqueueOn(EagerStream* stream, const CallOptions& options,
                 tensorflow::eager::EnqueueRequest request,
                 DoneWith<tensorflow::eager::EnqueueResponse> done);

 private:
  struct Client {
    std::shared_ptr<EagerContext> context;
    Cancellation closed;
    uint64_t view_id = 0;
    IdleTime silence;
    Timer::Alarm expiry;
    // Only if the task keeps its state. The request would make the context as it is now.
    std::optional<SessionCallers> callers = std::nullopt;
    tensorflow::eager::CreateContextRequest request = {};
  };
  // Keeps a context and the service for one call, and ends the call when either closes.
  struct ContextCall;

  void NoteUseOf(uint64_t id) const;
  void Enroll(const Client& client) const;
  absl::StatusOr<Client*> Find(uint64_t id, const CallOptions& call = {})
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  absl::StatusOr<std::unique_ptr<ContextCall>> Enter(uint64_t id, const CallOptions& options);

  absl::StatusOr<tensorflow::eager::CreateContextResponse> Create(
      const tensorflow::eager::CreateContextRequest& request, const CallOptions& call);
  absl::Status Update(const tensorflow::eager::UpdateContextRequest& request);
  Timer::Alarm ExpireAfter(absl::Duration silence, uint64_t id);
  void Expire(uint64_t id, absl::Duration silence);
  void CloseIf(absl::FunctionRef<bool(uint64_t id, const Client&)> matches, const absl::Status& why)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(lifecycle_mu_);

  const TaskEnv env_;
  SessionMgr& sessions_;
  std::atomic<int> num_calls_ = 0;  // Falls after a call's results are in its context.
  InFlight calls_;
  std::atomic<bool> is_leaving_ = false;
  const Cancellation calls_cut_short_;

  // Held while a context and its worker session are made, changed or closed.
  Mutex lifecycle_mu_;
  Mutex mu_;
  bool is_draining_ ABSL_GUARDED_BY(mu_) = false;
  bool is_frozen_ ABSL_GUARDED_BY(mu_) = false;
  bool is_shut_down_ ABSL_GUARDED_BY(mu_) = false;
  absl::flat_hash_map<uint64_t, Client> clients_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_EAGER_EAGER_SERVICE_H_
