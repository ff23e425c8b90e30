#include "tensord/runtime/rendezvous/remote_rendezvous.h"

#include <algorithm>
#include <string>

#include "absl/time/clock.h"
#include "tensord/runtime/core/request_id.h"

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
  if (!network_.log.enabled()) return RecvFromPeer(edge, position, nullptr, std::move(done));

  auto sent_micros = std::make_unique<int64_t>();
  int64_t* const sent = sent_micros.get();
  RecvFromPeer(edge, position, sent,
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

void RemoteRendezvous::RecvFromPeer(const Edge& edge, Context::Position position,
                                    int64_t* sent_micros, DoneWith<Tensor> done) {
  if (cancellation().cancelled()) return done(cancellation().status());
  const absl::StatusOr<const Sender*> sender = FindSender(edge);
  if (!sender.ok()) return done(sender.status());

  if (const std::shared_ptr<TensorLink> link = (*sender)->link) {
    // Once `done` is handed over, this object may be gone.
    const Cancellation signal = cancellation();
    const StepId step = step_;
    link->Recv(step, {edge.id(), position}, sent_micros, std::move(done));
    if (signal.cancelled()) link->Abandon(step, signal.status());
    return;
  }
  tensorflow::RecvTensorRequest request;
  request.set_step_id(step_);
  request.set_rendezvous_key(edge.Key(position));
  request.set_request_id(NewRequestId());
  (*sender)->worker->RecvTensor(CallOptions(cancellation()), std::move(request),
                                [&edge, sent_micros, done = std::move(done)](
                                    absl::StatusOr<ReceivedTensor> received) mutable {
                                  if (!received.ok())
                                    return done(NameSender(edge, received.status()));
                                  if (sent_micros != nullptr) *sent_micros = received->sent_micros;
                                  done(std::move(received->value));
                                });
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
