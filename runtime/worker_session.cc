#include "tensord/runtime/worker_session.h"

#include <utility>

#include "tensord/lib/executor/kernel_cache.h"

namespace tensord {
namespace {

std::shared_ptr<const ExecutorEnv> NewExecutorEnv(const TaskEnv& task,
                                                  WorkerSession::Options options) {
  auto env = std::make_shared<ExecutorEnv>();
  env->ops = &task.ops;
  env->pool = &task.pool;
  env->devices = std::move(options.devices);
  env->remote_devices = std::move(options.remote_devices);
  env->kernels = std::make_shared<KernelCache>();
  return env;
}

}  // namespace

WorkerSession::WorkerSession(const TaskEnv& env, RendezvousMgr& steps, RpcLog& log, Options options)
    : handle_(options.handle),
      network_{steps, log, options.workers, this},
      executor_env_(NewExecutorEnv(env, std::move(options))),
      graphs_(executor_env_) {}

void WorkerSession::Close(const absl::Status& why) {
  network_.steps.Abort(this, why);
  graphs_.DeregisterAll();
}

}  // namespace tensord
