#include "tensord/runtime/link/link.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "tensord/platform/batch.h"
#include "tensord/platform/exception_status.h"
#include "tensord/platform/task_limits.h"
#include "tensord/runtime/core/peer_errors.h"
#include "tensord/runtime/core/restarting_peer.h"

namespace tensord {
namespace {

constexpr std::string_view kUsualCause =
    "It may have stopped or restarted, or given up on this task during a pause.";
// The thread that made a larger message has better things to do than to copy it.
constexpr size_t kMaxInlineBytes = size_t{512} << 10;
// A small limit must not break a link that is merely busy.
constexpr int64_t kMinBacklogLimit = 100'000;

}  // namespace

// A message, and how far it has been acted on.
struct Link::Incoming {
  ArenaBatch batch;
  bool has_batch = false;
  int num_taken = 0;
  std::optional<LinkInbox::Arrival> arrival;  // Of the last item taken.
  // A call waits for the wants and pieces behind it, so that its step can finish in one go and
  // leave nothing to clean up.
  std::vector<absl::AnyInvocable<void()>> calls;
  size_t num_begun = 0;
};

Link::Link(const LinkEnv& env, Observer& observer, const ReaderWatch* reader_watch,
           std::unique_ptr<Stream> stream, InFlight::Ticket ticket)
    : Connection(env.network, std::move(stream), kMaxInlineBytes),
      env_(env),
      observer_(observer),
      reader_watch_(reader_watch),
      ticket_(std::move(ticket)) {}

std::shared_ptr<Link> Link::Create(const LinkEnv& env, Observer& observer,
                                   const ReaderWatch* reader_watch, std::unique_ptr<Stream> stream,
                                   InFlight::Ticket ticket) {
  std::shared_ptr<Link> link(
      new Link(env, observer, reader_watch, std::move(stream), std::move(ticket)));
  link->transfers_ = std::make_shared<LinkTransfers>(link, env.pool);
  link->client_ = std::make_shared<LinkClient>(link->transfers_, env.network.timer());
  link->server_ = std::make_shared<LinkServer>(link->transfers_, env.worker, env.eager);
  link->departure_ = std::make_shared<LinkDeparture>(link->transfers_, env.network.timer());
  return link;
}

void Link::Greet(Incarnation peer_device, Done done) {
  on_greeted_ = std::move(done);
  SendHello(peer_device);
}

void Link::SendHello(Incarnation peer_device) {
  transfers_->Post([&](Outbox& outbox) {
    link::Hello& hello = *outbox.AddItem().mutable_hello();
    hello.set_task(env_.self.task);
    hello.mutable_incarnations()->Assign(env_.self.incarnations.begin(),
                                         env_.self.incarnations.end());
    hello.set_expected_incarnation(peer_device);
    if (env_.self.restarts) *hello.mutable_restarts() = *env_.self.restarts;
    hello.set_follows_departures(env_.self.follows_departures);
  });
}

absl::Status Link::OnHello(const link::Hello& hello) {
  if (hello.incarnations().empty()) return InvalidArgument("A link must begin with a Hello");
  if (!absl::c_linear_search(env_.self.incarnations, hello.expected_incarnation())) {
    return Aborted("The link is meant for this task as it was before it restarted");
  }
  peer_ = {hello.task(), {hello.incarnations().begin(), hello.incarnations().end()}};
  if (hello.has_restarts()) peer_.restarts = hello.restarts();
  peer_.follows_departures = hello.follows_departures();
  if (!on_greeted_) SendHello(peer_.incarnations.front());
  is_open_ = true;
  observer_.OnOpened(self());
  if (on_greeted_) std::exchange(on_greeted_, nullptr)(absl::OkStatus());
  return absl::OkStatus();
}

absl::Status Link::FillQueue(SendQueue& queue) {
  if (!std::exchange(has_greeted_, true)) queue.Append(kLinkGreeting);
  if (std::optional<OutgoingPacket> packet = transfers_->Take()) std::move(*packet).WriteTo(queue);
  return absl::OkStatus();
}

absl::StatusOr<Connection::ReadResult> Link::Read(Stream& stream) {
  const ReplaceableReader role(reader_watch_, [self = self()] {
    self->WriteNow();  // What the slow thread holds back in its batch.
    self->ReadOn();
  });
  const absl::Status status = CatchExceptions([&] { return ReadMessages(stream); });
  if (!status.ok()) Close(status);
  return ReplaceableReader::IsReplaced() ? ReadResult::kReplaced : ReadResult::kDrained;
}

absl::Status Link::ReadMessages(Stream& stream) {
  reader_.Resume();
  while (!ReplaceableReader::IsReplaced()) {
    if (!incoming_) incoming_ = std::make_shared<Incoming>();
    const std::shared_ptr<Incoming> message = incoming_;
    if (!message->has_batch) {
      ASSIGN_OR_RETURN(message->has_batch, reader_.ReadBatch(stream, *message->batch));
      if (!message->has_batch) break;
      if (transfers_->backlog() > std::max(kMinBacklogLimit, task_limits.max_pending_transfers)) {
        return ResourceExhausted(peer_.task, " asks for more without reading what it is sent, ",
                                 "beyond --max_pending_transfers");
      }
    }
    const BatchScope replies;
    ASSIGN_OR_RETURN(const bool is_over, ActOn(*message, stream));
    if (!is_over) break;
    incoming_ = nullptr;
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Link::ActOn(Incoming& message, Stream& stream) {
  link::Batch& batch = *message.batch;
  while (!ReplaceableReader::IsReplaced()) {
    if (message.arrival) {
      ASSIGN_OR_RETURN(const bool is_whole, reader_.Fill(stream, message.arrival->destination));
      if (!is_whole) return false;
      const link::Piece& piece = batch.items(message.num_taken - 1).piece();
      auto bytes =
          transfers_->inbox().EndPiece(piece.transfer(), *std::exchange(message.arrival, {}));
      if (bytes) transfers_->Deliver(piece, *std::move(bytes), batch.sent_micros());
      continue;
    }
    link::Item* const item =
        message.num_taken < batch.items_size() ? batch.mutable_items(message.num_taken) : nullptr;
    const bool goes_first =
        item != nullptr && (item->has_call() || item->has_want() || item->has_piece());
    if (!goes_first && message.num_begun < message.calls.size()) {
      std::exchange(message.calls[message.num_begun++], nullptr)();
      continue;
    }
    if (item == nullptr) return true;
    if (is_open_ && item->has_piece()) {
      ASSIGN_OR_RETURN(message.arrival, BeginPiece(item->piece()));
      if (!message.arrival) return false;
      ++message.num_taken;
      continue;
    }
    ++message.num_taken;
    RETURN_IF_ERROR(is_open_ || item->has_ping() ? OnItem(*item, message) : OnHello(item->hello()));
  }
  return false;
}

absl::StatusOr<std::optional<LinkInbox::Arrival>> Link::BeginPiece(const link::Piece& piece) {
  LinkInbox& inbox = transfers_->inbox();
  return inbox.BeginPiece(piece, [&](size_t bytes, absl::FunctionRef<bool()> allocate) {
    return TryAllocate(bytes, [&] { return inbox.has_unfinished(); }, allocate);
  });
}

absl::Status Link::OnItem(link::Item& item, Incoming& message) {
  switch (item.kind_case()) {
    case link::Item::kWant: {
      const link::Want& want = item.want();
      TransferId id = want.first_transfer();
      for (const EdgeId edge : want.edges()) {
        SendWhenMade(want.step_id(), {edge, {want.frame(), want.iteration()}}, id++);
      }
      break;
    }
    case link::Item::kUnwantStep:
      env_.steps.Withdraw(item.unwant_step(), this);
      transfers_->Post([&](Outbox& outbox) {
        outbox.DropLargeTensors(TransferOwner::Step(item.unwant_step()));
      });
      break;
    case link::Item::kFailure: {
      const absl::Status why = FromLinkError(item.failure().error());
      for (const TransferId id : item.failure().transfers()) transfers_->inbox().Complete(id, why);
      break;
    }
    case link::Item::kCall:
      message.calls.push_back(server_->OnCall(std::move(*item.mutable_call()), self()));
      break;
    case link::Item::kReply:
      client_->OnReply(std::move(*item.mutable_reply()), message.batch->sent_micros());
      break;
    case link::Item::kCancelCall:
      server_->OnCancel(item.cancel_call());
      break;
    case link::Item::kCleanUpStep:
      server_->CleanUp(static_cast<StepId>(item.clean_up_step()), [](const auto& /*ok*/) {});
      break;
    case link::Item::kPing:
      if (item.ping()) transfers_->Post([](Outbox& outbox) { outbox.AddPing(false); });
      break;
    case link::Item::kDeparture:
      return OnDeparture(item.departure());
    case link::Item::kHeeded:
      if (item.heeded() == link::FREEZING) server_->BeginNoMoreCalls();
      departure_->OnHeeded(item.heeded());
      break;
    default:
      return InvalidArgument("A link message has an unexpected item");
  }
  return absl::OkStatus();
}

absl::Status Link::OnDeparture(link::Departure stage) {
  if (!may_leave()) return InvalidArgument("A task that keeps no state has announced a successor");
  if (departure_->peer_stage() == link::STAYING) observer_.OnLeaving(*this);
  departure_->OnAnnounced(stage, [self = self()] {
    if (!self->liveness()) return false;
    self->env_.steps.WithdrawFromAllSteps(self.get());
    return true;
  });
  return stage == link::GONE ? LeftForSuccessor() : absl::OkStatus();
}

bool Link::IsPeerAwaited() {
  return !is_open_ || !transfers_->inbox().empty() || !is_flushed() || client_->has_calls() ||
         server_->has_calls() || departure_->peer_stage() != link::STAYING;
}

void Link::Ping() {
  transfers_->Post([](Outbox& outbox) { outbox.AddPing(/*wants_answer=*/true); });
}

void Link::OnPeerSilent() {
  Close(DeadlineExceeded("It has not answered for ", absl::FormatDuration(peer_timeout()),
                         " (--peer_timeout_seconds), and may be frozen or cut off."));
}

void Link::OnClosed(const absl::Status& why) {
  LOG_IF(WARNING, !absl::IsUnavailable(why))
      << "Closing the link to '" << absl::CEscape(peer_.task) << "': " << why.message();
  const absl::Status lost =
      Unavailable("The connection to ", peer_.task, " was lost. ",
                  absl::IsDeadlineExceeded(why) ? why.message() : kUsualCause);
  const InFlight::Ticket ticket = std::move(ticket_);
  const BatchScope batch;
  incoming_ = nullptr;
  transfers_->Close();
  if (departure_->has_left()) {
    // The peer's calls are the suspended steps, which must not fail before every peer is told.
    return observer_.OnLost(*this, why, [self = self(), ticket, lost](bool /*is_running*/) {
      self->FailWaiters(lost);
      self->server_->Close(lost);
      self->env_.steps.WithdrawFromAllSteps(self.get());
    });
  }
  if (departure_->peer_stage() == link::GONE) {
    observer_.OnLost(*this, LeftForSuccessor(), [self = self(), ticket](bool /*is_running*/) {
      self->departure_->AfterDeliveries([self, ticket] { self->FailWaiters(LeftForSuccessor()); });
    });
  } else if (is_open_) {
    observer_.OnLost(*this, why, [self = self(), ticket, lost](bool is_running) {
      self->FailWaiters(is_running ? OnlyConnectionLost(self->peer_.task) : lost);
    });
  }
  server_->Close(lost);
  env_.steps.WithdrawFromAllSteps(this);
  if (on_greeted_) std::exchange(on_greeted_, nullptr)(why);
}

void Link::FailWaiters(const absl::Status& why) {
  const BatchScope batch;
  transfers_->inbox().Close(why);
  client_->Close(why);
}

bool Link::Reaches(Incarnation device) const {
  return absl::c_linear_search(peer_.incarnations, device);
}

void Link::Recv(StepId step, const TensorKey& key, int64_t* sent_micros, DoneWith<Tensor> done) {
  if (const auto id = transfers_->inbox().Expect(step, key, sent_micros, std::move(done))) {
    transfers_->Post([&](Outbox& outbox) { outbox.AddWant(step, key, *id); });
  }
}

void Link::Abandon(StepId step, const absl::Status& why) {
  transfers_->Post([&](Outbox& outbox) { outbox.AddItem().set_unwant_step(step); });
  transfers_->inbox().Abandon(TransferOwner::Step(step), why);
}

void Link::SendWhenMade(StepId step, const TensorKey& key, TransferId id) {
  const std::shared_ptr<LinkDeparture> departure = may_leave() ? departure_ : nullptr;
  if (departure && !departure->BeginSend()) return;
  env_.steps.Recv(step, key, this,
                  [transfers = transfers_, departure, step, id](absl::StatusOr<Tensor> value) {
                    // A wait that is withdrawn for a departure is taken up by the successor.
                    if (value.ok() || !departure || departure->peer_stage() < link::FREEZING) {
                      transfers->Send(TransferOwner::Step(step), id, std::move(value));
                    }
                    if (departure) departure->EndSend();
                  });
}

void Link::RunGraph(const CallOptions& options, const RunGraphRequestWrapper& request,
                    RunGraphResponseWrapper& response, Done done) {
  // The messages may end with the call.
  const StepId step = request.fields().step_id();
  const std::vector<EdgeId> offered(request.fields().tensord_offered_edges().begin(),
                                    request.fields().tensord_offered_edges().end());
  if (options.cancellation.cancelled()) return done(options.cancellation.status());
  const BatchScope together;
  client_->RunGraph(options, request, response, std::move(done));
  for (const EdgeId edge : offered) SendWhenMade(step, {edge, {}}, OfferedTransfer(step, edge));
}

}  // namespace tensord
