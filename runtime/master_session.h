#ifndef TENSORD_RUNTIME_MASTER_SESSION_H_
#define TENSORD_RUNTIME_MASTER_SESSION_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "tensord/protobuf/master.pb.h"
#include "tensord/runtime/master/callable_table.h"
#include "tensord/runtime/master/graph_cache.h"
#include "tensord/runtime/master/partial_run.h"
#include "tensord/runtime/master/session_core.h"

namespace tensord {

// One client's session: its graph, and the steps, partial runs and callables pruned from it. The
// methods are those of MasterService. No call blocks. Thread-safe.
class MasterSession : public std::enable_shared_from_this<MasterSession> {
 public:
  // `core` has all but its graph. The session that results must be closed.
  static void Open(std::shared_ptr<SessionCore> core, tensorflow::GraphDef graph,
                   const Cancellation& cancellation, DoneWith<std::shared_ptr<MasterSession>> done);
  explicit MasterSession(std::shared_ptr<SessionCore> core);

  const std::string& handle() const { return core_->handle; }
  int64_t steps_begun() const { return core_->steps_begun; }
  bool owns_state() const { return core_->owns_state; }
  const std::vector<ClusterTask>& tasks() const { return core_->tasks; }
  tensorflow::ListDevicesResponse ListDevices() const;

  void Extend(tensorflow::ExtendSessionRequest request,
              DoneWith<tensorflow::ExtendSessionResponse> done);

  // The messages must last until `done` is called.
  void RunStep(const CallOptions& options, const RunStepRequestWrapper& request,
               RunStepResponseWrapper& response, Done done);
  void PartialRunSetup(const CallOptions& options,
                       const tensorflow::PartialRunSetupRequest& request,
                       DoneWith<tensorflow::PartialRunSetupResponse> done);

  // Ends those that are waiting for their next call.
  void DropPartialRuns();

  CallableTable& callables() { return callables_; }

  // Refuses new calls, ends the running ones with `why`, waits for them and their cleanup, and
  // deletes the worker sessions.
  void Close(const absl::Status& why, Done done);

 private:
  void FindGraph(const ScopedCall& call, const GraphSpec& spec, GraphCache::Found done);
  void RunWholeStep(const std::shared_ptr<ScopedCall>& call, const RunStepRequestWrapper& request,
                    RunStepResponseWrapper& response, Done done);
  void RunPartialStep(const std::shared_ptr<ScopedCall>& call, const RunStepRequestWrapper& request,
                      RunStepResponseWrapper& response, Done done);
  absl::StatusOr<std::string> AddPartialRun(const std::shared_ptr<PartialRun>& run);

  const std::shared_ptr<SessionCore> core_;
  GraphCache graphs_;
  CallableTable callables_;

  Mutex extend_mu_;  // Held for as long as extending takes.
  int64_t graph_version_ ABSL_GUARDED_BY(extend_mu_) = 0;

  Mutex mu_;
  absl::flat_hash_map<std::string, std::shared_ptr<PartialRun>> partial_runs_ ABSL_GUARDED_BY(mu_);
  int64_t next_partial_run_ ABSL_GUARDED_BY(mu_) = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_SESSION_H_
