#include "tensord/runtime/rpc/transport/liveness_probe.h"

#include "absl/algorithm/container.h"
#include "tensord/protobuf/worker.pb.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

// A task that has died refuses at once. This is for one whose host has gone with it.
constexpr absl::Duration kTimeout = absl::Seconds(2);

}  // namespace

void LivenessProbe::Ask(Incarnation device, absl::AnyInvocable<void(bool)> done) {
  {
    MutexLock lock(mu_);
    auto& waiting = waiting_[device];
    waiting.push_back(std::move(done));
    if (waiting.size() > 1) return;
  }
  const GrpcChannel channel =
      channel_.Sibling();  // It knows the addresses, if the resolver is down.
  CallOptions options;
  options.timeout = kTimeout;
  channel.Call<tf::GetStatusResponse>(
      "/tensorflow.WorkerService/GetStatus", options, tf::GetStatusRequest(),
      [self = shared_from_this(), channel, options, device](const auto& status) {
        const auto is_meant = [&](const auto& each) { return each.incarnation() == device; };
        if (!status.ok() || absl::c_none_of(status->device_attributes(), is_meant)) {
          return self->Answer(device, false);
        }
        // A task that is stopping says so before it looks for the graph.
        channel.CallRaw("/tensorflow.WorkerService/RunGraph", options, tf::RunGraphRequest(),
                        [self, device](const auto& reply) {
                          self->Answer(device, !absl::IsUnavailable(reply.status()) &&
                                                   !absl::IsDeadlineExceeded(reply.status()));
                        });
      });
}

void LivenessProbe::Answer(Incarnation device, bool is_running) {
  std::vector<absl::AnyInvocable<void(bool)>> waiting;
  {
    MutexLock lock(mu_);
    waiting = std::move(waiting_.extract(device).mapped());
  }
  for (auto& done : waiting) done(is_running);
}

}  // namespace tensord
