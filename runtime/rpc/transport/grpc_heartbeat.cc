#include "tensord/runtime/rpc/transport/grpc_heartbeat.h"

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "tensord/protobuf/worker.pb.h"
#include "tensord/runtime/core/fault_options.h"
#include "tensord/runtime/core/peer_errors.h"

namespace tensord {
namespace {

constexpr char kGetStatus[] = "/tensorflow.WorkerService/GetStatus";
// Stock answers GetStatus on the threads that run its kernels, which may all be busy for minutes.
// A method that does not exist is refused by its network threads, and that shows life as well.
constexpr char kNoSuchMethod[] = "/tensorflow.WorkerService/TensordHeartbeat";

}  // namespace

void GrpcHeartbeat::Beat(absl::Duration timeout, bool is_awaited) {
  // An unanswered heartbeat is a use too, so the count goes on although the steps time out.
  if (!is_awaited && !channel_.in_use()) return;
  int unanswered = 0;
  {
    MutexLock lock(mu_);
    unanswered = unanswered_++;
    if (unanswered > 0 && health_.state != PeerHealth::State::kUnreachable) {
      health_.state = PeerHealth::State::kSilent;
    }
  }
  if (unanswered < kHeartbeatsPerTimeout) {
    CallOptions options;
    options.timeout = timeout;
    channel_.CallRaw(
        unanswered == 0 ? kGetStatus : kNoSuchMethod, options, tensorflow::GetStatusRequest(),
        [self = shared_from_this()](const auto& reply) { self->Note(reply.status()); });
    return;
  }
  const absl::Status why = Unavailable("The task at ", channel_.address(), " has not answered for ",
                                       absl::FormatDuration(timeout),
                                       " (--peer_timeout_seconds). It may be frozen or cut off.");
  LOG(WARNING) << absl::CEscape(why.message());
  Note(why);
  channel_.Drop(why);
}

void GrpcHeartbeat::Note(const absl::Status& outcome) {
  if (absl::IsDeadlineExceeded(outcome) || absl::IsCancelled(outcome)) return;
  MutexLock lock(mu_);
  unanswered_ = 0;  // A refusal needs no count: the other calls fail by themselves.
  if (absl::IsUnavailable(outcome) && !IsPeerStillRunning(outcome)) {
    health_.state = PeerHealth::State::kUnreachable;
    health_.problem = outcome.message();
  } else {
    health_ = {channel_.address(), PeerHealth::State::kAnswering, absl::Now()};
  }
}

PeerHealth GrpcHeartbeat::health() const {
  MutexLock lock(mu_);
  return health_;
}

}  // namespace tensord
