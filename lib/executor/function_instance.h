#ifndef TENSORD_LIB_EXECUTOR_FUNCTION_INSTANCE_H_
#define TENSORD_LIB_EXECUTOR_FUNCTION_INSTANCE_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tensord/lib/executor/executor_env.h"
#include "tensord/lib/executor/plan_runner.h"
#include "tensord/lib/executor/remote_functions.h"
#include "tensord/lib/graph/ir/function_library.h"

namespace tensord {

class Timeline;

// Says on a node how many calls between tasks led to its graph. A call's depth does not cross the
// wire, so this is what bounds recursion through other tasks.
inline constexpr char kRemoteCallDepthAttr[] = "_remote_call_depth";

// A function compiled for one choice of attrs and devices. Thread-safe.
class FunctionInstance {
 public:
  // What all the instances of a library share. It outlives them.
  struct Scope {
    std::shared_ptr<const ExecutorEnv> env;
    FunctionLibrary library;
    bool fold_constants = true;
    int64_t remote_call_depth = 0;
    // If not null, it keeps the stateful kernels. Otherwise each instance has its own, since a
    // node's name is unique only within its function.
    std::shared_ptr<KernelCache> kernels;
  };

  // By position, the resource arguments that point to another device than the function's.
  using ResourceDevices = std::map<int, std::string>;

  // If `device` belongs to another task, the whole function runs there.
  static absl::StatusOr<std::unique_ptr<const FunctionInstance>> Create(
      const Scope& scope, const tensorflow::NameAttrList& function, const std::string& device,
      ResourceDevices resource_devices);

  // `step` is the callee's own. `timeline`, which may be null, gets the nodes that run in this
  // task. Otherwise as FunctionRuntime::Call.
  void Call(StepContext step, std::shared_ptr<Timeline> timeline, std::vector<Tensor> args,
            DoneWith<std::vector<Tensor>> done) const;

 private:
  FunctionInstance() = default;

  absl::Status CompileHere(const Scope& scope, const tensorflow::NameAttrList& function,
                           const std::string& device, ResourceDevices resource_devices);
  absl::Status PrepareElsewhere(const Scope& scope, const tensorflow::NameAttrList& function,
                                const std::string& device);
  absl::Status PrepareRemote(const Scope& scope, std::vector<RemoteFunctions::Part> parts);

  absl::Status CheckArgs(const std::vector<Tensor>& args) const;
  void CallLocal(PlanRunner::Request request, DoneWith<std::vector<Tensor>> done) const;

  std::string name_;
  std::vector<DataType> arg_types_;
  std::vector<int> fed_args_;  // The positions of those that the remote parts take, in turn.
  // Either may be null.
  std::unique_ptr<const PlanRunner> local_;
  std::unique_ptr<RemoteFunction> remote_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_FUNCTION_INSTANCE_H_
