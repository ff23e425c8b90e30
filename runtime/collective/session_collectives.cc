#include "tensord/runtime/collective/session_collectives.h"

#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "tensord/lib/framework/rendezvous.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/runtime/collective/ring.h"
#include "tensord/runtime/core/request_id.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

// No member ever puts it, so a wait for it ends when that member does.
constexpr int64_t kNeverSent = -1;

std::string ReductionOf(const Collective& collective) {
  constexpr std::string_view kMerges[] = {"Add", "Mul", "Min", "Max"};
  return absl::StrCat(kMerges[static_cast<int>(collective.merge)],
                      collective.divides ? "/Div" : "/Id");
}

// Another member of an execution.
struct Peer {
  void Take(int64_t message, const Cancellation& cancellation, DoneWith<Tensor> done) const {
    tf::RecvTensorRequest request;
    request.set_rendezvous_key(MailAddress{mailbox_id, message}.Key());
    request.set_request_id(NewRequestId());
    worker->RecvTensor(CallOptions(cancellation), std::move(request),
                       [device = device, is_derived = in_same_step,
                        done = std::move(done)](absl::StatusOr<ReceivedTensor> received) mutable {
                         if (received.ok()) return done(std::move(received->value));
                         const absl::Status lost = WithPrefix(
                             absl::StrCat("Lost the collective's member on ", device, ": "),
                             received.status());
                         done(is_derived && absl::IsAborted(lost) ? AsDerived(lost) : lost);
                       });
  }

  std::string device;
  std::shared_ptr<WorkerInterface> worker;
  MailboxId mailbox_id = 0;
  bool in_same_step = false;  // If so, our master hears of its failure at first hand.
};

}  // namespace

// One device's part in one execution. Every failure cancels `stop_`, which ends all its waits.
class SessionCollectives::Member : public std::enable_shared_from_this<Member> {
 public:
  Member(Options options, Timer& timer, ThreadPool& pool, Collective collective,
         DoneWith<Tensor> done)
      : options_(std::move(options)),
        timer_(timer),
        pool_(pool),
        mailbox_id_(options_.mailboxes->Open()),
        collective_(std::move(collective)),
        done_(std::move(done)) {}

  void Start(const Context& context, const tf::TensordAttempt* attempt, Resolver& resolver) {
    on_stop_ = stop_.OnCancel([mailboxes = options_.mailboxes, mailbox_id = mailbox_id_](
                                  const absl::Status& why) { mailboxes->Close(mailbox_id, why); });
    on_step_cancelled_ = context.step().cancellation.Propagate(stop_);
    if (const absl::Duration limit = collective_.timeout; limit != absl::InfiniteDuration()) {
      timeout_ = timer_.After(limit, [stop = stop_, limit] {
        stop.Cancel(DeadlineExceeded("Collective has timed out after ", absl::FormatDuration(limit),
                                     " waiting for other workers."));
      });
    }
    resolver.Resolve(
        context.device(), Request(context, attempt), stop_,
        [self = shared_from_this()](const absl::StatusOr<tf::CompleteInstanceResponse>& members) {
          const absl::Status started = members.ok() ? self->Exchange(*members) : members.status();
          if (!started.ok()) self->Finish(started);
        });
  }

 private:
  tf::CompleteInstanceRequest Request(const Context& context,
                                      const tf::TensordAttempt* attempt) const {
    tf::CompleteInstanceRequest request;
    request.set_name(collective_.node_name);
    request.set_type(static_cast<int32_t>(collective_.kind));
    request.set_data_type(ToProto(collective_.dtype));
    EncodeShape(collective_.shape, *request.mutable_shape());
    request.set_group_key(collective_.group_key);
    request.set_group_size(collective_.group_size);
    request.set_instance_key(collective_.instance_key);
    request.set_device_type("CPU");
    request.set_device(context.device().name);
    request.set_is_source(collective_.kind == Collective::Kind::kBroadcast &&
                          collective_.input.has_value());
    request.set_step_id(attempt != nullptr ? attempt->sequence_step() : context.step().id);
    if (attempt != nullptr) *request.mutable_tensord_attempt() = *attempt;
    request.set_tensord_mailbox_id(mailbox_id_);
    request.set_tensord_session(options_.session_handle);
    request.set_tensord_frame(context.position().frame);
    request.set_tensord_iteration(context.position().iteration);
    request.set_tensord_reduction(ReductionOf(collective_));
    return request;
  }

  absl::StatusOr<Peer> PeerAt(const tf::CompleteInstanceResponse& members, int rank) const {
    const std::string& device = members.tensord_devices(rank);
    ASSIGN_OR_RETURN(auto worker, options_.workers->Find(TaskOfDevice(device)));
    return Peer{device, std::move(worker), members.tensord_mailbox_ids(rank),
                members.tensord_in_one_step()};
  }

  // Leads to Finish, unless it returns an error.
  absl::Status Exchange(const tf::CompleteInstanceResponse& members) {
    const int size = collective_.group_size;
    const auto& mailbox_ids = members.tensord_mailbox_ids();
    const int rank = static_cast<int>(absl::c_find(mailbox_ids, mailbox_id_) - mailbox_ids.begin());
    const bool is_source =
        collective_.kind != Collective::Kind::kBroadcast || collective_.input.has_value();
    if (mailbox_ids.size() != size || members.tensord_devices_size() != size || rank == size ||
        members.source_rank() < 0 || members.source_rank() >= size ||
        (rank == members.source_rank() && !is_source)) {
      return Internal("The collective group leader's answer does not fit the request");
    }
    ASSIGN_OR_RETURN(Peer previous, PeerAt(members, (rank + size - 1) % size));
    ASSIGN_OR_RETURN(Peer next, PeerAt(members, (rank + 1) % size));
    RingPlace place{
        rank, members.source_rank(),
        [mailboxes = options_.mailboxes, mailbox_id = mailbox_id_](int64_t message, Tensor value) {
          mailboxes->Put({mailbox_id, message}, std::move(value));
        },
        [previous = std::move(previous), stop = stop_](int64_t message, DoneWith<Tensor> done) {
          previous.Take(message, stop, std::move(done));
        },
        stop_};
    RunRing(
        pool_, std::move(collective_), std::move(place),
        [self = shared_from_this(), next = std::move(next)](absl::StatusOr<Tensor> result) mutable {
          if (!result.ok()) return self->Finish(result.status());
          self->Drain(std::move(next), *std::move(result));
        });
    return absl::OkStatus();
  }

  // Stays until the next member has taken all that it needs, or is gone.
  void Drain(Peer next, Tensor result) {
    options_.mailboxes->WhenEmpty(
        mailbox_id_, [self = shared_from_this(),
                      result = std::move(result)](const absl::Status& emptied) mutable {
          self->Finish(emptied.ok() ? absl::StatusOr<Tensor>(std::move(result)) : emptied);
        });
    watchdog_ = timer_.After(options_.patience, [next = std::move(next), stop = stop_] {
      next.Take(kNeverSent, stop, [stop](const absl::StatusOr<Tensor>& ended) {
        if (!ended.ok()) stop.Cancel(ended.status());
      });
    });
  }

  void Finish(absl::StatusOr<Tensor> result) {
    stop_.Cancel(result.ok() ? Cancelled("it has finished") : result.status());
    if (!result.ok()) result = stop_.status();
    // The step goes on from `done`, so it should not borrow the thread of the peer or the timer.
    pool_.Schedule([done = std::move(done_), result = std::move(result)]() mutable {
      done(std::move(result));
    });
  }

  const Options options_;
  Timer& timer_;
  ThreadPool& pool_;
  const MailboxId mailbox_id_;
  const Cancellation stop_;

  // The stages follow each other, so these need no lock.
  Collective collective_;
  DoneWith<Tensor> done_;
  Cancellation::Subscription on_stop_;
  Cancellation::Subscription on_step_cancelled_;
  Timer::Alarm timeout_;
  Timer::Alarm watchdog_;
};

class SessionCollectives::OfAttempt final : public Collectives {
 public:
  OfAttempt(SessionCollectives& session, tf::TensordAttempt attempt)
      : session_(session), attempt_(std::move(attempt)) {}

  void Run(const Context& context, Collective collective, DoneWith<Tensor> done) override {
    session_.Start(context, &attempt_, std::move(collective), std::move(done));
  }

 private:
  SessionCollectives& session_;
  const tf::TensordAttempt attempt_;
};

SessionCollectives::SessionCollectives(Timer& timer, Options options)
    : timer_(timer),
      options_(std::move(options)),
      resolver_(std::make_shared<Resolver>(options_.workers, timer, options_.patience)) {}

void SessionCollectives::NameLeader(const std::string& name) {
  MutexLock lock(mu_);
  named_leader_ = name;
  resolver_->NameLeader(name);
}

void SessionCollectives::ChangeCluster(std::shared_ptr<WorkerCache> workers) {
  std::shared_ptr<Resolver> replaced;  // Destroyed after the lock is released.
  MutexLock lock(mu_);
  options_.workers.swap(workers);
  replaced = std::exchange(resolver_,
                           std::make_shared<Resolver>(options_.workers, timer_, options_.patience));
  resolver_->NameLeader(named_leader_);
}

void SessionCollectives::Run(const Context& context, Collective collective, DoneWith<Tensor> done) {
  Start(context, /*attempt=*/nullptr, std::move(collective), std::move(done));
}

std::unique_ptr<Collectives> SessionCollectives::ForAttempt(const tf::TensordAttempt& attempt) {
  return std::make_unique<OfAttempt>(*this, attempt);
}

void SessionCollectives::Start(const Context& context, const tf::TensordAttempt* attempt,
                               Collective collective, DoneWith<Tensor> done) {
  // The session may end with the step, before Start returns.
  std::shared_ptr<Resolver> resolver;
  Options options;
  {
    MutexLock lock(mu_);
    resolver = resolver_;
    options = options_;
  }
  std::make_shared<Member>(std::move(options), timer_, context.pool(), std::move(collective),
                           std::move(done))
      ->Start(context, attempt, *resolver);
}

}  // namespace tensord
