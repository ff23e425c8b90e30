#ifndef TENSORD_RUNTIME_RPC_TRANSPORT_LIVENESS_PROBE_H_
#define TENSORD_RUNTIME_RPC_TRANSPORT_LIVENESS_PROBE_H_

#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "tensord/lib/framework/device.h"
#include "tensord/runtime/rpc/transport/grpc_channel.h"

namespace tensord {

// A connection that breaks says little about the task at its other end, which also hangs up when
// this one has been paused or cut off. So that task is asked, on a new connection. Thread-safe.
class LivenessProbe : public std::enable_shared_from_this<LivenessProbe> {
 public:
  explicit LivenessProbe(GrpcChannel channel) : channel_(std::move(channel)) {}

  // `done` learns within a few seconds whether a task with that device answers, and takes steps.
  void Ask(Incarnation device, absl::AnyInvocable<void(bool)> done);

 private:
  void Answer(Incarnation device, bool is_running);

  const GrpcChannel channel_;
  Mutex mu_;
  // The calls that fail together share one probe.
  std::map<Incarnation, std::vector<absl::AnyInvocable<void(bool)>>> waiting_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TRANSPORT_LIVENESS_PROBE_H_
