#include "tensord/runtime/rpc/server.h"

#include <utility>

#include "absl/memory/memory.h"
#include "tensord/platform/mutex.h"
#include "tensord/runtime/core/cluster_spec.h"
#include "tensord/runtime/rpc/grpc_server_lib.h"
#include "tensord/runtime/rpc/linked_ops.h"

namespace tensord {

struct Server::Task {
  Task(const OpRegistry& ops, GrpcServer::Options options) : server(ops, std::move(options)) {}

  GrpcServer server;
  Mutex stop_mu;
};

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const tensorflow::ServerDef& definition) {
  return StartWithOptions(definition, Options());
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const tensorflow::ServerDef& definition,
                                                      const TlsOptions& tls) {
  return StartWithOptions(definition, Options{{}, tls});
}

absl::StatusOr<std::unique_ptr<Server>> Server::StartWithOptions(
    const tensorflow::ServerDef& definition, const Options& options) {
  GrpcServer::Options all{definition};
  all.tls = options.tls;
  all.allow_from = options.allow_from;
  ASSIGN_OR_RETURN(const OpRegistry* ops, LinkedOps());
  auto task = std::make_unique<Task>(*ops, std::move(all));
  RETURN_IF_ERROR(task->server.Start());
  return absl::WrapUnique(new Server(std::move(task)));
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(std::string_view cluster_spec,
                                                      std::string_view job, int task) {
  tensorflow::ServerDef definition;
  ASSIGN_OR_RETURN(*definition.mutable_cluster(), ParseClusterSpec(cluster_spec));
  definition.set_job_name(job);
  definition.set_task_index(task);
  return Start(definition);
}

Server::Server(std::unique_ptr<Task> task) : task_(std::move(task)) {}

Server::~Server() = default;

const std::string& Server::target() const { return task_->server.target(); }

void Server::Stop() {
  MutexLock lock(task_->stop_mu);
  task_->server.Stop();
}

}  // namespace tensord
