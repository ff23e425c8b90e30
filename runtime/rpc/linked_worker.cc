#include "tensord/runtime/rpc/linked_worker.h"

#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "tensord/runtime/core/peer_errors.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

// How long a step waits to learn whether a task is tensord, and as long again for its link. It is
// also the time between attempts to restore one.
constexpr absl::Duration kProbeTimeout = absl::Seconds(2);
// How long the right task is waited for while another answers at its address. The first is for a
// wait that nothing can cancel. A master goes on asking after the second.
constexpr absl::Duration kProbePatience = absl::Seconds(10);
constexpr absl::Duration kCallPatience = absl::Seconds(30);

}  // namespace

LinkedWorker::LinkedWorker(const GrpcChannel& channel, std::string listed_name, LinkHub& hub)
    : GrpcWorker(channel),
      hub_(hub),
      expected_(std::make_shared<ExpectedTask>(channel, std::move(listed_name))),
      liveness_(std::make_shared<LivenessProbe>(channel)) {}

std::shared_ptr<LinkedWorker> LinkedWorker::Create(const GrpcChannel& channel,
                                                   std::string listed_name, LinkHub& hub) {
  std::shared_ptr<LinkedWorker> worker(new LinkedWorker(channel, std::move(listed_name), hub));
  channel.ExamineErrorsWith([weak = std::weak_ptr(worker)](std::string_view method,
                                                           const Cancellation& cancellation,
                                                           absl::Status error, Done done) {
    const std::shared_ptr<LinkedWorker> self = weak.lock();
    if (!self || IsDerived(error)) return done(std::move(error));
    if (absl::IsUnavailable(error)) return self->ExamineLoss(std::move(error), std::move(done));
    self->ExamineRefusal(method, cancellation, std::move(error), std::move(done));
  });
  return worker;
}

std::optional<Incarnation> LinkedWorker::LinkedDevice() const {
  MutexLock lock(mu_);
  if (!speaks_link_) return std::nullopt;
  return incarnations_.front();
}

std::shared_ptr<Link> LinkedWorker::OpenLink() const {
  const std::optional<Incarnation> device = LinkedDevice();
  return device ? hub_.Find(*device) : nullptr;
}

bool LinkedWorker::IsKnown(Incarnation device) const {
  MutexLock lock(mu_);
  return absl::c_linear_search(incarnations_, device);
}

template <typename Then>
void LinkedWorker::WithLink(const Cancellation& cancellation, Then then) {
  const std::shared_ptr<Link> link = OpenLink();
  const std::optional<Cancellation> attempt = link ? std::nullopt : TryLink();
  if (!attempt) return then(*this, link.get());
  WaitForAny(channel().dialer().network().timer(),
             {*attempt, cancellation, channel().calls().shutdown}, 2 * kProbeTimeout,
             [self = shared_from_this(), ticket = channel().calls().work.Enter(),
              then = std::move(then)]() mutable { then(*self, self->OpenLink().get()); });
}

std::optional<Cancellation> LinkedWorker::TryLink(std::optional<Incarnation> device) {
  std::optional<Cancellation> attempt;
  bool is_first = false;
  bool is_identified = false;
  {
    MutexLock lock(mu_);
    is_identified = device ? absl::c_linear_search(incarnations_, *device) : !incarnations_.empty();
    if (is_identified && !speaks_link_) return std::nullopt;
    is_first = !has_tried_;
    if (attempt_) return is_first ? attempt_ : std::nullopt;
    if (!is_first && !next_attempt_.has_passed()) return std::nullopt;
    attempt_.emplace();
    attempt = attempt_;
  }
  // After a link has broken, the task may have restarted.
  if (is_first && is_identified) {
    OpenAfterStatus(*attempt);
  } else {
    CallOptions options;
    options.timeout = kProbeTimeout;
    AskStatus(options, device, absl::ZeroDuration(),
              [self = shared_from_this(), attempt](const auto& status) {
                status.ok() ? self->OpenAfterStatus(*attempt) : self->EndAttempt(*attempt);
              });
  }
  return is_first ? attempt : std::nullopt;
}

void LinkedWorker::OpenAfterStatus(const Cancellation& attempt) {
  const std::optional<Incarnation> device = LinkedDevice();
  if (!device || hub_.Find(*device)) return EndAttempt(attempt);
  hub_.Open(channel().dialer(), *device,
            [self = shared_from_this(), attempt](const absl::Status& /*outcome*/) {
              self->EndAttempt(attempt);
            });
}

void LinkedWorker::EndAttempt(const Cancellation& attempt) {
  {
    MutexLock lock(mu_);
    attempt_.reset();
    has_tried_ = true;
    next_attempt_ = Deadline(kProbeTimeout);
  }
  attempt.Cancel(Cancelled("The attempt is over"));
}

void LinkedWorker::AwaitDevice(Incarnation device, Done done) {
  if (IsKnown(device)) return done(absl::OkStatus());
  CallOptions options;
  options.timeout = kProbeTimeout;
  options.wait_for_task = true;
  AskStatus(options, device, kProbePatience,
            [done = std::move(done)](const auto& /*status*/) mutable { done(absl::OkStatus()); });
}

void LinkedWorker::PrepareLink(Incarnation device, Done done) {
  if (hub_.Find(device)) return done(absl::OkStatus());
  AwaitDevice(device, [self = shared_from_this(), device,
                       done = std::move(done)](const absl::Status& /*ok*/) mutable {
    if (!self->IsKnown(device)) return done(absl::OkStatus());
    self->WithLink({}, [done = std::move(done)](LinkedWorker& /*self*/, Link* /*link*/) mutable {
      done(absl::OkStatus());
    });
  });
}

std::shared_ptr<TensorLink> LinkedWorker::FindLink(Incarnation device) {
  std::shared_ptr<Link> link = hub_.Find(device);
  if (!link) TryLink(device);
  // The task has opened it, and may leave before this one has had reason to call.
  if (link && link->may_leave() && !IsKnown(device)) {
    Learn(link->peer().incarnations, /*speaks_link=*/true, &*link->peer().restarts);
  }
  return link;
}

RestartingPeer::Life LinkedWorker::life() const {
  MutexLock lock(mu_);
  return {incarnations_.empty() ? 0 : incarnations_.front(), kills_};
}

// An attempt from while the task was away may be about to fail, so there are two.
void LinkedWorker::Relink(Done done) {
  const auto attempt = [](LinkedWorker& self, auto then) {
    {
      MutexLock lock(self.mu_);
      self.has_tried_ = false;
    }
    self.WithLink({}, std::move(then));
  };
  attempt(*this, [attempt, done = std::move(done)](LinkedWorker& self, Link* link) mutable {
    if (link != nullptr) return done(absl::OkStatus());
    attempt(self, [done = std::move(done)](LinkedWorker& /*self*/, Link* /*link*/) mutable {
      done(absl::OkStatus());
    });
  });
}

void LinkedWorker::OnLinkLost(Incarnation device, const absl::Status& why,
                              absl::AnyInvocable<void(bool)> done) {
  if (absl::IsDeadlineExceeded(why)) {
    channel().subchannel()->Drop(
        NotAnswering(channel().address(), channel().dialer().network().peer_timeout()));
    return done(false);
  }
  liveness_->Ask(device,
                 [self = shared_from_this(), why, done = std::move(done)](bool is_running) mutable {
                   if (!is_running) self->channel().ReportUnreachable(why);
                   done(is_running);
                 });
}

void LinkedWorker::GetStatus(const CallOptions& options, tf::GetStatusRequest request,
                             DoneWith<tf::GetStatusResponse> done) {
  // The wrong task would not know the sessions of a report or a question.
  if (!request.tensord_abandoned_sessions().empty() ||
      !request.tensord_sessions_in_doubt().empty()) {
    return GrpcWorker::GetStatus(options, std::move(request), std::move(done));
  }
  const bool has_timeout = options.timeout != absl::InfiniteDuration();
  AskStatus(options, std::nullopt, has_timeout ? absl::ZeroDuration() : kCallPatience,
            std::move(done));
}

void LinkedWorker::CreateWorkerSession(const CallOptions& options,
                                       tf::CreateWorkerSessionRequest request,
                                       DoneWith<tf::CreateWorkerSessionResponse> done) {
  expected_->AcceptLastAnswer();
  GrpcWorker::CreateWorkerSession(options, std::move(request), std::move(done));
}

// The link comes first, or the task would open a second one for the graph's receives.
void LinkedWorker::RegisterGraph(const CallOptions& options, tf::RegisterGraphRequest request,
                                 DoneWith<tf::RegisterGraphResponse> done) {
  WithLink(options.cancellation, [options, request = std::move(request), done = std::move(done)](
                                     LinkedWorker& self, Link* /*link*/) mutable {
    self.GrpcWorker::RegisterGraph(
        options, std::move(request),
        [expected = self.expected_, done = std::move(done)](auto response) mutable {
          if (response.ok()) expected->AcceptLastAnswer();
          done(std::move(response));
        });
  });
}

void LinkedWorker::CleanupGraph(const CallOptions& options, tf::CleanupGraphRequest request,
                                DoneWith<tf::CleanupGraphResponse> done) {
  const std::shared_ptr<Link> link = OpenLink();
  if (!link) return GrpcWorker::CleanupGraph(options, std::move(request), std::move(done));
  link->client().CleanupGraph(options, request.step_id(),
                              [done = std::move(done)](const absl::Status& status) mutable {
                                status.ok() ? done(tf::CleanupGraphResponse()) : done(status);
                              });
}

void LinkedWorker::RunGraph(const CallOptions& options, const RunGraphRequestWrapper& request,
                            RunGraphResponseWrapper& response, Done done) {
  // RegisterGraph has waited for the link. If that has broken since, the step does not wait.
  if (const std::shared_ptr<Link> link = OpenLink()) {
    return link->RunGraph(options, request, response, std::move(done));
  }
  TryLink();
  GrpcWorker::RunGraph(options, request, response, std::move(done));
}

void LinkedWorker::RecvTensor(const CallOptions& options, tf::RecvTensorRequest request,
                              DoneWith<ReceivedTensor> done) {
  WithLink(options.cancellation, [options, request = std::move(request), done = std::move(done)](
                                     LinkedWorker& self, Link* link) mutable {
    if (link != nullptr)
      return link->client().RecvTensor(options, std::move(request), std::move(done));
    self.GrpcWorker::RecvTensor(options, std::move(request), std::move(done));
  });
}

void LinkedWorker::FetchHandles(const CallOptions& options, uint64_t context_id, Handles handles,
                                DoneWith<std::vector<Tensor>> done) {
  WithLink(options.cancellation, [options, context_id, handles = std::move(handles),
                                  done = std::move(done)](LinkedWorker& self, Link* link) mutable {
    if (link != nullptr) {
      return link->client().FetchHandles(options, context_id, std::move(handles), std::move(done));
    }
    self.GrpcWorker::FetchHandles(options, context_id, std::move(handles), std::move(done));
  });
}

void LinkedWorker::AskStatus(const CallOptions& options, std::optional<Incarnation> device,
                             absl::Duration patience, DoneWith<tf::GetStatusResponse> done) {
  const Cancellation dropped = channel().subchannel()->dropped();
  expected_->GetStatus(
      options, device, patience,
      [self = shared_from_this(), options, dropped, done = std::move(done)](auto status) mutable {
        const bool waits_for_ever =
            options.wait_for_task && options.timeout == absl::InfiniteDuration() &&
            !options.cancellation.cancelled() && !self->channel().calls().shutdown.cancelled();
        // The task may yet come back, perhaps on another host.
        if (absl::IsUnavailable(status.status()) && dropped.cancelled() && waits_for_ever) {
          return self->GetStatus(options, {}, std::move(done));
        }
        if (status.ok()) self->Learn(*status);
        done(std::move(status));
      });
}

void LinkedWorker::Learn(const tf::GetStatusResponse& status) {
  std::vector<Incarnation> incarnations;
  for (const tf::DeviceAttributes& device : status.device_attributes()) {
    incarnations.push_back(device.incarnation());
  }
  Learn(std::move(incarnations), status.tensord_link_version() == kLinkVersion,
        status.has_tensord_restarts() ? &status.tensord_restarts() : nullptr);
}

void LinkedWorker::Learn(std::vector<Incarnation> incarnations, bool speaks_link,
                         const tf::TensordRestarts* restarts) {
  MutexLock lock(mu_);
  speaks_link_ = speaks_link && !incarnations.empty();
  if (restarts == nullptr || incarnations.empty()) {
    keeps_ = Keeps::kNothing;
  } else {
    keeps_ = restarts->takes_snapshots() ? Keeps::kSnapshots : Keeps::kState;
    kills_ = restarts->kills();
  }
  if (incarnations != incarnations_) has_tried_ = false;
  incarnations_ = std::move(incarnations);
}

// Only tensord hangs up on a silent task, so a stock one needs no probe.
void LinkedWorker::ExamineLoss(absl::Status error, Done done) {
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
void LinkedWorker::ExamineRefusal(std::string_view method, const Cancellation& cancellation,
                                  absl::Status error, Done done) {
  const bool is_fetch = absl::EndsWith(method, "/RecvTensor") || absl::EndsWith(method, "/Enqueue");
  const bool may_be_astray = absl::IsAborted(error) || absl::IsInvalidArgument(error);
  if (!is_fetch || !may_be_astray) return done(std::move(error));
  CallOptions options(cancellation);
  options.timeout = kProbeTimeout;
  const Cancellation dropped = channel().subchannel()->dropped();
  AskStatus(
      options, std::nullopt, kCallPatience,
      [dropped, error = std::move(error), done = std::move(done)](const auto& status) mutable {
        done(status.ok() && IsPeerStillRunning(dropped.status()) ? absl::OkStatus() : error);
      });
}

}  // namespace tensord
