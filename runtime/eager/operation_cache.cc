#include "tensord/runtime/eager/operation_cache.h"

#include <string_view>

#include "absl/strings/str_join.h"
#include "tensord/lib/framework/canonical_bytes.h"
#include "tensord/runtime/eager/function_rewrites.h"

namespace tensord {
namespace {

// The function that runs `key`, first, and those that it calls. A copy of them lets the client's
// other functions go when it removes them.
absl::StatusOr<tensorflow::FunctionDefLibrary> FunctionsFor(const OperationKey& key,
                                                            const FunctionLibrary& library,
                                                            const OpRegistry& ops) {
  const std::string& name = key.callee.name();
  if (library.Find(name) != nullptr) {
    tensorflow::FunctionDefLibrary functions = library.Reachable({name});
    for (const auto& [position, devices] : key.packed) {
      RETURN_IF_ERROR(UnpackArgument(position, devices, *functions.mutable_function(0)));
    }
    return functions;
  }
  const tensorflow::OpDef* signature = ops.FindSignature(name);
  if (signature == nullptr) {
    return NotFound("'", name,
                    "' is neither a type of a primitive operation nor a name of a function "
                    "registered on ",
                    TaskOfDevice(key.device));
  }
  tensorflow::FunctionDef wrapper = WrapOp(*signature, key.callee);
  std::vector<std::string_view> callees;
  AppendCallees(wrapper.node_def(0), callees);
  tensorflow::FunctionDefLibrary functions = library.Reachable(callees);
  *functions.add_function() = std::move(wrapper);
  functions.mutable_function()->SwapElements(0, functions.function_size() - 1);
  return functions;
}

}  // namespace

std::string OperationKey::Bytes() const {
  std::string bytes = absl::StrCat(device, is_component ? "+" : "-");
  for (const auto& [position, devices] : packed) {
    absl::StrAppend(&bytes, position, "=", absl::StrJoin(devices, ","), ";");
  }
  return absl::StrCat(bytes.size(), ":", bytes, CanonicalBytes(callee));
}

absl::Status OperationCache::Register(tensorflow::eager::RegisterFunctionOp registration) {
  const std::string name = registration.function_def().signature().name();
  if (name.empty()) return InvalidArgument("A function to register must have a name");
  tensorflow::FunctionDefLibrary functions = std::move(*registration.mutable_library());
  *functions.add_function() = std::move(*registration.mutable_function_def());
  MutexLock lock(mu_);
  if (env_->ops->FindSignature(name) != nullptr) {
    return InvalidArgument("Cannot add function '", name,
                           "' because an op with the same name already exists.");
  }
  return (registration.is_component_function() ? components_[name] : functions_)
      .Add(std::move(functions));
}

absl::Status OperationCache::Remove(const std::string& function) {
  std::vector<Entry> dropped;
  MutexLock lock(mu_);
  if (components_.erase(function) == 0 && functions_.Find(function) == nullptr) {
    return InvalidArgument("Tried to remove non-existent function '", function, "'.");
  }
  functions_.Remove(function);
  DropIf([&](const Entry& entry) { return entry.operation->library().Find(function) != nullptr; },
         dropped);
  return absl::OkStatus();
}

bool OperationCache::HasNoOutputs(const std::string& name) const {
  MutexLock lock(mu_);
  const tensorflow::FunctionDef* function = functions_.Find(name);
  const tensorflow::OpDef* signature =
      function != nullptr ? &function->signature() : env_->ops->FindSignature(name);
  return signature != nullptr && signature->output_arg().empty();
}

std::shared_ptr<const CompiledOperation> OperationCache::Find(const std::string& key_bytes) const {
  MutexLock lock(mu_);
  const auto found = compiled_.find(key_bytes);
  return found != compiled_.end() ? found->second.operation : nullptr;
}

absl::StatusOr<std::shared_ptr<const CompiledOperation>> OperationCache::Compile(
    const OperationKey& key) {
  std::shared_ptr<const ExecutorEnv> env;
  FunctionLibrary registered;
  {
    MutexLock lock(mu_);
    env = env_;
    const auto component = components_.find(key.callee.name());
    registered = component != components_.end() ? component->second : functions_;
  }
  ASSIGN_OR_RETURN(tensorflow::FunctionDefLibrary functions,
                   FunctionsFor(key, registered, *env->ops));
  CompiledOperation::Spec spec{env, {}, key.callee, key.device};
  spec.function.set_name(functions.function(0).signature().name());
  RETURN_IF_ERROR(spec.library.Add(std::move(functions)));

  const tensorflow::OpDef* op = env->ops->FindSignature(key.callee.name());
  Entry entry{nullptr, op != nullptr && !op->is_stateful()};
  if (key.is_component) {
    ASSIGN_OR_RETURN(entry.operation, CompiledOperation::ForComponent(std::move(spec)));
  } else {
    entry.operation = std::make_shared<CompiledOperation>(std::move(spec));
  }

  std::vector<Entry> dropped;
  MutexLock lock(mu_);
  if (env != env_) return entry.operation;
  if (num_plain_ops_ >= max_plain_ops_) {
    DropIf([](const Entry& known) { return known.is_plain_op; }, dropped);
  }
  // Of two racing callers, both use the first one's.
  const auto [kept, is_new] = compiled_.try_emplace(key.Bytes(), entry);
  if (is_new && entry.is_plain_op) ++num_plain_ops_;
  return kept->second.operation;
}

void OperationCache::Reset(std::shared_ptr<const ExecutorEnv> env) {
  std::vector<Entry> dropped;
  MutexLock lock(mu_);
  env_.swap(env);
  DropIf([](const Entry& /*entry*/) { return true; }, dropped);
}

void OperationCache::DropIf(absl::FunctionRef<bool(const Entry&)> matches,
                            std::vector<Entry>& dropped) {
  for (auto next = compiled_.begin(); next != compiled_.end();) {
    const auto entry = next++;
    if (!matches(entry->second)) continue;
    if (entry->second.is_plain_op) --num_plain_ops_;
    dropped.push_back(std::move(compiled_.extract(entry).mapped()));
  }
}

}  // namespace tensord
