#include "tensord/runtime/link/link.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <tuple>

#include "absl/algorithm/container.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/platform/batch.h"
#include "tensord/platform/exception_status.h"
#include "tensord/platform/task_limits.h"
#include "tensord/runtime/core/peer_errors.h"

namespace tensord {
namespace {

constexpr std::string_view kUsualCause =
    "It may have stopped or restarted, or given up on this task during a pause.";
// Leaves room for the other items of its batch.
constexpr size_t kMaxProtoBytes = std::numeric_limits<int>::max() - (size_t{16} << 20);
// A small limit must not break a link that is merely busy.
constexpr int64_t kMinBacklogLimit = 100'000;

absl::Status TooLarge(std::string_view what, size_t bytes) {
  return ResourceExhausted(what, " of ", bytes,
                           " bytes cannot cross the network: the limit is 2 GiB");
}

// Strings, resources and variants cross as the bytes of their TensorProto.
absl::StatusOr<Tensor> AsProtoBytes(const Tensor& value) {
  tensorflow::TensorProto proto;
  RETURN_IF_ERROR(EncodeTensor(value, proto));
  const size_t size = proto.ByteSizeLong();
  if (size > kMaxProtoBytes) return TooLarge(absl::StrCat("A ", value.dtype(), " tensor"), size);
  ASSIGN_OR_RETURN(Tensor bytes, Tensor::Allocate(DataType::kUint8, {static_cast<int64_t>(size)}));
  std::ignore = proto.SerializeWithCachedSizesToArray(bytes.mutable_data<uint8_t>());
  return bytes;
}

}  // namespace

std::shared_ptr<Link> LinkHub::Find(Incarnation device) const {
  MutexLock lock(mu_);
  const auto found = links_.find(device);
  return found == links_.end() ? nullptr : found->second.front();
}

bool LinkHub::idle() const {
  MutexLock lock(mu_);
  return absl::c_all_of(links_, [](const auto& entry) {
    return absl::c_all_of(entry.second, [](const auto& link) { return link->writer_->idle(); });
  });
}

void LinkHub::Add(const std::shared_ptr<Link>& link, const LinkEnd& peer) {
  MutexLock lock(mu_);
  for (const Incarnation device : peer.incarnations) links_[device].push_back(link);
}

void LinkHub::Remove(const Link& link, const LinkEnd& peer) {
  MutexLock lock(mu_);
  for (const Incarnation device : peer.incarnations) {
    auto& links = links_[device];
    links.erase(std::remove_if(links.begin(), links.end(),
                               [&](const auto& open) { return open.get() == &link; }),
                links.end());
    if (links.empty()) links_.erase(device);
  }
}

Link::Link(LinkHub& hub, LinkStream& stream)
    : hub_(hub), writer_(std::make_shared<LinkWriter>(stream)) {}

void Link::Greet(LinkEnd peer) {
  peer_ = std::move(peer);
  writer_->Post([&](Outbox& outbox) {
    link::Hello& hello = *outbox.AddItem().mutable_hello();
    hello.set_task(hub_.self_.task);
    hello.mutable_incarnations()->Assign(hub_.self_.incarnations.begin(),
                                         hub_.self_.incarnations.end());
    hello.set_expected_incarnation(peer_.incarnations.front());
  });
  hub_.Add(shared_from_this(), peer_);
}

absl::Status Link::OnHello(const link::Hello& hello) {
  if (hello.incarnations().empty()) return InvalidArgument("A link must begin with a Hello");
  if (!absl::c_linear_search(hub_.self_.incarnations, hello.expected_incarnation())) {
    return Aborted("The link is meant for this task as it was before it restarted");
  }
  peer_ = {hello.task(), {hello.incarnations().begin(), hello.incarnations().end()}};
  hub_.Add(shared_from_this(), peer_);
  return absl::OkStatus();
}

// A message, and how far its items have been acted on.
struct Link::Incoming {
  link::Batch batch;
  int num_taken = 0;
  // A call waits for the wants and pieces behind it, so that its step can finish in one go and
  // leave nothing to clean up.
  std::vector<link::Call*> postponed;
  size_t num_served = 0;
};

absl::Status Link::OnMessage(PacketReader& reader) {
  return CatchExceptions([&]() -> absl::Status {
    if (writer_->backlog() > std::max(kMinBacklogLimit, task_limits.max_pending_transfers)) {
      return ResourceExhausted(peer_.task,
                               " asks for more without reading what it is sent, beyond ",
                               "--max_pending_transfers");
    }
    incoming_ = std::make_shared<Incoming>();
    RETURN_IF_ERROR(reader.ReadBatch(incoming_->batch));
    return ResumeMessage(reader);
  });
}

absl::Status Link::ResumeMessage(PacketReader& reader) {
  return CatchExceptions([&]() -> absl::Status {
    const std::shared_ptr<Incoming> message = incoming_;
    if (!message) return absl::OkStatus();
    link::Batch& batch = message->batch;
    const BatchScope replies;
    while (!ReplaceableReader::IsReplaced()) {
      link::Item* const item = message->num_taken < batch.items_size()
                                   ? batch.mutable_items(message->num_taken)
                                   : nullptr;
      const bool goes_first =
          item != nullptr && (item->has_call() || item->has_want() || item->has_piece());
      if (!goes_first && message->num_served < message->postponed.size()) {
        Serve(*message->postponed[message->num_served++]);
        continue;
      }
      if (item == nullptr) {
        incoming_ = nullptr;
        break;
      }
      ++message->num_taken;
      if (peer_.incarnations.empty()) {
        RETURN_IF_ERROR(OnHello(item->hello()));
      } else if (item->has_call()) {
        const tensorflow::RunGraphRequest& request = item->call().request();
        inbox_.AddOffers(request.step_id(), request.tensord_offered_edges());
        message->postponed.push_back(item->mutable_call());
      } else {
        RETURN_IF_ERROR(OnItem(*item, batch.sent_micros(), reader));
      }
    }
    return absl::OkStatus();
  });
}

absl::Status Link::OnItem(link::Item& item, int64_t sent_micros, PacketReader& payload) {
  switch (item.kind_case()) {
    case link::Item::kWant: {
      const link::Want& want = item.want();
      uint64_t ticket = want.first_ticket();
      for (const EdgeId edge : want.edges()) {
        SendWhenMade(want.step_id(), {edge, {want.frame(), want.iteration()}}, ticket++);
      }
      break;
    }
    case link::Item::kUnwantStep:
      hub_.steps_.Withdraw(item.unwant_step(), this);
      writer_->Post([&](Outbox& outbox) { outbox.DropLargeTensors(item.unwant_step()); });
      break;
    case link::Item::kPiece:
      return inbox_.OnPiece(item.piece(), sent_micros, payload);
    case link::Item::kFailure:
      inbox_.OnFailure(item.failure());
      break;
    case link::Item::kReply:
      EndCall(item.reply().id(), std::move(*item.mutable_reply()->mutable_response()));
      break;
    case link::Item::kCancelCall:
      CancelServed(item.cancel_call());
      break;
    case link::Item::kCleanUpStep:
      hub_.steps_.Cleanup(item.clean_up_step());
      break;
    case link::Item::kPing:
      if (item.ping()) writer_->Post([](Outbox& outbox) { outbox.AddItem().set_ping(false); });
      break;
    default:
      return InvalidArgument("A link message has an unexpected item");
  }
  return absl::OkStatus();
}

void Link::Ping() {
  writer_->Post([](Outbox& outbox) { outbox.AddItem().set_ping(true); });
}

void Link::Close(std::string_view cause) {
  const absl::Status lost = Lost(cause.empty() ? kUsualCause : cause);
  const BatchScope batch;
  absl::flat_hash_map<uint64_t, Cancellation> served;
  {
    MutexLock lock(mu_);
    served.swap(served_);
  }
  hub_.Remove(*this, peer_);
  if (cause.empty() && hub_.probe_ && !peer_.incarnations.empty()) {
    hub_.probe_(peer_.incarnations.front(), [self = shared_from_this(), lost](bool is_running) {
      self->FailWaiters(is_running ? OnlyConnectionLost(self->peer_.task) : lost);
    });
  } else {
    FailWaiters(lost);
  }
  for (const auto& [id, cancellation] : served) cancellation.Cancel(lost);
  hub_.steps_.WithdrawFromAllSteps(this);
  writer_->Close();
}

void Link::FailWaiters(const absl::Status& why) {
  const BatchScope batch;
  Calls made;
  {
    MutexLock lock(mu_);
    lost_ = why;
    made.swap(made_);
  }
  inbox_.Close(why);
  for (auto& [id, done] : made) done(why);
}

absl::Status Link::Lost(std::string_view cause) const {
  return Unavailable("The connection to ", peer_.task, " was lost. ", cause);
}

bool Link::has_calls() {
  MutexLock lock(mu_);
  return !made_.empty();
}

bool Link::is_in_use() {
  if (!inbox_.empty() || !writer_->idle()) return true;
  MutexLock lock(mu_);
  return !made_.empty() || !served_.empty();
}

bool Link::Reaches(Incarnation device) const {
  return absl::c_linear_search(peer_.incarnations, device);
}

void Link::Recv(StepId step, const TensorKey& key, int64_t* sent_micros, DoneWith<Tensor> done) {
  if (const auto ticket = inbox_.Expect(step, key, sent_micros, std::move(done))) {
    writer_->Post([&](Outbox& outbox) { outbox.AddWant(step, key, *ticket); });
  }
}

void Link::Abandon(StepId step, const absl::Status& why) {
  writer_->Post([&](Outbox& outbox) { outbox.AddItem().set_unwant_step(step); });
  inbox_.Abandon(step, why);
}

void Link::SendWhenMade(StepId step, const TensorKey& key, uint64_t ticket) {
  hub_.steps_.Recv(step, key, this, [writer = writer_, step, ticket](absl::StatusOr<Tensor> value) {
    const bool is_proto = value.ok() && value->has_value() && !IsPlain(value->dtype());
    if (is_proto) value = AsProtoBytes(*value);
    writer->Post([&](Outbox& outbox) {
      if (!value.ok()) return outbox.AddFailure(ticket, value.status());
      outbox.AddTensor(step, ticket, *std::move(value), is_proto);
    });
  });
}

void Link::RunGraph(const Cancellation& cancellation, const tensorflow::RunGraphRequest& request,
                    DoneWith<tensorflow::RunGraphResponse> done) {
  const StepId step = request.step_id();
  const std::vector<EdgeId> offered(request.tensord_offered_edges().begin(),
                                    request.tensord_offered_edges().end());
  link::Call call;
  *call.mutable_request() = request;
  auto on_cancel = std::make_shared<Cancellation::Subscription>();
  DoneWith<tensorflow::RunGraphResponse> end =
      [on_cancel, done = std::move(done)](auto outcome) mutable { done(std::move(outcome)); };
  uint64_t id = 0;
  absl::Status lost;
  {
    MutexLock lock(mu_);
    id = next_call_++;
    lost = lost_;
    if (lost.ok()) made_[id] = std::exchange(end, nullptr);
  }
  if (end) return end(lost);

  call.set_id(id);
  const size_t bytes = call.ByteSizeLong();
  writer_->Post([&](Outbox& outbox) { *outbox.AddItem(bytes).mutable_call() = std::move(call); });
  for (const EdgeId edge : offered) SendWhenMade(step, {edge, {}}, OfferTicket(step, edge));
  *on_cancel = cancellation.OnCancel([self = shared_from_this(), id](absl::Status why) {
    self->writer_->Post([&](Outbox& outbox) { outbox.AddItem().set_cancel_call(id); });
    self->EndCall(id, std::move(why));
  });
}

void Link::EndCall(uint64_t call, absl::StatusOr<tensorflow::RunGraphResponse> outcome) {
  Calls::node_type waiting;
  {
    MutexLock lock(mu_);
    waiting = made_.extract(call);
  }
  if (waiting) waiting.mapped()(std::move(outcome));
}

void Link::CleanupGraph(StepId step) {
  writer_->Post([&](Outbox& outbox) { outbox.AddItem().set_clean_up_step(step); });
}

void Link::Serve(link::Call& call) {
  struct Served {
    explicit Served(tensorflow::RunGraphRequest proto) : proto(std::move(proto)) {}
    const tensorflow::RunGraphRequest proto;
    const ProtoMessageView<tensorflow::RunGraphRequest> request{proto};
    OwnedProtoMessage<tensorflow::RunGraphResponse> response;
  };
  call.mutable_request()->set_store_errors_in_response_body(true);
  const auto served = std::make_shared<Served>(std::move(*call.mutable_request()));
  CallOptions options;
  options.link = shared_from_this();
  {
    MutexLock lock(mu_);
    served_.insert_or_assign(call.id(), options.cancellation);
  }
  hub_.worker_.RunGraph(
      options, served->request, served->response,
      [self = shared_from_this(), served, id = call.id()](absl::Status status) {
        {
          MutexLock lock(self->mu_);
          self->served_.erase(id);
        }
        self->inbox_.DropOffers(served->proto.step_id(), served->proto.tensord_offered_edges());
        const size_t bytes = served->response.fields().ByteSizeLong();
        if (bytes > kMaxProtoBytes) status = TooLarge("A fetch", bytes);
        RouteError(status, served->request, served->response).IgnoreError();
        self->writer_->Post([&](Outbox& outbox) {
          link::Reply& reply = *outbox.AddItem(bytes).mutable_reply();
          reply.set_id(id);
          *reply.mutable_response() = std::move(served->response.mutable_fields());
        });
      });
}

void Link::CancelServed(uint64_t call) {
  std::optional<Cancellation> cancellation;
  {
    MutexLock lock(mu_);
    if (const auto found = served_.find(call); found != served_.end()) cancellation = found->second;
  }
  if (cancellation) cancellation->Cancel(AsDerived(Cancelled("The master cancelled the step")));
}

}  // namespace tensord
