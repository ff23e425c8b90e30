#ifndef TENSORD_RUNTIME_MASTER_CALLABLE_TABLE_H_
#define TENSORD_RUNTIME_MASTER_CALLABLE_TABLE_H_

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensord/protobuf/master.pb.h"
#include "tensord/runtime/core/master_interface.h"
#include "tensord/runtime/master/client_graph.h"

namespace tensord {

// A session's callables: graphs that stay registered until released, with positional feeds and
// fetches and options of their own. It must last until the session has closed. Thread-safe.
class CallableTable {
 public:
  explicit CallableTable(std::shared_ptr<SessionCore> session) : session_(std::move(session)) {}

  void Make(const CallOptions& options, const tensorflow::CallableOptions& callable,
            DoneWith<tensorflow::MakeCallableResponse> done);
  void Run(const CallOptions& options, int64_t handle, std::vector<Tensor> feeds,
           DoneWith<StepOutputs> done);
  // An unknown handle is no error.
  void Release(int64_t handle);
  void Clear();

 private:
  struct Callable {
    std::shared_ptr<const ClientGraph> graph;
    tensorflow::RunOptions options;
  };
  using Callables = absl::flat_hash_map<int64_t, std::shared_ptr<const Callable>>;

  tensorflow::MakeCallableResponse Add(Callable callable);
  absl::StatusOr<std::shared_ptr<const Callable>> Find(int64_t handle);

  const std::shared_ptr<SessionCore> session_;
  Mutex mu_;
  Callables callables_ ABSL_GUARDED_BY(mu_);
  int64_t next_handle_ ABSL_GUARDED_BY(mu_) = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_CALLABLE_TABLE_H_
