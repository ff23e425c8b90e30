#ifndef TENSORD_LIB_EXECUTOR_EXECUTOR_ENV_H_
#define TENSORD_LIB_EXECUTOR_EXECUTOR_ENV_H_

#include <memory>
#include <vector>

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

class KernelCache;
class RemoteFunctions;

// What the executors of one worker session share. The raw pointers outlive them all.
struct ExecutorEnv {
  const OpRegistry* ops = nullptr;
  ThreadPool* pool = nullptr;
  // This task's, CPU:0 first.
  std::vector<Device> devices;
  // Those of other tasks on which a function may place its ops. They have no resources.
  std::vector<Device> remote_devices;
  // Stateful kernels by node name (kernel_cache.h).
  std::shared_ptr<KernelCache> kernels;
  // These may be null, and the ops that need them then fail.
  std::shared_ptr<RemoteFunctions> remote_functions;
  std::shared_ptr<Collectives> collectives;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_EXECUTOR_ENV_H_
