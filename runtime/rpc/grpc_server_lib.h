#ifndef TENSORD_RUNTIME_RPC_GRPC_SERVER_LIB_H_
#define TENSORD_RUNTIME_RPC_GRPC_SERVER_LIB_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tensord/protobuf/config.pb.h"
#include "tensord/runtime/core/fault_options.h"
#include "tensord/runtime/master.h"
#include "tensord/runtime/restart/state_options.h"
#include "tensord/runtime/rpc/tls_options.h"

namespace tensord {

class PortOffer;
class StateKeeper;

// One task: a master and a worker on one port.
class GrpcServer {
 public:
  static constexpr int kMaxCpuDevices = 1024;

  struct Options {
    // `default_session_config` is the base of each session's config. Its `device_count["CPU"]` is
    // the task's number of devices, and its `intra_op_parallelism_threads` the size of its pool.
    tensorflow::ServerDef server;
    // Closes a session whose last call began longer ago than this. Zero means never.
    absl::Duration session_gc = absl::ZeroDuration();
    FaultOptions faults;
    // Without it, all connections are in plain text.
    std::optional<TlsOptions> tls;
    // Serves the status page and metrics, on the same interfaces as the task. 0 picks a free port.
    std::optional<int> http_port;
    // Values as for --allow_from. TENSORD_ALLOW_FROM adds to them.
    std::vector<std::string> allow_from;
    // A job that runs beside the rest, as an evaluator does. Its tasks and the others can reach
    // each other, but a session has those of the other side only if it names their job.
    std::string separate_job;
    // It has no effect on a worker, a chief or an evaluator, except that it waits for a ps more
    // readily.
    StateOptions state;
  };

  // `ops` must outlive the server.
  GrpcServer(const OpRegistry& ops, Options options);
  GrpcServer(const GrpcServer&) = delete;
  GrpcServer& operator=(const GrpcServer&) = delete;
  virtual ~GrpcServer();

  // A task whose address is a loopback one listens only there, and any other on all interfaces.
  // Port 0 picks a free one.
  absl::Status Start();
  // Refuses new steps, and waits until the others have ended and their results have left, for the
  // options' `drain_time` at most. Returns whether they have. Stop must follow. A task that keeps
  // its state then leaves it to its successor, with the steps that only wait.
  bool Drain();
  // Fails the running steps, drops all state and joins the threads.
  void Stop();

  // "grpc://host:port", once started.
  const std::string& target() const { return target_; }

 protected:
  // Start calls this. Override it to change the options, or to give a subclass.
  virtual std::unique_ptr<Master> CreateMaster(MasterEnv env, MasterOptions options);

 private:
  struct Running;

  // All of the task but its ports.
  absl::StatusOr<std::unique_ptr<Running>> Assemble();
  // Likewise, with what its predecessor has left.
  absl::StatusOr<std::unique_ptr<Running>> AssembleWithState();
  bool HandOver();

  const OpRegistry& ops_;
  const Options options_;
  std::string target_;
  std::string interface_;
  std::unique_ptr<StateKeeper> keeper_;  // Null unless it keeps its state.
  std::unique_ptr<PortOffer> port_offer_;
  std::unique_ptr<Running> running_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_GRPC_SERVER_LIB_H_
