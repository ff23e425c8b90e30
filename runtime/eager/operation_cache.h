#ifndef TENSORD_RUNTIME_EAGER_OPERATION_CACHE_H_
#define TENSORD_RUNTIME_EAGER_OPERATION_CACHE_H_

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "tensord/platform/mutex.h"
#include "tensord/protobuf/eager_service.pb.h"
#include "tensord/runtime/eager/compiled_operation.h"

namespace tensord {

// All that decides how an operation is compiled.
struct OperationKey {
  // Equal for two keys only if they are.
  std::string Bytes() const;

  tensorflow::NameAttrList callee;  // An op or a function.
  std::string device;
  bool is_component = false;
  // By position, the devices of the replicas of each packed argument.
  std::map<int, std::vector<std::string>> packed;
};

// The functions that a client has registered, and what has been compiled for it. Registration
// checks no op, since clients register every function on every task. Thread-safe.
class OperationCache {
 public:
  // Past `max_plain_ops` single ops without state, all those are dropped.
  explicit OperationCache(std::shared_ptr<const ExecutorEnv> env, size_t max_plain_ops = 4096)
      : max_plain_ops_(max_plain_ops), env_(std::move(env)) {}

  absl::Status Register(tensorflow::eager::RegisterFunctionOp registration);
  // Also drops what was compiled from the function.
  absl::Status Remove(const std::string& function);

  // Whether there is such an op or function, and it has no outputs.
  bool HasNoOutputs(const std::string& name) const;

  // Null unless it has been compiled.
  std::shared_ptr<const CompiledOperation> Find(const std::string& key_bytes) const;
  // May take long.
  absl::StatusOr<std::shared_ptr<const CompiledOperation>> Compile(const OperationKey& key);

  // Drops all that was compiled, since it names the incarnations of the devices of the old env.
  void Reset(std::shared_ptr<const ExecutorEnv> env);

 private:
  struct Entry {
    std::shared_ptr<const CompiledOperation> operation;
    bool is_plain_op = false;
  };
  using Entries = absl::flat_hash_map<std::string, Entry>;

  // Moves them to `dropped`, so that they can be destroyed with no lock held.
  void DropIf(absl::FunctionRef<bool(const Entry&)> matches, std::vector<Entry>& dropped)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const size_t max_plain_ops_;
  mutable Mutex mu_;
  std::shared_ptr<const ExecutorEnv> env_ ABSL_GUARDED_BY(mu_);
  FunctionLibrary functions_ ABSL_GUARDED_BY(mu_);
  // Each has its own, since the stock optimizer changes functions without renaming them.
  absl::flat_hash_map<std::string, FunctionLibrary> components_ ABSL_GUARDED_BY(mu_);
  Entries compiled_ ABSL_GUARDED_BY(mu_);
  size_t num_plain_ops_ ABSL_GUARDED_BY(mu_) = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_EAGER_OPERATION_CACHE_H_
