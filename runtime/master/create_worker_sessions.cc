#include "tensord/runtime/master/create_worker_sessions.h"

#include <utility>

#include "absl/log/log.h"
#include "absl/strings/escaping.h"

namespace tensord {
namespace {

// The request for any of the session's tasks, but for that task's name.
tensorflow::CreateWorkerSessionRequest CommonRequest(const SessionCore& session) {
  const tensorflow::ConfigProto& config = session.config;
  const ClusterTask& master = session.tasks.front();
  tensorflow::CreateWorkerSessionRequest request;
  request.set_session_handle(session.handle);
  request.set_master_task(master.name);
  request.set_master_incarnation(static_cast<int64_t>(master.devices.front().incarnation()));
  request.mutable_server_def()->set_protocol("grpc");
  const bool is_propagated = !config.cluster_def().job().empty();
  if (is_propagated) *request.mutable_server_def()->mutable_cluster() = config.cluster_def();
  request.set_isolate_session_state(IsolatesState(config));

  const bool by_old_name = config.experimental().share_cluster_devices_in_session();
  LOG_IF(WARNING, by_old_name) << "ConfigProto.experimental.share_cluster_devices_in_session is "
                                  "deprecated; set ConfigProto.share_cluster_devices_in_session";
  if (by_old_name || config.share_cluster_devices_in_session()) {
    for (const ClusterTask& task : session.tasks) {
      request.mutable_cluster_device_attributes()->Add(task.devices.begin(), task.devices.end());
    }
  }
  return request;
}

}  // namespace

bool IsolatesState(const tensorflow::ConfigProto& config) {
  return (!config.cluster_def().job().empty() || config.isolate_session_state()) &&
         !config.experimental().share_session_state_in_clusterspec_propagation();
}

void CreateWorkerSessions(const SessionCore& session, const Cancellation& cancellation, Done done) {
  tensorflow::CreateWorkerSessionRequest request = CommonRequest(session);
  const CallOptions options(cancellation);
  const auto create = [&](size_t index, Done created) {
    const ClusterTask& task = session.tasks[index];
    const DeviceName name = DeviceName::Parse(task.name).value_or(DeviceName());
    request.mutable_server_def()->set_job_name(name.job.value_or(""));
    request.mutable_server_def()->set_task_index(name.task.value_or(0));
    request.mutable_server_def()->set_replica(name.replica.value_or(0));
    task.worker->CreateWorkerSession(
        options, request, [&task, created = std::move(created)](const auto& response) mutable {
          created(task.Attribute(response.status()));
        });
  };
  ForEachAsync(session.tasks.size(), create, std::move(done));
}

void DeleteWorkerSessions(const SessionCore& session, Done done) {
  tensorflow::DeleteWorkerSessionRequest request;
  request.set_session_handle(session.handle);
  CallOptions options;
  options.timeout = kCleanupTimeout;
  const auto remove = [&](size_t index, Done removed) {
    const ClusterTask& task = session.tasks[index];
    task.worker->DeleteWorkerSession(
        options, request, [&task, removed = std::move(removed)](const auto& response) mutable {
          LOG_IF(WARNING, !response.ok()) << "DeleteWorkerSession failed on " << task.name << ": "
                                          << absl::CEscape(response.status().ToString());
          removed(absl::OkStatus());
        });
  };
  ForEachAsync(session.tasks.size(), remove, std::move(done));
}

}  // namespace tensord
