// Stable: later releases keep this interface working.
#ifndef TENSORD_RUNTIME_RPC_GRPC_SESSION_H_
#define TENSORD_RUNTIME_RPC_GRPC_SESSION_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/status.h"
#include "tensord/protobuf/cluster.pb.h"
#include "tensord/protobuf/config.pb.h"
#include "tensord/protobuf/graph.pb.h"
#include "tensord/protobuf/step_stats.pb.h"
#include "tensord/runtime/rpc/tls_options.h"

namespace tensord {

class MasterStub;

// A client's session on a master, which may be tensord or stock. Every call blocks, for at most the
// config's `operation_timeout_in_ms` if that is set. Thread-safe.
//
//   ASSIGN_OR_RETURN(auto session, GrpcSession::Create("grpc://localhost:2222", graph));
//   ASSIGN_OR_RETURN(auto outputs, session->Run({{{"x", Tensor::Scalar(1.0F)}}, {"y"}}));
//
// UNAVAILABLE means that a task is down, and ABORTED that one has restarted or that the master has
// dropped the session. A new session recovers from both.
//
// If the target is that of a Server in this process, calls skip the network, and feeds and fetches
// may share their elements with the task's variables. So keep to tensor.h's rule: write to a tensor
// that you have fed or fetched only if it IsSoleOwner.
class GrpcSession {
 public:
  struct Step {
    std::vector<std::pair<std::string, Tensor>> feeds;
    std::vector<std::string> fetches;
    std::vector<std::string> targets;
    // Its `timeout_in_ms` takes the place of the session's timeout.
    tensorflow::RunOptions options;
  };
  struct Outputs {
    std::vector<Tensor> tensors;  // One for each fetch, in order.
    tensorflow::RunMetadata metadata;
  };
  // All that the parts of one partial run will feed, fetch and run.
  struct PartialRunSpec {
    std::vector<std::string> feeds;
    std::vector<std::string> fetches;
    std::vector<std::string> targets;
  };
  enum class Callable : int64_t {};

  // `target` is "grpc://host:port". Waits for the master, and for the tasks that the config's
  // `device_filters` allow, to come up.
  static absl::StatusOr<std::unique_ptr<GrpcSession>> Create(
      std::string_view target, tensorflow::GraphDef graph,
      const tensorflow::ConfigProto& config = {});
  // Over mutual TLS. If either end refuses the other's certificate, the master counts as not yet
  // up, so set a timeout. A bad file gives INVALID_ARGUMENT.
  static absl::StatusOr<std::unique_ptr<GrpcSession>> Create(std::string_view target,
                                                             tensorflow::GraphDef graph,
                                                             const tensorflow::ConfigProto& config,
                                                             const TlsOptions& tls);

  // Closes all sessions of that master, and empties these containers (with none, the default one)
  // on the tasks that the config's `device_filters` allow. Waits for the master to come up.
  static absl::Status Reset(std::string_view target, absl::Span<const std::string> containers = {},
                            const tensorflow::ConfigProto& config = {});
  static absl::Status Reset(std::string_view target, absl::Span<const std::string> containers,
                            const tensorflow::ConfigProto& config, const TlsOptions& tls);

  GrpcSession(const GrpcSession&) = delete;
  GrpcSession& operator=(const GrpcSession&) = delete;
  // Closes the session. No other call may be under way.
  ~GrpcSession();

  // What the tasks call this session in their logs and errors.
  const std::string& handle() const { return handle_; }

  // Adds nodes and functions. A failure on the master changes nothing.
  absl::Status Extend(tensorflow::GraphDef graph);

  // An error arrives whole, however long it is.
  absl::StatusOr<Outputs> Run(const Step& step);

  // Gives the handle of a step that is run in parts. It ends with its last feed and fetch.
  absl::StatusOr<std::string> PartialRunSetup(const PartialRunSpec& spec);
  absl::StatusOr<Outputs> PartialRun(std::string_view partial_run, const Step& part);

  // A step prepared once, whose feeds and fetches go by position. The network cuts the errors of
  // its runs at 3 KiB.
  absl::StatusOr<Callable> MakeCallable(const tensorflow::CallableOptions& options);
  absl::StatusOr<Outputs> RunCallable(Callable callable, absl::Span<const Tensor> feeds);
  absl::Status ReleaseCallable(Callable callable);

  absl::StatusOr<std::vector<tensorflow::DeviceAttributes>> ListDevices();

  // Ends the steps that other threads wait for with CANCELLED, even if the master does not answer,
  // for which it waits a minute at most. Later calls give FAILED_PRECONDITION, but Close gives OK.
  absl::Status Close();

 private:
  // Checked here, because a stock master ignores the timeout and dies of too few feeds.
  struct CallableLimits {
    int num_feeds = 0;
    int64_t timeout_ms = 0;
  };

  // `tls` may be null.
  static absl::StatusOr<std::unique_ptr<GrpcSession>> Open(std::string_view target,
                                                           tensorflow::GraphDef graph,
                                                           const tensorflow::ConfigProto& config,
                                                           const TlsOptions* tls);
  GrpcSession(std::unique_ptr<MasterStub> master, std::string handle, int64_t graph_version);

  template <typename Request>
  absl::StatusOr<Request> NewRequest();
  absl::StatusOr<Outputs> RunStep(const Step& step, std::string_view partial_run);

  const std::unique_ptr<MasterStub> master_;
  const std::string handle_;

  // Held while the master extends, because each request names the version that the last one gave.
  Mutex extend_mu_ ABSL_ACQUIRED_BEFORE(mu_);
  int64_t graph_version_ ABSL_GUARDED_BY(extend_mu_);

  Mutex mu_;
  bool closed_ ABSL_GUARDED_BY(mu_) = false;
  absl::flat_hash_map<Callable, CallableLimits> callables_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_GRPC_SESSION_H_
