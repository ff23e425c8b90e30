#ifndef TENSORD_LIB_EXECUTOR_FUNCTION_INSTANCE_H_
#define TENSORD_LIB_EXECUTOR_FUNCTION_INSTANCE_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tensord/lib/executor/executor_env.h"
#include "tensord/lib/executor/plan_runner.h"
#include "tensord/lib/executor/remote_partition.h"
#include "tensord/lib/graph/ir/function_library.h"
#include "tensord/protobuf/config.pb.h"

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
    // Takes the switches that decide how functions are optimized.
    void Configure(const tensorflow::ConfigProto& whole);
    // Likewise from the attr `config_proto`, in which an eager client passes them with each call.
    void Configure(const tensorflow::NameAttrList& call);

    std::shared_ptr<const ExecutorEnv> env;
    FunctionLibrary library;
    tensorflow::ConfigProto config;
    int64_t remote_call_depth = 0;
    // If not null, it keeps the stateful kernels. Otherwise each instance has its own, since a
    // node's name is unique only within its function.
    std::shared_ptr<KernelCache> kernels;
    // Tells it from the session's other scopes, as in KernelCache::StableNames.
    std::string name;
  };

  // By position, the resource arguments that point to another device than the function's.
  using ResourceDevices = std::map<int, std::string>;

  struct CallOptions {
    std::shared_ptr<Timeline> timeline;  // If not null, it gets the nodes that run in this task.
    bool is_step = false;  // The call is a client's whole step, and has that step's id to itself.
  };

  // If `device` belongs to another task, the whole function runs there.
  static absl::StatusOr<std::unique_ptr<const FunctionInstance>> Create(
      const Scope& scope, const tensorflow::NameAttrList& function, const std::string& device,
      ResourceDevices resource_devices);

  // `step` is the callee's own. Otherwise as FunctionRuntime::Call.
  void Call(StepContext step, CallOptions options, std::vector<Tensor> args,
            DoneWith<std::vector<Tensor>> done) const;

 private:
  FunctionInstance() = default;

  absl::Status CompileHere(const Scope& scope, const tensorflow::NameAttrList& function,
                           const std::string& device, ResourceDevices resource_devices);
  absl::Status PrepareElsewhere(const Scope& scope, const tensorflow::NameAttrList& function,
                                const std::string& device);
  absl::Status PrepareRemote(const Scope& scope, absl::Span<StepGraph::Partition> parts);

  absl::Status CheckArgs(const std::vector<Tensor>& args) const;
  void CallLocal(PlanRunner::Request request, DoneWith<std::vector<Tensor>> done) const;

  std::string name_;
  std::vector<DataType> arg_types_;
  std::unique_ptr<const PlanRunner> local_;  // Null if the whole function runs elsewhere.
  std::vector<std::unique_ptr<RemotePartition>> remote_;
  RemoteFunctions* tasks_ = nullptr;  // The env's. May be null unless `needs_rendezvous_`.
  bool needs_rendezvous_ = false;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_FUNCTION_INSTANCE_H_
