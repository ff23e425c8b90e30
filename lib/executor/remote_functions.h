#ifndef TENSORD_LIB_EXECUTOR_REMOTE_FUNCTIONS_H_
#define TENSORD_LIB_EXECUTOR_REMOTE_FUNCTIONS_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "tensord/lib/framework/rendezvous.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {

// The parts of a function that other tasks run. They are registered at the first call, and
// deregistered when this is destroyed. Thread-safe.
class RemoteFunction {
 public:
  using Results = std::vector<Tensor>;
  // Runs the calling task's part, which exchanges tensors with the others. Both references last
  // until it calls `done`.
  using LocalPart = absl::AnyInvocable<void(Rendezvous&, const Cancellation&, DoneWith<Results>)>;

  virtual ~RemoteFunction() = default;

  // Runs all the parts as one step of their own, and stops them when `caller` is cancelled or one
  // fails. `feeds` are those of each part in turn. `done` gets the results of `local`, or if that
  // is null the fetches, once all have ended. This object must last until then.
  virtual void Call(const Cancellation& caller, std::vector<Tensor> feeds, LocalPart local,
                    DoneWith<Results> done) = 0;
};

// A worker session's way to run functions on other tasks. Thread-safe.
class RemoteFunctions {
 public:
  struct Part {
    std::string task;
    tensorflow::GraphDef graph;
    // The keys of its client-terminated nodes. At most one part of a function has fetches.
    std::vector<std::string> feed_keys;
    std::vector<std::string> fetch_keys;
  };

  virtual ~RemoteFunctions() = default;

  // Fails for a task that is not in the cluster. The result must not outlive this object.
  virtual absl::StatusOr<std::unique_ptr<RemoteFunction>> Prepare(std::vector<Part> parts) = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_REMOTE_FUNCTIONS_H_
