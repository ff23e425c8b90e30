#ifndef TENSORD_RUNTIME_EAGER_OPERATION_CACHE_H_
#define TENSORD_RUNTIME_EAGER_OPERATION_CACHE_H_

#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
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
//
// What is compiled from a function stays until the client removes that. Single ops are bounded, and
// the least recently used make room. One with state in its kernel leaves only the kernel behind, a
// few hundred bytes, and goes on with it when it is compiled again. Those kernels are bounded too,
// unless they own a resource.
class OperationCache {
 public:
  using Operation = std::shared_ptr<const CompiledOperation>;

  // About what a compiled op takes, besides its attrs.
  static constexpr size_t kBytesPerOp = 12 << 10;

  explicit OperationCache(std::shared_ptr<const ExecutorEnv> env, size_t max_op_bytes = 12 << 20);

  absl::Status Register(tensorflow::eager::RegisterFunctionOp registration);
  // Also drops what was compiled from the function.
  absl::Status Remove(const std::string& function);
  // A component's registration, serialized without its name. Null if there is no such component.
  // Equal ones share it: a stock task registers all of its own again whenever the cluster changes,
  // and never says which of the old ones it still calls.
  std::shared_ptr<const std::string> RegistrationOf(const std::string& component) const;
  // The registered components into which stock tasks have split the function.
  std::vector<std::string> ComponentsOf(const std::string& function) const;
  // The components that exchange tensors with a device which `next` lacks, or has in another
  // incarnation. The rest of their function is lost, so no one calls them again.
  std::vector<std::string> ComponentsCutOffBy(const ExecutorEnv& next) const;

  // Whether there is such an op or function, and it has no outputs.
  bool HasNoOutputs(const std::string& name) const;

  // Whether a component saves a part of a checkpoint that its whole function merges.
  bool WritesPartOfSave(const std::string& component) const;

  // Null unless it has been compiled.
  Operation Find(const std::string& key_bytes);
  // Compiles in the pool, once for all who ask meanwhile. This object must last until `done` is
  // called.
  void Compile(OperationKey key, DoneWith<Operation> done);

  // Drops all that was compiled, since it names the incarnations of the devices of the old env.
  void Reset(std::shared_ptr<const ExecutorEnv> env);

 private:
  struct Entry {
    std::string key;
    Operation operation;
    // The functions that it calls, the ones that were not registered included.
    std::vector<std::string> functions;
    bool lacks_a_function = false;
    size_t bytes = 0;  // Zero if it does not count toward the bound.
  };
  using Entries = std::list<Entry>;
  struct Component {
    // It has the functions that it calls, since the stock optimizer changes those without renaming
    // them.
    std::shared_ptr<const std::string> registration;
    absl::flat_hash_set<std::string> peers;  // The devices at the other ends of its edges.
    bool writes_part_of_save = false;
  };
  struct Shared {
    std::shared_ptr<const std::string> registration;
    size_t num_components = 0;
  };
  // What an operation is compiled from.
  struct Sources {
    std::shared_ptr<const ExecutorEnv> env;
    FunctionLibrary library;
    std::shared_ptr<const std::string> component;  // If not null, in place of the library.
  };

  absl::Status RegisterComponent(const std::string& name,
                                 tensorflow::eager::RegisterFunctionOp registration);
  Sources SourcesOf(const OperationKey& key) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  absl::StatusOr<Entry> Build(const OperationKey& key, const std::string& key_bytes,
                              const Sources& sources) const;
  void CompileForWaiters(const OperationKey& key, const std::string& key_bytes);

  // These move entries to `dropped`, so that they can be destroyed with no lock held.
  void Add(Entry entry, Entries& dropped) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void Drop(Entries::iterator entry, Entries& dropped) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void DropIf(absl::FunctionRef<bool(const Entry&)> matches, Entries& dropped)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const OpRegistry& ops_;
  const size_t max_op_bytes_;
  const std::shared_ptr<KernelCache> kernels_with_state_;
  mutable Mutex mu_;
  std::shared_ptr<const ExecutorEnv> env_ ABSL_GUARDED_BY(mu_);
  FunctionLibrary functions_ ABSL_GUARDED_BY(mu_);
  absl::flat_hash_map<std::string, Component> components_ ABSL_GUARDED_BY(mu_);
  absl::flat_hash_map<std::string_view, Shared> registrations_ ABSL_GUARDED_BY(mu_);
  Entries bounded_ ABSL_GUARDED_BY(mu_);  // The most recently used first.
  size_t bounded_bytes_ ABSL_GUARDED_BY(mu_) = 0;
  Entries kept_ ABSL_GUARDED_BY(mu_);
  absl::flat_hash_map<std::string_view, Entries::iterator> index_ ABSL_GUARDED_BY(mu_);
  absl::flat_hash_map<std::string, std::vector<DoneWith<Operation>>> waiting_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_EAGER_OPERATION_CACHE_H_
