#include "tensord/runtime/link/link_server.h"

#include <atomic>
#include <limits>
#include <optional>
#include <utility>

#include "tensord/platform/ensure_done.h"
#include "tensord/platform/exception_status.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

// Leaves room for the other items of its batch.
constexpr size_t kMaxReplyBytes = std::numeric_limits<int>::max() - (size_t{16} << 20);

}  // namespace

struct LinkServer::Served {
  link::Call call;
  CallOptions options;
  absl::StatusOr<std::vector<Tensor>> attached;
  std::atomic<int> num_awaited = 2;
  InMemoryMessage<tf::RunGraphRequest> request;
  InMemoryMessage<tf::RunGraphResponse> response;
};

absl::AnyInvocable<void()> LinkServer::OnCall(link::Call call, std::shared_ptr<TensorLink> link) {
  auto served = std::make_shared<Served>();
  served->call = std::move(call);
  served->options.link = std::move(link);
  served->options.caller = caller_;
  const uint64_t id = served->call.id();
  {
    MutexLock lock(mu_);
    served_.insert_or_assign(id, served->options.cancellation);
  }
  if (served->call.has_run_graph()) {
    tf::RunGraphRequest& request = served->request.mutable_fields();
    request = std::move(*served->call.mutable_run_graph());
    transfers_->inbox().AddOffers(request.step_id(), request.tensord_offered_edges());
  }
  transfers_->ReceiveAttached(TransferOwner::Call(id), served->call.attachments(),
                              [self = shared_from_this(), served](auto tensors) {
                                served->attached = std::move(tensors);
                                self->Advance(served);
                              });
  return [self = shared_from_this(), served = std::move(served)] { self->Advance(served); };
}

void LinkServer::Advance(const std::shared_ptr<Served>& served) {
  if (--served->num_awaited > 0 || is_frozen_) return;
  if (!served->attached.ok()) return Answer(*served, served->attached.status());
  const CallOptions& options = served->options;
  if (options.cancellation.cancelled()) return Answer(*served, options.cancellation.status());
  DoneWith<std::vector<Tensor>> done =
      EnsureDone([self = shared_from_this(), served](absl::StatusOr<std::vector<Tensor>> outcome) {
        self->Answer(*served, std::move(outcome));
      });
  link::Call& call = served->call;
  LogExceptions([&] {
    switch (call.request_case()) {
      case link::Call::kRunGraph:
        return RunGraph(served, std::move(done));
      case link::Call::kRecvTensor:
        return worker_.RecvTensor(options, std::move(*call.mutable_recv_tensor()),
                                  [done = std::move(done)](auto received) mutable {
                                    if (!received.ok()) return done(received.status());
                                    done(std::vector<Tensor>{std::move(received->value)});
                                  });
      case link::Call::kFetchHandles:
        return eager_.FetchHandles(options, call.fetch_handles().context_id(),
                                   call.fetch_handles().handles(), std::move(done));
      case link::Call::kCleanUpStep:
        return CleanUp(static_cast<StepId>(call.clean_up_step()), std::move(done));
      default:
        return done(Unimplemented("A link call is of an unknown kind"));
    }
  });
}

void LinkServer::CleanUp(StepId step, DoneWith<std::vector<Tensor>> done) {
  tf::CleanupGraphRequest request;
  request.set_step_id(step);
  worker_.CleanupGraph({}, request, [done = std::move(done)](const auto& outcome) mutable {
    outcome.ok() ? done(std::vector<Tensor>()) : done(outcome.status());
  });
}

void LinkServer::RunGraph(const std::shared_ptr<Served>& served,
                          DoneWith<std::vector<Tensor>> done) {
  const link::Attachments& feeds = served->call.attachments();
  for (int i = 0; i < feeds.names_size(); ++i) {
    const Tensor feed = std::move((*served->attached)[i]);
    if (!feed.has_value()) return done(InvalidArgument("A feed has no value"));
    served->request.AddTensor(feeds.names(i), feed).IgnoreError();  // In memory it cannot fail.
  }
  auto& response = served->response;
  worker_.RunGraph(served->options, served->request, response,
                   [&response, done = std::move(done)](const absl::Status& status) mutable {
                     if (!status.ok()) return done(status);
                     std::vector<Tensor> fetches(response.num_tensors());
                     for (int i = 0; i < response.num_tensors(); ++i)
                       fetches[i] = *response.tensor(i);
                     done(std::move(fetches));
                   });
}

void LinkServer::Answer(Served& served, absl::StatusOr<std::vector<Tensor>> outcome) {
  const uint64_t id = served.call.id();
  const tf::RunGraphRequest& request = served.request.fields();
  transfers_->inbox().DropOffers(request.step_id(), request.tensord_offered_edges());
  if (const size_t size = served.response.fields().ByteSizeLong(); size > kMaxReplyBytes) {
    outcome = ResourceExhausted("A step's metadata of ", size,
                                " bytes cannot cross the network: the limit is 2 GiB");
  }
  // No one would take its tensors.
  if (outcome.ok() && served.options.cancellation.cancelled()) {
    outcome = served.options.cancellation.status();
  }
  link::Item item;
  link::Reply& reply = *item.mutable_reply();
  link::Attachments& attachments = *reply.mutable_attachments();
  reply.set_id(id);
  if (!outcome.ok()) {
    *reply.mutable_error() = ToLinkError(outcome.status());
    outcome = std::vector<Tensor>();
  } else if (served.call.has_run_graph()) {
    *reply.mutable_run_graph() = std::move(served.response.mutable_fields());
    for (int i = 0; i < served.response.num_tensors(); ++i) {
      attachments.add_names(served.response.tensor_name(i));
    }
  } else {
    for (size_t i = 0; i < outcome->size(); ++i) attachments.add_names();
  }
  served.request.ClearTensors();
  served.response.ClearTensors();
  transfers_->PostWithTensors(std::move(item), *std::move(outcome));
  MutexLock lock(mu_);
  served_.erase(id);
}

void LinkServer::OnCancel(uint64_t call) {
  std::optional<Cancellation> cancellation;
  {
    MutexLock lock(mu_);
    if (const auto found = served_.find(call); found != served_.end()) cancellation = found->second;
  }
  transfers_->Post([&](Outbox& outbox) { outbox.DropLargeTensors(TransferOwner::Reply(call)); });
  if (!cancellation) return;
  const absl::Status why = AsDerived(Cancelled("The master cancelled the step"));
  cancellation->Cancel(why);
  transfers_->inbox().Abandon(TransferOwner::Call(call), why);
}

bool LinkServer::has_calls() {
  MutexLock lock(mu_);
  return !served_.empty();
}

void LinkServer::Close(const absl::Status& why) {
  caller_->is_open = false;
  decltype(served_) cancelled;
  {
    MutexLock lock(mu_);
    cancelled.swap(served_);
  }
  for (const auto& [id, cancellation] : cancelled) cancellation.Cancel(why);
}

}  // namespace tensord
