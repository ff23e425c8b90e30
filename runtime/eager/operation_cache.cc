#include "tensord/runtime/eager/operation_cache.h"

#include <iterator>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "tensord/lib/executor/kernel_cache.h"
#include "tensord/lib/executor/node_state.h"
#include "tensord/lib/framework/canonical_bytes.h"
#include "tensord/lib/graph/functions/function_rewrites.h"
#include "tensord/lib/graph/ir/transfer_nodes.h"
#include "tensord/lib/graph/optimizer/sharded_saves.h"
#include "tensord/platform/exception_status.h"
#include "tensord/platform/fingerprint.h"
#include "tensord/platform/thread_pool.h"
#include "tensord/runtime/core/devices.h"

namespace tensord {
namespace {

// After tf.random.set_seed, each random op of a program has a seed of its own.
constexpr size_t kMaxIdleStreams = 16 << 10;

bool AreSame(const std::vector<std::string>& functions, const FunctionLibrary& a,
             const FunctionLibrary& b) {
  return absl::c_all_of(functions,
                        [&](const std::string& name) { return a.Find(name) == b.Find(name); });
}

absl::flat_hash_set<std::string> PeersOf(const tensorflow::FunctionDef& component) {
  absl::flat_hash_set<std::string> peers;
  for (const tensorflow::NodeDef& node : component.node_def()) {
    if (IsSend(node)) peers.insert(EdgeOf(node).recv_device());
    if (IsRecv(node)) peers.insert(EdgeOf(node).send_device());
  }
  return peers;
}

tensorflow::FunctionDefLibrary FunctionsIn(tensorflow::eager::RegisterFunctionOp registration) {
  tensorflow::FunctionDefLibrary functions = std::move(*registration.mutable_library());
  *functions.add_function() = std::move(*registration.mutable_function_def());
  return functions;
}

std::string BytesWithoutName(tensorflow::eager::RegisterFunctionOp registration) {
  registration.mutable_function_def()->mutable_signature()->clear_name();
  absl::c_sort(
      *registration.mutable_library()->mutable_function(),
      [](const auto& a, const auto& b) { return a.signature().name() < b.signature().name(); });
  return CanonicalBytes(registration);
}

absl::StatusOr<FunctionLibrary> LibraryOf(const std::string& name, const std::string& bytes) {
  tensorflow::eager::RegisterFunctionOp registration;
  if (!registration.ParseFromString(bytes)) return InvalidArgument("Cannot read back ", name);
  registration.mutable_function_def()->mutable_signature()->set_name(name);
  FunctionLibrary library;
  RETURN_IF_ERROR(library.Add(FunctionsIn(std::move(registration))));
  return library;
}

}  // namespace

std::string OperationKey::Bytes() const {
  std::string bytes = absl::StrCat(device, is_component ? "+" : "-");
  for (const auto& [position, devices] : packed) {
    absl::StrAppend(&bytes, position, "=", absl::StrJoin(devices, ","), ";");
  }
  return absl::StrCat(bytes.size(), ":", bytes, CanonicalBytes(callee));
}

OperationCache::OperationCache(std::shared_ptr<const ExecutorEnv> env, size_t max_op_bytes)
    : ops_(*env->ops),
      max_op_bytes_(max_op_bytes),
      kernels_with_state_(
          std::make_shared<KernelCache>(KernelCache::ByDefinition(), kMaxIdleStreams)),
      env_(std::move(env)) {
  if (env_->kernels != nullptr)
    kernels_with_state_->NameResourcesStably(env_->kernels->stable_owner());
}

absl::Status OperationCache::Register(tensorflow::eager::RegisterFunctionOp registration) {
  const std::string name = registration.function_def().signature().name();
  if (name.empty()) return InvalidArgument("A function to register must have a name");
  if (ops_.FindSignature(name) != nullptr) {
    return InvalidArgument("Cannot add function '", name,
                           "' because an op with the same name already exists.");
  }
  if (registration.is_component_function()) return RegisterComponent(name, std::move(registration));
  Entries dropped;
  MutexLock lock(mu_);
  const FunctionLibrary before = functions_;
  RETURN_IF_ERROR(functions_.Add(FunctionsIn(std::move(registration))));
  const FunctionLibrary after = functions_;
  DropIf(
      [&](const Entry& entry) {
        return entry.lacks_a_function && !AreSame(entry.functions, before, after);
      },
      dropped);
  return absl::OkStatus();
}

absl::Status OperationCache::RegisterComponent(const std::string& name,
                                               tensorflow::eager::RegisterFunctionOp registration) {
  Component component{std::make_shared<const std::string>(BytesWithoutName(registration)),
                      PeersOf(registration.function_def())};
  tensorflow::FunctionDefLibrary functions = FunctionsIn(std::move(registration));
  MutexLock lock(mu_);
  component.writes_part_of_save = SavesPartForMerge(name, functions, functions_);
  FunctionLibrary checked;
  if (const auto known = components_.find(name); known != components_.end()) {
    ASSIGN_OR_RETURN(checked, LibraryOf(name, *known->second.registration));
  }
  RETURN_IF_ERROR(checked.Add(std::move(functions)));
  if (components_.contains(name)) return absl::OkStatus();
  Shared& shared = registrations_[*component.registration];
  if (shared.num_components++ == 0) shared.registration = component.registration;
  component.registration = shared.registration;
  components_.emplace(name, std::move(component));
  return absl::OkStatus();
}

std::shared_ptr<const std::string> OperationCache::RegistrationOf(
    const std::string& component) const {
  MutexLock lock(mu_);
  const auto found = components_.find(component);
  return found != components_.end() ? found->second.registration : nullptr;
}

absl::Status OperationCache::Remove(const std::string& function) {
  Entries dropped;
  MutexLock lock(mu_);
  if (const auto removed = components_.extract(function)) {
    const auto shared = registrations_.find(*removed.mapped().registration);
    if (--shared->second.num_components == 0) registrations_.erase(shared);
  } else if (functions_.Find(function) == nullptr) {
    return InvalidArgument("Tried to remove non-existent function '", function, "'.");
  }
  functions_.Remove(function);
  DropIf([&](const Entry& entry) { return absl::c_linear_search(entry.functions, function); },
         dropped);
  return absl::OkStatus();
}

std::vector<std::string> OperationCache::ComponentsOf(const std::string& function) const {
  const std::string prefix = function + "_partitioned_";  // Two numbers follow.
  std::vector<std::string> names;
  MutexLock lock(mu_);
  for (const auto& [name, component] : components_) {
    if (absl::StartsWith(name, prefix) &&
        name.find_first_not_of("0123456789_", prefix.size()) == std::string::npos) {
      names.push_back(name);
    }
  }
  return names;
}

std::vector<std::string> OperationCache::ComponentsCutOffBy(const ExecutorEnv& next) const {
  std::vector<std::string> names;
  MutexLock lock(mu_);
  const std::vector<Device> gone = DevicesOnlyIn(env_->remote_devices, next.remote_devices);
  for (const auto& [name, component] : components_) {
    const auto is_peer = [&peers = component.peers](const Device& device) {
      return peers.contains(device.name);
    };
    if (absl::c_any_of(gone, is_peer)) names.push_back(name);
  }
  return names;
}

bool OperationCache::HasNoOutputs(const std::string& name) const {
  MutexLock lock(mu_);
  const tensorflow::FunctionDef* function = functions_.Find(name);
  const tensorflow::OpDef* signature =
      function != nullptr ? &function->signature() : env_->ops->FindSignature(name);
  return signature != nullptr && signature->output_arg().empty();
}

bool OperationCache::WritesPartOfSave(const std::string& component) const {
  MutexLock lock(mu_);
  const auto found = components_.find(component);
  return found != components_.end() && found->second.writes_part_of_save;
}

OperationCache::Operation OperationCache::Find(const std::string& key_bytes) {
  MutexLock lock(mu_);
  const auto found = index_.find(key_bytes);
  if (found == index_.end()) return nullptr;
  if (found->second->bytes > 0) bounded_.splice(bounded_.begin(), bounded_, found->second);
  return found->second->operation;
}

void OperationCache::Compile(OperationKey key, DoneWith<Operation> done) {
  std::string key_bytes = key.Bytes();
  Operation known;
  {
    MutexLock lock(mu_);
    const auto found = index_.find(key_bytes);
    if (found == index_.end()) {
      std::vector<DoneWith<Operation>>& waiting = waiting_[key_bytes];
      waiting.push_back(std::move(done));
      if (waiting.size() > 1) return;
      return env_->pool->Schedule([this, key = std::move(key), key_bytes = std::move(key_bytes)] {
        CompileForWaiters(key, key_bytes);
      });
    }
    known = found->second->operation;
  }
  done(std::move(known));
}

OperationCache::Sources OperationCache::SourcesOf(const OperationKey& key) const {
  const auto component = components_.find(key.callee.name());
  if (component == components_.end()) return {env_, functions_, nullptr};
  return {env_, FunctionLibrary(), component->second.registration};
}

void OperationCache::CompileForWaiters(const OperationKey& key, const std::string& key_bytes) {
  absl::StatusOr<Operation> outcome;
  std::vector<DoneWith<Operation>> waiting;
  // It starts again if a function or the cluster changes meanwhile.
  while (waiting.empty()) {
    Sources used;
    {
      MutexLock lock(mu_);
      used = SourcesOf(key);
    }
    absl::StatusOr<Entry> entry = CatchExceptions([&] { return Build(key, key_bytes, used); });
    Entries dropped;
    MutexLock lock(mu_);
    const Sources current = SourcesOf(key);
    const std::vector<std::string> callee = {key.callee.name()};
    if (current.env != used.env || current.component != used.component ||
        !AreSame(entry.ok() ? entry->functions : callee, used.library, current.library)) {
      continue;
    }
    if (entry.ok()) {
      outcome = entry->operation;
      Add(*std::move(entry), dropped);
    } else {
      outcome = entry.status();
    }
    waiting = std::move(waiting_.extract(key_bytes).mapped());
  }
  // The last of them may end this object, and should not be outlasted by the operation.
  DoneWith<Operation> last = std::move(waiting.back());
  waiting.pop_back();
  for (DoneWith<Operation>& done : waiting) std::exchange(done, nullptr)(outcome);
  last(std::move(outcome));
}

absl::StatusOr<OperationCache::Entry> OperationCache::Build(const OperationKey& key,
                                                            const std::string& key_bytes,
                                                            const Sources& sources) const {
  const OpRegistry& ops = *sources.env->ops;
  FunctionLibrary library = sources.library;
  if (sources.component != nullptr) {
    ASSIGN_OR_RETURN(library, LibraryOf(key.callee.name(), *sources.component));
  }
  ASSIGN_OR_RETURN(tensorflow::FunctionDefLibrary functions,
                   FunctionsToRun(key.callee, key.packed, key.device, library, ops));
  Entry entry{key_bytes, nullptr, FunctionNamesIn(key.callee.name(), functions, ops)};
  entry.lacks_a_function = absl::c_any_of(
      entry.functions, [&](const std::string& name) { return library.Find(name) == nullptr; });
  CompiledOperation::Spec spec{sources.env, {}, key.callee, key.device, nullptr};
  spec.name = absl::StrCat(Fingerprint64(key_bytes));
  spec.function.set_name(functions.function(0).signature().name());

  spec.is_single_op = ops.FindSignature(key.callee.name()) != nullptr;
  if (spec.is_single_op) {
    const bool has_state = KeepsStateInKernels(functions, ops);
    const bool calls_functions = functions.function_size() > 1;
    if (has_state && !calls_functions) spec.kernels = kernels_with_state_;
    // The attrs are held as the key, the callee, the function and the node, and by the kernel.
    constexpr size_t kCopies = 5;
    // State in a function that the op calls lasts as long as that function.
    if (!has_state || !calls_functions) entry.bytes = kBytesPerOp + kCopies * key_bytes.size();
  }

  RETURN_IF_ERROR(spec.library.Add(std::move(functions)));
  if (key.is_component) {
    ASSIGN_OR_RETURN(entry.operation, CompiledOperation::ForComponent(std::move(spec)));
  } else {
    entry.operation = std::make_shared<CompiledOperation>(std::move(spec));
  }
  return entry;
}

void OperationCache::Reset(std::shared_ptr<const ExecutorEnv> env) {
  Entries dropped;
  MutexLock lock(mu_);
  env_.swap(env);
  DropIf([](const Entry& /*entry*/) { return true; }, dropped);
}

void OperationCache::Add(Entry entry, Entries& dropped) {
  bounded_bytes_ += entry.bytes;
  Entries& entries = entry.bytes > 0 ? bounded_ : kept_;
  entries.push_front(std::move(entry));
  index_.emplace(entries.front().key, entries.begin());
  while (bounded_bytes_ > max_op_bytes_ && bounded_.size() > 1) {
    Drop(std::prev(bounded_.end()), dropped);
  }
}

void OperationCache::Drop(Entries::iterator entry, Entries& dropped) {
  index_.erase(entry->key);
  bounded_bytes_ -= entry->bytes;
  dropped.splice(dropped.end(), entry->bytes > 0 ? bounded_ : kept_, entry);
}

void OperationCache::DropIf(absl::FunctionRef<bool(const Entry&)> matches, Entries& dropped) {
  for (Entries* entries : {&bounded_, &kept_}) {
    for (auto next = entries->begin(); next != entries->end();) {
      const auto entry = next++;
      if (matches(*entry)) Drop(entry, dropped);
    }
  }
}

}  // namespace tensord
