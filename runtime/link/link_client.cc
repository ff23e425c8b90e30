#include "tensord/runtime/link/link_client.h"

#include <utility>

namespace tensord {

void LinkClient::RunGraph(const CallOptions& options, const RunGraphRequestWrapper& request,
                          RunGraphResponseWrapper& response, Done done) {
  link::Item item;
  link::Call& call = *item.mutable_call();
  *call.mutable_run_graph() = request.fields();
  call.mutable_run_graph()->clear_send();
  std::vector<Tensor> feeds;
  for (int i = 0; i < request.num_tensors(); ++i) {
    absl::StatusOr<Tensor> feed = request.tensor(i);
    if (!feed.ok()) return done(feed.status());
    feeds.push_back(*std::move(feed));
    call.mutable_attachments()->add_names(request.tensor_name(i));
  }
  Call(options, std::move(item), std::move(feeds),
       [&response, done = std::move(done)](absl::StatusOr<Answer> answer) mutable {
         if (!answer.ok()) return done(answer.status());
         absl::Status status = response.FromProto(std::move(*answer->reply.mutable_run_graph()));
         const link::Attachments& fetches = answer->reply.attachments();
         for (int i = 0; status.ok() && i < fetches.names_size(); ++i) {
           const Tensor fetch = std::move(answer->tensors[i]);
           status = fetch.has_value() ? response.AddTensor(fetches.names(i), fetch)
                                      : Internal("A fetch has no value");
         }
         done(status);
       });
}

void LinkClient::RecvTensor(const CallOptions& options, tensorflow::RecvTensorRequest request,
                            DoneWith<ReceivedTensor> done) {
  link::Item item;
  *item.mutable_call()->mutable_recv_tensor() = std::move(request);
  Call(options, std::move(item), {},
       [done = std::move(done)](absl::StatusOr<Answer> answer) mutable {
         if (!answer.ok()) return done(answer.status());
         if (answer->tensors.size() != 1) return done(Internal("RecvTensor gave no tensor"));
         done(ReceivedTensor{std::move(answer->tensors[0]), answer->sent_micros});
       });
}

void LinkClient::FetchHandles(const CallOptions& options, uint64_t context_id,
                              EagerPeer::Handles handles, DoneWith<std::vector<Tensor>> done) {
  link::Item item;
  link::HandleRequest& request = *item.mutable_call()->mutable_fetch_handles();
  request.set_context_id(context_id);
  *request.mutable_handles() = std::move(handles);
  Call(options, std::move(item), {},
       [done = std::move(done)](absl::StatusOr<Answer> answer) mutable {
         answer.ok() ? done(std::move(answer->tensors)) : done(answer.status());
       });
}

void LinkClient::CleanupGraph(const CallOptions& options, StepId step, Done done) {
  if (options.one_way) {
    transfers_->Post([&](Outbox& outbox) { outbox.AddItem().set_clean_up_step(step); });
    return done(absl::OkStatus());
  }
  link::Item item;
  item.mutable_call()->set_clean_up_step(step);
  Call(options, std::move(item), {},
       [done = std::move(done)](const auto& answer) mutable { done(answer.status()); });
}

void LinkClient::Call(const CallOptions& options, link::Item item, std::vector<Tensor> tensors,
                      DoneWith<Answer> done) {
  const Cancellation cancellation = options.cancellation;  // `options` may end with the call.
  const absl::Duration timeout = options.timeout;
  uint64_t id = 0;
  absl::Status refusal = cancellation.status();
  {
    MutexLock lock(mu_);
    id = next_call_++;
    refusal.Update(closed_);
    if (refusal.ok()) waiting_[id].done = std::exchange(done, nullptr);
  }
  if (done) return done(refusal);

  item.mutable_call()->set_id(id);
  transfers_->PostWithTensors(std::move(item), std::move(tensors));

  // Only now, so that a cancellation cannot overtake its call.
  const auto give_up = [weak = weak_from_this(), id](const absl::Status& why) {
    if (const auto self = weak.lock()) self->GiveUp(id, why);
  };
  Cancellation::Subscription on_cancel = cancellation.OnCancel(give_up);
  MutexLock lock(mu_);
  const auto found = waiting_.find(id);
  if (found == waiting_.end()) return;
  found->second.on_cancel = std::move(on_cancel);
  if (timeout == absl::InfiniteDuration()) return;
  found->second.deadline =
      timer_.After(timeout, [give_up] { give_up(DeadlineExceeded("Deadline Exceeded")); });
}

void LinkClient::OnReply(link::Reply reply, int64_t sent_micros) {
  const uint64_t id = reply.id();
  if (reply.has_error()) return End(id, FromLinkError(reply.error()));
  {
    MutexLock lock(mu_);
    if (!waiting_.contains(id)) return;
  }
  auto answer = std::make_unique<Answer>(Answer{std::move(reply), {}, sent_micros});
  const link::Attachments& attachments = answer->reply.attachments();
  const bool has_tensors = !attachments.names().empty();
  transfers_->ReceiveAttached(
      TransferOwner::Reply(id), attachments,
      [self = shared_from_this(), id, answer = std::move(answer)](auto tensors) mutable {
        if (!tensors.ok()) return self->End(id, tensors.status());
        answer->tensors = *std::move(tensors);
        self->End(id, std::move(*answer));
      });
  if (!has_tensors) return;
  {
    MutexLock lock(mu_);
    if (waiting_.contains(id)) return;
  }
  // The call was given up meanwhile, so the rest of its tensors may never be sent.
  transfers_->inbox().Abandon(TransferOwner::Reply(id), Cancelled("The call has ended"));
}

DoneWith<LinkClient::Answer> LinkClient::TakeCallback(uint64_t call) {
  decltype(waiting_)::node_type ended;  // Freed after the lock is released.
  MutexLock lock(mu_);
  ended = waiting_.extract(call);
  return ended ? std::move(ended.mapped().done) : nullptr;
}

void LinkClient::GiveUp(uint64_t call, const absl::Status& why) {
  // First, or the peer's answer to the cancellation could be taken for the reason.
  DoneWith<Answer> done = TakeCallback(call);
  if (!done) return;
  transfers_->Post([&](Outbox& outbox) {
    outbox.DropLargeTensors(TransferOwner::Call(call));
    outbox.AddItem().set_cancel_call(call);
  });
  transfers_->inbox().Abandon(TransferOwner::Reply(call), why);
  done(why);
}

void LinkClient::End(uint64_t call, absl::StatusOr<Answer> outcome) {
  if (DoneWith<Answer> done = TakeCallback(call)) done(std::move(outcome));
}

bool LinkClient::has_calls() {
  MutexLock lock(mu_);
  return !waiting_.empty();
}

void LinkClient::Close(const absl::Status& why) {
  decltype(waiting_) failed;
  {
    MutexLock lock(mu_);
    closed_ = why;
    failed.swap(waiting_);
  }
  for (auto& [id, call] : failed) call.done(why);
}

}  // namespace tensord
