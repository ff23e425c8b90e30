#ifndef TENSORD_RUNTIME_LINK_LINK_H_
#define TENSORD_RUNTIME_LINK_LINK_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tensord/platform/completion.h"
#include "tensord/platform/thread_loan.h"
#include "tensord/runtime/link/departure.h"
#include "tensord/runtime/link/link_client.h"
#include "tensord/runtime/link/link_server.h"
#include "tensord/runtime/net/connection.h"
#include "tensord/runtime/rendezvous/rendezvous_mgr.h"

namespace tensord {

class Link;

// A task at one end of a link.
struct LinkEnd {
  std::string task;
  std::vector<Incarnation> incarnations;
  // Set if it leaves its state to a successor.
  std::optional<tensorflow::TensordRestarts> restarts = std::nullopt;
  bool follows_departures = true;
};

// The task that a link serves. All of it must last until the link's ticket is released.
struct LinkEnv {
  LinkEnd self;
  Network& network;
  ThreadPool& pool;
  WorkerInterface& worker;
  EagerPeer& eager;
  RendezvousMgr& steps;
};

// One end of the connection between two tensord tasks (link.proto). It carries their tensors and
// the calls that have tensors, so that a step costs a few messages however many cross. Small steps
// run on the thread that reads it. Thread-safe.
class Link final : public Connection, public TensorLink {
 public:
  class Observer {
   public:
    virtual ~Observer() = default;
    // The peer has said who it is.
    virtual void OnOpened(const std::shared_ptr<Link>& link) = 0;
    // The peer is about to leave its state to a successor.
    virtual void OnLeaving(const Link& /*link*/) {}
    // After OnOpened. `why` is DEADLINE_EXCEEDED if the peer fell silent, and LeftForSuccessor if
    // it has left so. The waiting calls and receives fail once `done` is told whether the peer is
    // still running.
    virtual void OnLost(const Link& link, const absl::Status& why,
                        absl::AnyInvocable<void(bool)> done) = 0;
  };

  // The arguments must last until `ticket` is released, which is after the link has closed. Call
  // Start next.
  static std::shared_ptr<Link> Create(const LinkEnv& env, Observer& observer,
                                      const ReaderWatch* reader_watch,
                                      std::unique_ptr<Stream> stream, InFlight::Ticket ticket);

  // For the end that opened the stream, before Start. `done` is called once the peer has answered,
  // or the link has closed.
  void Greet(Incarnation peer_device, Done done);

  // These need the peer to have said who it is.
  const LinkEnd& peer() const { return peer_; }
  // As LinkClient's. This task also sends the edges that the request offers, as soon as its own
  // part of the step makes them.
  void RunGraph(const CallOptions& options, const RunGraphRequestWrapper& request,
                RunGraphResponseWrapper& response, Done done);
  LinkClient& client() const { return *client_; }

  LinkDeparture& departure() const { return *departure_; }

  bool Reaches(Incarnation device) const override;
  bool may_leave() const override { return peer_.restarts.has_value(); }
  bool follows_departures() const override { return peer_.follows_departures; }
  void Recv(StepId step, const TensorKey& key, int64_t* sent_micros,
            DoneWith<Tensor> done) override;
  void Abandon(StepId step, const absl::Status& why) override;

  bool is_flushed() override { return !transfers_->is_packing() && Connection::is_flushed(); }
  void Ping() override;

 private:
  struct Incoming;

  Link(const LinkEnv& env, Observer& observer, const ReaderWatch* reader_watch,
       std::unique_ptr<Stream> stream, InFlight::Ticket ticket);

  std::shared_ptr<Link> self() { return std::static_pointer_cast<Link>(shared_from_this()); }

  absl::StatusOr<ReadResult> Read(Stream& stream) override;
  absl::Status FillQueue(SendQueue& queue) override;
  void OnClosed(const absl::Status& why) override;
  bool IsPeerAwaited() override;
  void OnPeerSilent() override;

  // Each stops when the stream has no more bytes, or this thread has been replaced as the reader.
  absl::Status ReadMessages(Stream& stream);
  // Returns whether it came to the end of the message.
  absl::StatusOr<bool> ActOn(Incoming& message, Stream& stream);
  absl::StatusOr<std::optional<LinkInbox::Arrival>> BeginPiece(const link::Piece& piece);
  absl::Status OnItem(link::Item& item, Incoming& message);
  absl::Status OnHello(const link::Hello& hello);
  absl::Status OnDeparture(link::Departure stage);
  void SendHello(Incarnation peer_device);
  void SendWhenMade(StepId step, const TensorKey& key, TransferId id);
  void FailWaiters(const absl::Status& why);

  const LinkEnv& env_;
  Observer& observer_;
  const ReaderWatch* const reader_watch_;
  // Constant after Create.
  std::shared_ptr<LinkTransfers> transfers_;
  std::shared_ptr<LinkClient> client_;
  std::shared_ptr<LinkServer> server_;
  std::shared_ptr<LinkDeparture> departure_;

  // The reader's, and then OnClosed's.
  InFlight::Ticket ticket_;
  Done on_greeted_;
  PacketReader reader_;
  std::shared_ptr<Incoming> incoming_;  // A reader that was replaced keeps a share.
  LinkEnd peer_;                        // Constant once `is_open_`.
  std::atomic<bool> is_open_ = false;

  bool has_greeted_ = false;  // The writer's.
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_LINK_LINK_H_
