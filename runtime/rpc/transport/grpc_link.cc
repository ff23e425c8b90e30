#include "tensord/runtime/rpc/transport/grpc_link.h"

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "grpcpp/generic/generic_stub_callback.h"
#include "grpcpp/server_context.h"
#include "tensord/platform/thread_loan.h"

namespace tensord {
namespace {

constexpr char kLinkMethod[] = "/tensord.LinkService/Open";

// What the two ends share. Reading goes on until the stream fails, and that closes the link.
template <typename Reactor>
class StreamEnd : public Reactor, public LinkStream {
 protected:
  explicit StreamEnd(LinkHub& hub)
      : reader_watch_(hub.reader_watch()), link_(std::make_shared<Link>(hub, *this)) {}

  Link& link() const { return *link_; }
  void ReadNext() { this->StartRead(&incoming_); }
  virtual void Cancel() = 0;
  // For Link::Close.
  virtual std::string KnownCause() const { return {}; }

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
    const RationedThreadLoans ration;
    if (!ok) return Close();
    if (const grpc::Status status = incoming_.Dump(&slices_); !status.ok()) {
      return ReadNextOrClose(FromGrpc(status));
    }
    incoming_.Clear();
    for (const grpc::Slice& slice : slices_) fragments_.push_back(BytesOf(slice));
    reader_.emplace(fragments_);
    Deliver(&Link::OnMessage);
  }

  void Deliver(absl::Status (Link::*act)(PacketReader&)) {
    absl::Status status;
    {
      // Once this thread is replaced, the stream may end and take this object with it.
      const std::shared_ptr<Link> link = link_;
      const ReplaceableReader role(reader_watch_, [this] { Deliver(&Link::ResumeMessage); });
      status = (*link.*act)(*reader_);
      if (ReplaceableReader::IsReplaced()) return;
    }
    fragments_.clear();
    slices_.clear();
    ReadNextOrClose(status);
  }

  void ReadNextOrClose(const absl::Status& status) {
    if (status.ok()) return ReadNext();
    LOG(WARNING) << "Closing a link from another task: " << status.message();
    Close();
  }

  void Close() {
    Cancel();
    const std::shared_ptr<Link> link = link_;  // Closing it ends this object.
    link->Close(KnownCause());
  }

  const ReaderWatch* const reader_watch_;
  const std::shared_ptr<Link> link_;
  grpc::ByteBuffer incoming_;
  std::vector<grpc::Slice> slices_;
  std::vector<std::string_view> fragments_;
  std::optional<FragmentReader> reader_;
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

  void Start(std::shared_ptr<const GrpcChannel::Connection> connection,
             std::shared_ptr<grpc::Channel> channel, LinkEnd peer) {
    connection_ = std::move(connection);
    on_loss_ = connection_->lost.OnCancel(
        [context = context_](const absl::Status& /*why*/) { context->TryCancel(); });
    grpc::GenericStubCallback(std::move(channel))
        .PrepareBidiStreamingCall(context_.get(), kLinkMethod, {}, this);
    AddHold();  // Writes begin outside reactions.
    link().Greet(std::move(peer));
    ReadNext();
    StartCall();
  }

 private:
  void Cancel() override { context_->TryCancel(); }
  std::string KnownCause() const override {
    return std::string(connection_->lost.status().message());
  }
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
  std::shared_ptr<const GrpcChannel::Connection> connection = channel.connection();
  std::shared_ptr<grpc::Channel> resolved = connection->channel->current();
  if (!resolved) return;  // It was dropped since the peer answered.
  if (InFlight::Ticket ticket = channel.calls().work.Enter()) {
    (new OpenedEnd(hub, std::move(ticket)))
        ->Start(std::move(connection), std::move(resolved), std::move(peer));
  }
}

}  // namespace tensord
