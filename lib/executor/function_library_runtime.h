#ifndef TENSORD_LIB_EXECUTOR_FUNCTION_LIBRARY_RUNTIME_H_
#define TENSORD_LIB_EXECUTOR_FUNCTION_LIBRARY_RUNTIME_H_

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "tensord/lib/executor/function_instance.h"
#include "tensord/lib/framework/function_runtime.h"
#include "tensord/platform/mutex.h"

namespace tensord {

// Keeps each instance that a library's functions are called as. An instance is compiled once, in
// the pool, while its first calls wait without a thread.
class FunctionLibraryRuntime final : public FunctionRuntime {
 public:
  explicit FunctionLibraryRuntime(FunctionInstance::Scope scope) : scope_(std::move(scope)) {}

  void Call(const Callee& callee, std::string_view device, const StepContext& caller,
            std::vector<Tensor> args, DoneWith<std::vector<Tensor>> done) override;

  // Likewise, for a call that a client makes. If `is_step`, see FunctionInstance::CallOptions.
  void CallForClient(const Callee& callee, std::string_view device, StepContext step, bool is_step,
                     std::vector<Tensor> args, DoneWith<std::vector<Tensor>> done);

  const OpRegistry& ops() const override { return *scope_.env->ops; }
  const FunctionLibrary& library() const override { return scope_.library; }
  std::shared_ptr<FunctionRuntime> Fork(FunctionLibrary library) const override;

  // The same functions for a traced step: the nodes that they run in this task go to `timeline`.
  std::shared_ptr<FunctionRuntime> TracedBy(std::shared_ptr<Timeline> timeline);

 private:
  class Traced;
  using ResourceDevices = FunctionInstance::ResourceDevices;
  using Key = std::tuple<std::string, std::string, ResourceDevices>;

  struct WaitingCall {
    StepContext step;
    FunctionInstance::CallOptions options;
    std::vector<Tensor> args;
    DoneWith<std::vector<Tensor>> done;
  };
  struct Entry {
    std::unique_ptr<const FunctionInstance> instance;  // Null while it is being compiled.
    std::vector<WaitingCall> waiting;
  };
  using Entries = std::map<Key, Entry, std::less<>>;

  // `step` is the caller's, but with the runtime that nested calls are to use.
  void Start(const Callee& callee, std::string_view device, StepContext step,
             FunctionInstance::CallOptions options, std::vector<Tensor> args,
             DoneWith<std::vector<Tensor>> done);
  // Schedules the compilation of a new entry.
  Entry& FindOrAdd(const Callee& callee, std::string_view device, const std::vector<Tensor>& args)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  ResourceDevices FindResourceDevices(std::string_view device,
                                      const std::vector<Tensor>& args) const;
  // Then starts or fails the calls that wait for it.
  void Compile(const Callee& callee, Entries::iterator entry) ABSL_LOCKS_EXCLUDED(mu_);

  const FunctionInstance::Scope scope_;
  std::atomic<int> deep_calls_ = 0;  // Only a counter, so relaxed.
  Mutex mu_;
  Entries instances_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_FUNCTION_LIBRARY_RUNTIME_H_
