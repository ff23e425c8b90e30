#include "tensord/runtime/rpc/grpc_remote_worker.h"

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "grpcpp/alarm.h"
#include "tensord/platform/thread_loan.h"
#include "tensord/runtime/core/peer_errors.h"
#include "tensord/runtime/eager/eager_peer.h"
#include "tensord/runtime/rpc/coding/grpc_tensor_coding.h"
#include "tensord/runtime/rpc/transport/expected_task.h"
#include "tensord/runtime/rpc/transport/grpc_heartbeat.h"
#include "tensord/runtime/rpc/transport/grpc_link.h"
#include "tensord/runtime/rpc/transport/liveness_probe.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

// How long registering a graph waits to learn whether a sender is tensord.
constexpr absl::Duration kProbeTimeout = absl::Seconds(2);
// How long the right task is waited for while another answers at its address. The first is for a
// wait that nothing can cancel. A master goes on asking after the second.
constexpr absl::Duration kProbePatience = absl::Seconds(10);
constexpr absl::Duration kCallPatience = absl::Seconds(30);
constexpr absl::Duration kAckTimeout = absl::Seconds(10);
// A request with larger feeds takes a call of its own, where it holds up no other step.
constexpr size_t kMaxLinkedRequestBytes = size_t{4} << 20;

// Ends once the other task has acted on all that the link was given so far. It does so in order,
// so its refusal of an empty call tells.
void AwaitDelivery(Link& link, const CallOptions& options, Done done) {
  const Cancellation wait;
  auto deadline = std::make_unique<grpc::Alarm>();
  if (options.timeout != absl::InfiniteDuration()) {
    deadline->Set(absl::ToChronoTime(absl::Now() + options.timeout), [wait](bool has_passed) {
      if (has_passed) wait.Cancel(DeadlineExceeded("The task did not answer on its link"));
    });
  }
  link.RunGraph(wait, {},
                [propagation = options.cancellation.Propagate(wait), deadline = std::move(deadline),
                 done = std::move(done)](const auto& reply) mutable { done(reply.status()); });
}

// WorkerService and EagerService as they are on the wire.
class PlainWorker : public WorkerInterface, public EagerPeer {
 public:
  explicit PlainWorker(GrpcChannel channel) : channel_(std::move(channel)) {}

#define TENSORD_CALL(Name)                                                                \
  TENSORD_METHOD(Name) override {                                                         \
    channel_.Call("/tensorflow.WorkerService/" #Name, options, request, std::move(done)); \
  }
  TENSORD_PLAIN_WORKER_METHODS(TENSORD_CALL)
#undef TENSORD_CALL

  std::unique_ptr<MutableRunGraphRequestWrapper> NewRunGraphRequest() const override {
    return std::make_unique<OwnedProtoMessage<tf::RunGraphRequest>>();
  }
  std::unique_ptr<RunGraphResponseWrapper> NewRunGraphResponse() const override {
    return std::make_unique<OwnedProtoMessage<tf::RunGraphResponse>>();
  }

  void RunGraph(const CallOptions& options, const RunGraphRequestWrapper& request,
                RunGraphResponseWrapper& response, Done done) override {
    const absl::StatusOr<const tf::RunGraphRequest*> proto = request.ToProto();
    if (!proto.ok()) return done(proto.status());
    SendRunGraph(options, **proto, [&response, done = std::move(done)](auto answer) mutable {
      done(answer.ok() ? response.FromProto(*std::move(answer)) : answer.status());
    });
  }

  void RecvTensor(const CallOptions& options, tf::RecvTensorRequest request,
                  DoneWith<ReceivedTensor> done) override {
    channel_.CallRaw("/tensorflow.WorkerService/RecvTensor", options, request,
                     [channel = channel_, id = request.request_id(),
                      done = std::move(done)](absl::StatusOr<grpc::ByteBuffer>&& bytes) mutable {
                       auto decoded =
                           bytes.ok() ? DecodeRecvTensorResponse(*bytes) : bytes.status();
                       if (!decoded.ok()) return done(decoded.status());
                       bytes->Clear();
                       if (decoded->require_ack) Acknowledge(channel, id);
                       done(std::move(decoded->tensor));
                     });
  }

  void Enqueue(const CallOptions& options, const tf::eager::EnqueueRequest& request,
               DoneWith<tf::eager::EnqueueResponse> done) override {
    channel_.Call("/tensorflow.eager.EagerService/Enqueue", options, request, std::move(done));
  }

 protected:
  const GrpcChannel& channel() const { return channel_; }

  virtual void SendRunGraph(const CallOptions& options, const tf::RunGraphRequest& request,
                            DoneWith<tf::RunGraphResponse> done) {
    channel_.Call("/tensorflow.WorkerService/RunGraph", options, request, std::move(done));
  }

 private:
  // If this is lost, the sender frees its copy at the end of the step.
  static void Acknowledge(const GrpcChannel& channel, int64_t request_id) {
    tf::MarkRecvFinishedRequest request;
    request.set_request_id(request_id);
    CallOptions options;
    options.timeout = kAckTimeout;
    channel.CallRaw("/tensorflow.WorkerService/MarkRecvFinished", options, request,
                    [](const auto& /*response*/) {});
  }

  const GrpcChannel channel_;
};

}  // namespace

// Learns from GetStatus whether the task is tensord. That holds for one incarnation only, as the
// task may restart as stock.
class LinkedWorker final : public PlainWorker, public std::enable_shared_from_this<LinkedWorker> {
 public:
  LinkedWorker(const std::string& address, std::string listed_name,
               const std::shared_ptr<OutgoingCalls>& calls, LinkHub& hub, SocketLinks* sockets)
      : PlainWorker(GrpcChannel(address, calls)),
        hub_(hub),
        sockets_(sockets),
        expected_(std::make_shared<ExpectedTask>(channel(), std::move(listed_name))),
        liveness_(std::make_shared<LivenessProbe>(address, calls)) {}

  // Call it first.
  void ExamineErrors() {
    channel().ExamineErrorsWith([weak = weak_from_this()](std::string_view method,
                                                          const Cancellation& cancellation,
                                                          absl::Status error, Done done) {
      const std::shared_ptr<LinkedWorker> self = weak.lock();
      if (!self || IsDerived(error)) return done(std::move(error));
      if (absl::IsUnavailable(error)) return self->ExamineLoss(std::move(error), std::move(done));
      self->ExamineRefusal(method, cancellation, std::move(error), std::move(done));
    });
  }

  // The device by which its link is known, if the task is tensord.
  std::optional<Incarnation> LinkedDevice() {
    MutexLock lock(mu_);
    if (!speaks_link_) return std::nullopt;
    return incarnations_.front();
  }

  LivenessProbe& liveness() const { return *liveness_; }

  void Beat(absl::Duration timeout) {
    const std::shared_ptr<Link> link = KnownLink();
    heartbeat_->Beat(timeout, link && link->has_calls());
  }

  PeerHealth Health() {
    PeerHealth health = heartbeat_->health();
    health.linked = KnownLink() != nullptr;
    return health;
  }

  void GetStatus(const CallOptions& options, tf::GetStatusRequest request,
                 DoneWith<tf::GetStatusResponse> done) override {
    // No one reads the answer to a report, and the wrong task would not know its sessions.
    if (!request.tensord_abandoned_sessions().empty()) {
      return PlainWorker::GetStatus(options, std::move(request), std::move(done));
    }
    const bool has_timeout = options.timeout != absl::InfiniteDuration();
    AskStatus(options, std::nullopt, has_timeout ? absl::ZeroDuration() : kCallPatience,
              std::move(done));
  }

  TENSORD_METHOD(CreateWorkerSession) override {
    expected_->AcceptLastAnswer();
    PlainWorker::CreateWorkerSession(options, std::move(request), std::move(done));
  }

  TENSORD_METHOD(RegisterGraph) override {
    PlainWorker::RegisterGraph(
        options, std::move(request),
        [expected = expected_, done = std::move(done)](auto response) mutable {
          if (response.ok()) expected->AcceptLastAnswer();
          done(std::move(response));
        });
  }

  // A call of its own could overtake the step's RunGraph. Only a step whose id will be used again
  // waits for it.
  TENSORD_METHOD(CleanupGraph) override {
    const std::shared_ptr<Link> link = CurrentLink();
    if (!link) return PlainWorker::CleanupGraph(options, std::move(request), std::move(done));
    link->CleanupGraph(request.step_id());
    if (options.one_way) return done(tf::CleanupGraphResponse());
    AwaitDelivery(*link, options, [done = std::move(done)](const absl::Status& status) mutable {
      if (!status.ok()) return done(status);
      done(tf::CleanupGraphResponse());
    });
  }

  void PrepareLink(Incarnation device, Done done) override {
    if (hub_.Find(device) || IsStock(device)) return done(absl::OkStatus());
    Probe(device, kProbePatience, std::move(done));
  }

  std::shared_ptr<TensorLink> FindLink(Incarnation device) override {
    std::shared_ptr<Link> link = hub_.Find(device);
    if (!link && !IsStock(device)) ProbeNowAndThen(device);
    return link;
  }

 private:
  void SendRunGraph(const CallOptions& options, const tf::RunGraphRequest& request,
                    DoneWith<tf::RunGraphResponse> done) override {
    const bool fits = request.store_errors_in_response_body() &&
                      options.timeout == absl::InfiniteDuration() &&
                      request.ByteSizeLong() <= kMaxLinkedRequestBytes;
    const std::shared_ptr<Link> link = fits ? CurrentLink() : nullptr;
    if (!link) return PlainWorker::SendRunGraph(options, request, std::move(done));
    link->RunGraph(options.cancellation, request, std::move(done));
  }

  std::shared_ptr<Link> CurrentLink() {
    const std::optional<Incarnation> device = LinkedDevice();
    if (!device) return nullptr;
    std::shared_ptr<Link> link = hub_.Find(*device);
    if (!link) ProbeNowAndThen(*device);
    return link;
  }

  // Unlike CurrentLink, it restores none.
  std::shared_ptr<Link> KnownLink() {
    const std::optional<Incarnation> device = LinkedDevice();
    return device ? hub_.Find(*device) : nullptr;
  }

  // As ExpectedTask::GetStatus, and it learns from the answer.
  void AskStatus(const CallOptions& options, std::optional<Incarnation> device,
                 absl::Duration patience, DoneWith<tf::GetStatusResponse> done) {
    const Cancellation lost = channel().connection()->lost;
    expected_->GetStatus(
        options, device, patience,
        [self = shared_from_this(), options, lost, done = std::move(done)](auto status) mutable {
          if (!options.cancellation.cancelled()) self->heartbeat_->Note(status.status());
          // The task may yet come back, perhaps on another host.
          if (absl::IsUnavailable(status.status()) && lost.cancelled() &&
              self->WaitsForEver(options)) {
            return self->GetStatus(options, {}, std::move(done));
          }
          if (!status.ok()) return done(std::move(status));
          self->Learn(*status,
                      [status, done = std::move(done)]() mutable { done(std::move(status)); });
        });
  }

  // Only tensord hangs up on a silent task, so a stock one needs no probe.
  void ExamineLoss(absl::Status error, Done done) {
    const std::optional<Incarnation> device = LinkedDevice();
    if (!device || IsPeerStillRunning(error)) return done(std::move(error));
    liveness_->Ask(
        *device, [error = std::move(error), done = std::move(done)](bool is_running) mutable {
          done(is_running ? AsPeerStillRunning(WithSuffix(error, ". That task is still running."))
                          : error);
        });
  }

  // An eager context makes these calls without a GetStatus before them. If the wrong task has
  // refused one, the right one has yet to get it.
  void ExamineRefusal(std::string_view method, const Cancellation& cancellation, absl::Status error,
                      Done done) {
    const bool is_fetch =
        absl::EndsWith(method, "/RecvTensor") || absl::EndsWith(method, "/Enqueue");
    const bool may_be_astray = absl::IsAborted(error) || absl::IsInvalidArgument(error);
    if (!is_fetch || !may_be_astray) return done(std::move(error));
    CallOptions options(cancellation);
    options.timeout = kProbeTimeout;
    const Cancellation lost = channel().connection()->lost;
    AskStatus(options, std::nullopt, kCallPatience,
              [lost, error = std::move(error), done = std::move(done)](const auto& status) mutable {
                done(status.ok() && IsPeerStillRunning(lost.status()) ? absl::OkStatus() : error);
              });
  }

  bool WaitsForEver(const CallOptions& options) const {
    return options.wait_for_task && options.timeout == absl::InfiniteDuration() &&
           !options.cancellation.cancelled() && !channel().calls().shutdown.cancelled();
  }

  bool IsStock(Incarnation device) {
    MutexLock lock(mu_);
    return !speaks_link_ && absl::c_linear_search(incarnations_, device);
  }

  // `then` runs once there is a link, if there is to be one.
  void Learn(const tf::GetStatusResponse& status, absl::AnyInvocable<void()> then) {
    LinkEnd peer;
    for (const tf::DeviceAttributes& device : status.device_attributes()) {
      peer.task = TaskOfDevice(device.name());
      peer.incarnations.push_back(device.incarnation());
    }
    const bool speaks_link =
        status.tensord_link_version() == kLinkVersion && !peer.incarnations.empty();
    channel().UseHttp2Client(!speaks_link);
    const bool lacks_link = speaks_link && !hub_.Find(peer.incarnations.front());
    {
      MutexLock lock(mu_);
      incarnations_ = peer.incarnations;
      speaks_link_ = speaks_link;
      if (lacks_link) {
        awaiting_link_.push_back(std::exchange(then, nullptr));
        if (awaiting_link_.size() > 1) return;  // Concurrent sessions open one link.
      }
    }
    if (then) return then();
    if (sockets_ == nullptr) return FinishOpening(std::move(peer));
    sockets_->Open(channel().address(), peer,
                   [self = shared_from_this(), peer](const absl::Status& /*outcome*/) mutable {
                     self->FinishOpening(std::move(peer));
                   });
  }

  // Falls back on a gRPC stream, which passes wherever GetStatus did.
  void FinishOpening(LinkEnd peer) {
    if (!hub_.Find(peer.incarnations.front())) OpenLink(hub_, channel(), std::move(peer));
    std::vector<absl::AnyInvocable<void()>> waiting;
    {
      MutexLock lock(mu_);
      waiting.swap(awaiting_link_);
    }
    for (auto& then : waiting) then();
  }

  void Probe(Incarnation device, absl::Duration patience, Done done) {
    CallOptions options;
    options.timeout = kProbeTimeout;
    options.wait_for_task = true;
    AskStatus(options, device, patience,
              [done = std::move(done)](const auto& /*status*/) mutable { done(absl::OkStatus()); });
  }

  // Restores a link that broke although the task lives on.
  void ProbeNowAndThen(Incarnation device) {
    {
      MutexLock lock(mu_);
      const absl::Time now = absl::Now();
      if (absl::AbsDuration(now - last_probe_) < kProbeTimeout) return;
      last_probe_ = now;
    }
    Probe(device, absl::ZeroDuration(), [](const absl::Status& /*ok*/) {});
  }

  LinkHub& hub_;
  SocketLinks* const sockets_;
  const std::shared_ptr<ExpectedTask> expected_;
  const std::shared_ptr<LivenessProbe> liveness_;
  const std::shared_ptr<GrpcHeartbeat> heartbeat_ = std::make_shared<GrpcHeartbeat>(channel());
  Mutex mu_;
  std::vector<absl::AnyInvocable<void()>> awaiting_link_ ABSL_GUARDED_BY(mu_);
  std::vector<Incarnation> incarnations_ ABSL_GUARDED_BY(mu_);
  bool speaks_link_ ABSL_GUARDED_BY(mu_) = false;
  absl::Time last_probe_ ABSL_GUARDED_BY(mu_);
};

void GrpcRemoteWorkers::Expect(const TaskAddresses& cluster) {
  for (const auto& [task, address] : cluster) tasks_by_address_[address] = task;
}

std::shared_ptr<WorkerInterface> GrpcRemoteWorkers::Dial(const std::string& address, LinkHub& hub,
                                                         SocketLinks* sockets) {
  MutexLock lock(mu_);
  if (std::shared_ptr<WorkerInterface> known = workers_[address].lock()) return known;
  absl::erase_if(workers_, [](const auto& worker) { return worker.second.expired(); });
  const auto listed = tasks_by_address_.find(address);
  auto worker = std::make_shared<LinkedWorker>(
      address, listed == tasks_by_address_.end() ? "" : listed->second, calls_, hub, sockets);
  worker->ExamineErrors();
  workers_[address] = worker;
  return worker;
}

void GrpcRemoteWorkers::ProbeLostPeer(Incarnation device, absl::AnyInvocable<void(bool)> done) {
  for (const auto& worker : InUse()) {
    if (worker->LinkedDevice() == device) return worker->liveness().Ask(device, std::move(done));
  }
  done(false);
}

void GrpcRemoteWorkers::Beat(absl::Duration timeout) {
  const NoThreadLoans only_heartbeats;
  for (const auto& worker : InUse()) worker->Beat(timeout);
}

std::vector<PeerHealth> GrpcRemoteWorkers::Health() {
  std::vector<PeerHealth> peers;
  for (const auto& worker : InUse()) peers.push_back(worker->Health());
  return peers;
}

std::vector<std::shared_ptr<LinkedWorker>> GrpcRemoteWorkers::InUse() {
  std::vector<std::shared_ptr<LinkedWorker>> in_use;
  MutexLock lock(mu_);
  for (const auto& [address, weak] : workers_) {
    if (auto worker = weak.lock()) in_use.push_back(std::move(worker));
  }
  return in_use;
}

}  // namespace tensord
