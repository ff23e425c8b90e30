#ifndef TENSORD_RUNTIME_WORKER_CLUSTER_FUNCTION_LIBRARY_RUNTIME_H_
#define TENSORD_RUNTIME_WORKER_CLUSTER_FUNCTION_LIBRARY_RUNTIME_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tensord/lib/executor/remote_functions.h"
#include "tensord/runtime/rendezvous/remote_rendezvous.h"

namespace tensord {

// Runs functions on other tasks for one worker session, with no master. A function's parts are
// graphs that it registers in the same session there, and each call is a step with a fresh id.
class ClusterFunctionLibraryRuntime final : public RemoteFunctions {
 public:
  // `session_handle` is empty for the legacy session.
  ClusterFunctionLibraryRuntime(std::string session_handle, RemoteRendezvous::Network network)
      : session_handle_(std::move(session_handle)), network_(std::move(network)) {}

  absl::StatusOr<std::unique_ptr<RemoteFunction>> Prepare(std::vector<Part> parts) override;

 private:
  const std::string session_handle_;
  const RemoteRendezvous::Network network_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_WORKER_CLUSTER_FUNCTION_LIBRARY_RUNTIME_H_
