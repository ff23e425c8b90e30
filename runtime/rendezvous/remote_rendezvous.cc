#include "tensord/runtime/rendezvous/remote_rendezvous.h"

#include <algorithm>
#include <string>

#include "absl/time/clock.h"
#include "tensord/runtime/core/request_id.h"
#include "tensord/runtime/core/restarting_peer.h"

namespace tensord {
namespace {

int64_t PayloadBytes(const Tensor& value) {
  if (!value.has_value()) return 0;
  if (value.dtype() != DataType::kString) return static_cast<int64_t>(value.num_bytes());
  size_t bytes = 0;
  for (const std::string& text : value.span<std::string>()) bytes += text.size();
  return static_cast<int64_t>(bytes);
}

// A channel knows only the address.
absl::Status NameSender(const Edge& edge, const absl::Status& failure) {
  if (!absl::IsUnavailable(failure) || IsDerived(failure)) return failure;
  return WithPrefix(absl::StrCat("Cannot receive from ", TaskOfDevice(edge.send_device()), ": "),
                    failure);
}

}  // namespace

RemoteRendezvous::RemoteRendezvous(Network network, StepId step, std::shared_ptr<TensorLink> caller,
                                   const void* collective_graph)
    : network_(std::move(network)),
      step_(step),
      caller_(std::move(caller)),
      table_(network_.steps.Begin(step, network_.owner, collective_graph)) {}

bool RemoteRendezvous::End(bool may_clean_up) {
  return !std::exchange(ended_, true) && network_.steps.End(step_, *table_, may_clean_up);
}

absl::Status RemoteRendezvous::Send(const Edge& edge, Context::Position position, Tensor value) {
  return table_->Send({edge.id(), position}, std::move(value));
}

void RemoteRendezvous::Recv(const Edge& edge, Context::Position position, DoneWith<Tensor> done) {
  if (edge.send_task() == edge.recv_task()) {
    return table_->Recv({edge.id(), position}, std::move(done));
  }
  if (!network_.log.enabled()) return RecvFromPeer({edge, position}, std::move(done));

  auto sent_micros = std::make_unique<int64_t>();
  int64_t* const sent = sent_micros.get();
  RecvFromPeer({edge, position, sent},
               [this, &edge, asked = absl::ToUnixMicros(absl::Now()), sent = std::move(sent_micros),
                done = std::move(done)](absl::StatusOr<Tensor> value) mutable {
                 if (value.ok()) {
                   // The sender's clock may be off, so trust it only within the wait.
                   const int64_t now = absl::ToUnixMicros(absl::Now());
                   const int64_t start = std::max(asked, std::min(*sent, now));
                   network_.log.Record(step_, edge, PayloadBytes(*value), start);
                 }
                 done(std::move(value));
               });
}

void RemoteRendezvous::RecvFromPeer(const Receive& receive, DoneWith<Tensor> done) {
  if (cancellation().cancelled()) return done(cancellation().status());
  const absl::StatusOr<const Sender*> sender = FindSender(receive.edge);
  if (!sender.ok()) return done(sender.status());

  const std::shared_ptr<TensorLink> link = (*sender)->link;
  if (!link) {
    WorkerInterface& worker = *(*sender)->worker;
    return !receive.has_awaited_link && worker.restarts() != nullptr
               ? RecvAfterReturn(receive, *sender, std::move(done))
               : RecvByCall(receive, worker, std::move(done));
  }
  if (link->may_leave()) {
    done = [this, receive, spent = *sender,
            done = std::move(done)](absl::StatusOr<Tensor> value) mutable {
      if (!IsLeftForSuccessor(value.status())) return done(std::move(value));
      RecvAfterReturn(receive, spent, std::move(done));
    };
  }
  // Once `done` is handed over, this object may be gone.
  const Cancellation signal = cancellation();
  const StepId step = step_;
  link->Recv(step, {receive.edge.id(), receive.position}, receive.sent_micros, std::move(done));
  if (signal.cancelled()) link->Abandon(step, signal.status());
}

void RemoteRendezvous::RecvAfterReturn(const Receive& receive, const Sender* spent,
                                       DoneWith<Tensor> done) {
  const Edge& edge = receive.edge;
  const auto worker = network_.workers->Find(TaskOfDevice(edge.send_device()));
  if (!worker.ok()) return done(worker.status());
  RestartingPeer* const peer = (*worker)->restarts();
  // The caller's own steps end with its process.
  if (peer == nullptr || (caller_ && spent->link == caller_)) {
    return spent->link ? done(NameSender(edge, Unavailable("The task is restarting")))
                       : RecvByCall(receive, **worker, std::move(done));
  }
  peer->AwaitLink(
      edge.send_incarnation(), Cancellation(cancellation()),
      [this, receive, spent, done = std::move(done)](const absl::Status& why) mutable {
        if (!why.ok()) return done(NameSender(receive.edge, why));
        {
          MutexLock lock(mu_);
          const auto known =
              senders_.find(std::pair(receive.edge.send_task(), receive.edge.send_incarnation()));
          if (known != senders_.end() && known->second.get() == spent) {
            spent_senders_.push_back(std::move(senders_.extract(known).mapped()));
          }
        }
        RecvFromPeer({receive.edge, receive.position, receive.sent_micros, true}, std::move(done));
      });
}

void RemoteRendezvous::RecvByCall(const Receive& receive, WorkerInterface& sender,
                                  DoneWith<Tensor> done) {
  const CallOptions options(cancellation());
  bool may_call = false;
  {
    MutexLock lock(mu_);
    may_call = may_call_;
    if (may_call) ++num_calls_;
  }
  if (!may_call) {
    const auto wait = std::make_shared<Cancellation::Subscription>();
    *wait = options.cancellation.OnCancel(
        [wait, done = std::move(done)](const absl::Status& why) mutable { done(why); });
    return;
  }

  tensorflow::RecvTensorRequest request;
  request.set_step_id(step_);
  request.set_rendezvous_key(receive.edge.Key(receive.position));
  request.set_request_id(NewRequestId());
  sender.RecvTensor(
      options, std::move(request),
      [this, receive, done = std::move(done)](absl::StatusOr<ReceivedTensor> received) mutable {
        {
          MutexLock lock(mu_);
          --num_calls_;
        }
        if (!received.ok()) return done(NameSender(receive.edge, received.status()));
        if (receive.sent_micros != nullptr) *receive.sent_micros = received->sent_micros;
        done(std::move(received->value));
      });
}

bool RemoteRendezvous::has_calls() {
  MutexLock lock(mu_);
  return num_calls_ > 0;
}

void RemoteRendezvous::StopCalling() {
  MutexLock lock(mu_);
  may_call_ = false;
}

absl::StatusOr<const RemoteRendezvous::Sender*> RemoteRendezvous::FindSender(const Edge& edge) {
  const std::pair key(edge.send_task(), edge.send_incarnation());
  {
    MutexLock lock(mu_);
    if (const auto known = senders_.find(key); known != senders_.end()) return known->second.get();
  }
  auto sender = std::make_unique<Sender>();
  if (caller_ && caller_->Reaches(edge.send_incarnation())) {
    sender->link = caller_;
  } else {
    ASSIGN_OR_RETURN(sender->worker, network_.workers->Find(TaskOfDevice(edge.send_device())));
    sender->link = sender->worker->FindLink(edge.send_incarnation());
  }
  if (sender->link) {
    sender->abandon_link = cancellation().OnCancel(
        [link = sender->link, step = step_](const absl::Status& why) { link->Abandon(step, why); });
  }
  MutexLock lock(mu_);
  return senders_.try_emplace(key, std::move(sender)).first->second.get();
}

}  // namespace tensord
