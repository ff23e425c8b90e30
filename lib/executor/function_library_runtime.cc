#include "tensord/lib/executor/function_library_runtime.h"

#include <algorithm>
#include <cstdint>

#include "tensord/lib/executor/step_recorder.h"
#include "tensord/lib/framework/resource_handle.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/platform/exception_status.h"
#include "tensord/platform/task_limits.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {
namespace {

// Recursion that branches would use up memory long before it grew too deep, so its calls are
// counted. Shallow calls are spared the cost.
constexpr int kShallowDepth = 8;
constexpr int64_t kDeepCallsPerLevel = 8;

bool Contains(const std::vector<Device>& devices, std::string_view name) {
  return std::any_of(devices.begin(), devices.end(),
                     [&](const Device& device) { return device.name == name; });
}

// Null for an argument that is no resource.
const std::string* DeviceOfResource(const Tensor& arg) {
  if (arg.dtype() != DataType::kResource || arg.num_elements() == 0) return nullptr;
  return &arg.scalar<ResourceHandle>().address().device;
}

// Whether the resources among `args` are where `expected` says, and the others on `device`.
bool AreOn(const std::vector<Tensor>& args, const FunctionInstance::ResourceDevices& expected,
           std::string_view device) {
  auto next = expected.begin();
  for (int i = 0; i < static_cast<int>(args.size()); ++i) {
    const std::string* const home = DeviceOfResource(args[i]);
    if (home == nullptr) continue;
    const bool is_listed = next != expected.end() && next->first == i;
    if (is_listed ? *home != (next++)->second : *home != device) return false;
  }
  return next == expected.end();
}

}  // namespace

class FunctionLibraryRuntime::Traced final : public FunctionRuntime {
 public:
  Traced(FunctionLibraryRuntime& library, std::shared_ptr<Timeline> timeline)
      : library_(library), timeline_(std::move(timeline)) {}

  void Call(const Callee& callee, std::string_view device, const StepContext& caller,
            std::vector<Tensor> args, DoneWith<std::vector<Tensor>> done) override {
    StepContext step = caller;
    step.functions = this;
    library_.Start(callee, device, std::move(step), {timeline_->is_open() ? timeline_ : nullptr},
                   std::move(args), std::move(done));
  }

  const OpRegistry& ops() const override { return library_.ops(); }
  const FunctionLibrary& library() const override { return library_.library(); }
  std::shared_ptr<FunctionRuntime> Fork(FunctionLibrary library) const override {
    return library_.Fork(std::move(library));
  }

 private:
  FunctionLibraryRuntime& library_;
  const std::shared_ptr<Timeline> timeline_;
};

std::shared_ptr<FunctionRuntime> FunctionLibraryRuntime::TracedBy(
    std::shared_ptr<Timeline> timeline) {
  return std::make_shared<Traced>(*this, std::move(timeline));
}

void FunctionLibraryRuntime::Call(const Callee& callee, std::string_view device,
                                  const StepContext& caller, std::vector<Tensor> args,
                                  DoneWith<std::vector<Tensor>> done) {
  StepContext step = caller;
  step.functions = this;
  Start(callee, device, std::move(step), {}, std::move(args), std::move(done));
}

void FunctionLibraryRuntime::CallForClient(const Callee& callee, std::string_view device,
                                           StepContext step, bool is_step, std::vector<Tensor> args,
                                           DoneWith<std::vector<Tensor>> done) {
  step.functions = this;
  Start(callee, device, std::move(step), {nullptr, is_step}, std::move(args), std::move(done));
}

void FunctionLibraryRuntime::Start(const Callee& callee, std::string_view device, StepContext step,
                                   FunctionInstance::CallOptions options, std::vector<Tensor> args,
                                   DoneWith<std::vector<Tensor>> done) {
  if (step.call_depth >= kShallowDepth) {
    const int others = deep_calls_.fetch_add(1, std::memory_order_relaxed);
    done = [this, done = std::move(done)](absl::StatusOr<std::vector<Tensor>> results) mutable {
      deep_calls_.fetch_sub(1, std::memory_order_relaxed);
      done(std::move(results));
    };
    const int64_t max_depth = task_limits.max_nesting_depth;
    const int64_t max_calls = kDeepCallsPerLevel * std::max<int64_t>(max_depth, kMaxCallDepth);
    if (step.call_depth >= max_depth || others >= max_calls) {
      return done(ResourceExhausted("Too many nested function calls at ", callee.name(),
                                    ": they may be ", max_depth,
                                    " deep (--max_nesting_depth), and ", max_calls,
                                    " may be under way. Is there recursion without a base case?"));
    }
  }
  ++step.call_depth;
  const FunctionInstance* instance = nullptr;
  {
    MutexLock lock(mu_);
    Entry& entry = FindOrAdd(callee, device, args);
    instance = entry.instance.get();
    if (instance == nullptr) {
      entry.waiting.push_back(
          {std::move(step), std::move(options), std::move(args), std::move(done)});
      return;
    }
  }
  instance->Call(std::move(step), std::move(options), std::move(args), std::move(done));
}

FunctionLibraryRuntime::Entry& FunctionLibraryRuntime::FindOrAdd(const Callee& callee,
                                                                 std::string_view device,
                                                                 const std::vector<Tensor>& args) {
  // A function has few instances. To try them builds no key, and searches no list of devices.
  const ResourceDevices none;
  for (auto entry = instances_.lower_bound(std::tie(callee.key(), device, none));
       entry != instances_.end(); ++entry) {
    const auto& [its_function, its_device, its_resources] = entry->first;
    if (its_function != callee.key() || its_device != device) break;
    if (AreOn(args, its_resources, device)) return entry->second;
  }
  const auto added =
      instances_.try_emplace(Key(callee.key(), device, FindResourceDevices(device, args)));
  if (added.second) {
    scope_.env->pool->Schedule([this, callee, entry = added.first] { Compile(callee, entry); });
  }
  return added.first->second;
}

void FunctionLibraryRuntime::Compile(const Callee& callee, Entries::iterator entry) {
  absl::StatusOr<std::unique_ptr<const FunctionInstance>> created = CatchExceptions([&] {
    const auto& [function, device, resource_devices] = entry->first;
    return FunctionInstance::Create(scope_, callee.function(), device, resource_devices);
  });
  const absl::Status failure = created.status();
  const FunctionInstance* const instance = failure.ok() ? created->get() : nullptr;
  std::vector<WaitingCall> waiting;
  {
    MutexLock lock(mu_);
    waiting.swap(entry->second.waiting);
    if (failure.ok()) {
      entry->second.instance = *std::move(created);
    } else {
      instances_.erase(entry);
    }
  }
  // This object may end with the last of them.
  for (WaitingCall& call : waiting) {
    if (!failure.ok()) {
      std::exchange(call.done, nullptr)(failure);
      continue;
    }
    instance->Call(std::move(call.step), std::move(call.options), std::move(call.args),
                   std::move(call.done));
  }
}

std::shared_ptr<FunctionRuntime> FunctionLibraryRuntime::Fork(FunctionLibrary library) const {
  auto env = std::make_shared<ExecutorEnv>(*scope_.env);
  env->kernels = nullptr;
  for (Device& device : env->devices) device.resources = ResourceMgr::Borrow(device.resources);
  FunctionInstance::Scope scope = scope_;
  scope.env = std::move(env);
  scope.kernels = nullptr;
  scope.library = std::move(library);
  return std::make_shared<FunctionLibraryRuntime>(std::move(scope));
}

// A handle to an unknown device is left to the op that uses it, if any does.
FunctionInstance::ResourceDevices FunctionLibraryRuntime::FindResourceDevices(
    std::string_view device, const std::vector<Tensor>& args) const {
  ResourceDevices found;
  for (int i = 0; i < static_cast<int>(args.size()); ++i) {
    const std::string* const home = DeviceOfResource(args[i]);
    if (home != nullptr && *home != device &&
        (Contains(scope_.env->devices, *home) || Contains(scope_.env->remote_devices, *home))) {
      found.emplace(i, *home);
    }
  }
  return found;
}

}  // namespace tensord
