#include "tensord/runtime/rpc/grpc_link.h"

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "grpcpp/generic/generic_stub_callback.h"
#include "grpcpp/server_context.h"

namespace tensord {
namespace {

constexpr char kLinkMethod[] = "/tensord.LinkService/Open";

// What the two ends share. Reading goes on until the stream fails, and that closes the link.
template <typename Reactor>
class StreamEnd : public Reactor, public LinkStream {
 protected:
  explicit StreamEnd(LinkHub& hub) : link_(std::make_shared<Link>(hub, *this)) {}

  Link& link() const { return *link_; }
  void ReadNext() { this->StartRead(&incoming_); }
  virtual void Cancel() = 0;

 private:
  bool Write(std::vector<PacketPart> message) override {
    std::vector<grpc::Slice> slices;
    slices.reserve(message.size());
    for (PacketPart& part : message) {
      slices.push_back(part.lender.has_value()
                           ? LendSlice(std::move(part.lender), part.offset, part.size)
                           : GiveSlice(std::move(part.copy)));
    }
    grpc::ByteBuffer(slices.data(), slices.size()).Swap(&outgoing_);
    slices.clear();  // So that the end of the write frees the lenders.
    this->StartWrite(&outgoing_);
    return false;
  }

  void OnWriteDone(bool ok) override {
    outgoing_.Clear();
    if (!ok) Cancel();
    link_->OnWritten();
  }

  void OnReadDone(bool ok) override {
    if (ok) {
      const absl::Status status = Deliver();
      if (status.ok()) return ReadNext();
      LOG(WARNING) << "Closing a link from another task: " << status.message();
    }
    Cancel();
    link_->Close();
  }

  absl::Status Deliver() {
    std::vector<grpc::Slice> slices;
    RETURN_IF_ERROR(FromGrpc(incoming_.Dump(&slices)));
    incoming_.Clear();
    std::vector<std::string_view> fragments;
    fragments.reserve(slices.size());
    for (const grpc::Slice& slice : slices) fragments.push_back(BytesOf(slice));
    FragmentReader reader(fragments);
    return link_->OnMessage(reader);
  }

  const std::shared_ptr<Link> link_;
  grpc::ByteBuffer incoming_;
  grpc::ByteBuffer outgoing_;
};

class AcceptedEnd final : public StreamEnd<GrpcService::Stream> {
 public:
  AcceptedEnd(LinkHub& hub, grpc::CallbackServerContext& context)
      : StreamEnd(hub), context_(context) {
    ReadNext();
  }

 private:
  void Cancel() override { context_.TryCancel(); }
  void Release() override { Finish(grpc::Status::CANCELLED); }
  void OnDone() override { delete this; }

  grpc::CallbackServerContext& context_;
};

class OpenedEnd final
    : public StreamEnd<grpc::ClientBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>> {
 public:
  OpenedEnd(LinkHub& hub, InFlight::Ticket ticket) : StreamEnd(hub), ticket_(std::move(ticket)) {}

  void Start(const GrpcChannel& channel, LinkEnd peer) {
    connection_ = channel.connection();
    on_loss_ = connection_->lost.OnCancel(
        [context = context_](const absl::Status& /*why*/) { context->TryCancel(); });
    grpc::GenericStubCallback(connection_->channel)
        .PrepareBidiStreamingCall(context_.get(), kLinkMethod, {}, this);
    AddHold();  // Writes begin outside reactions.
    link().Greet(std::move(peer));
    ReadNext();
    StartCall();
  }

 private:
  void Cancel() override { context_->TryCancel(); }
  void Release() override { RemoveHold(); }
  void OnDone(const grpc::Status& /*status*/) override { delete this; }

  const InFlight::Ticket ticket_;
  const std::shared_ptr<grpc::ClientContext> context_ = std::make_shared<grpc::ClientContext>();
  std::shared_ptr<const GrpcChannel::Connection> connection_;
  Cancellation::Subscription on_loss_;
};

}  // namespace

void AddLinkService(LinkHub& hub, GrpcService& service) {
  service.AddStream(kLinkMethod, [&hub](grpc::CallbackServerContext* context) {
    return new AcceptedEnd(hub, *context);
  });
}

void OpenLink(LinkHub& hub, const GrpcChannel& channel, LinkEnd peer) {
  if (InFlight::Ticket ticket = channel.calls().work.Enter()) {
    (new OpenedEnd(hub, std::move(ticket)))->Start(channel, std::move(peer));
  }
}

}  // namespace tensord
