#ifndef TENSORD_RUNTIME_LINK_LINK_H_
#define TENSORD_RUNTIME_LINK_LINK_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensord/platform/thread_loan.h"
#include "tensord/runtime/core/worker_interface.h"
#include "tensord/runtime/link/inbox.h"
#include "tensord/runtime/link/link_writer.h"
#include "tensord/runtime/rendezvous/rendezvous_mgr.h"

namespace tensord {

class Link;

// A task at one end of a link.
struct LinkEnd {
  std::string task;
  std::vector<Incarnation> incarnations;
};

// A task's open links, and what they serve. The references outlive the links. Thread-safe.
class LinkHub {
 public:
  LinkHub(LinkEnd self, WorkerInterface& worker, RendezvousMgr& steps)
      : self_(std::move(self)), worker_(worker), steps_(steps) {}

  // Finds out whether the task with that device is still running.
  using Probe = std::function<void(Incarnation device, absl::AnyInvocable<void(bool)> done)>;

  // Call these before there is any link. With the first, a link that breaks does not blame a peer
  // that has only hung up. With the second, a slow kernel holds up no later message.
  void ProbeLostPeersWith(Probe probe) { probe_ = std::move(probe); }
  void ReplaceSlowReaders(Timer& timer, ThreadPool& pool) { reader_watch_.emplace(timer, pool); }
  const ReaderWatch* reader_watch() const { return reader_watch_ ? &*reader_watch_ : nullptr; }

  // A link to the task with that device, whichever end opened it, or null.
  std::shared_ptr<Link> Find(Incarnation device) const;
  // Whether no link has anything left to write.
  bool idle() const;

 private:
  friend class Link;

  void Add(const std::shared_ptr<Link>& link, const LinkEnd& peer);
  void Remove(const Link& link, const LinkEnd& peer);

  const LinkEnd self_;
  WorkerInterface& worker_;
  RendezvousMgr& steps_;
  Probe probe_;
  std::optional<ReaderWatch> reader_watch_;
  mutable Mutex mu_;
  // Two tasks may each open one at the same moment.
  absl::flat_hash_map<Incarnation, std::vector<std::shared_ptr<Link>>> links_ ABSL_GUARDED_BY(mu_);
};

// One end of the stream between two tensord tasks (link.proto). It carries their tensors, RunGraph
// calls and clean-up, so that a step costs a few messages however many tensors cross. Thread-safe.
class Link final : public TensorLink, public std::enable_shared_from_this<Link> {
 public:
  Link(LinkHub& hub, LinkStream& stream);

  // For the transport. The end that opened the stream begins with `Greet`. Messages are passed on
  // one at a time, and an error means that the stream must be closed. `Close` comes last.
  void Greet(LinkEnd peer);
  absl::Status OnMessage(PacketReader& reader);
  // Both end early if their thread is a ReplaceableReader and is replaced. The new one then calls
  // this for the rest of the message.
  absl::Status ResumeMessage(PacketReader& reader);
  void OnWritten() { writer_->OnWritten(); }
  const LinkEnd& peer() const { return peer_; }
  // Makes the other end send something, and shows it that this one lives.
  void Ping();
  // Without a `cause`, the waiting calls and receives fail once the hub has probed the peer.
  void Close(std::string_view cause = {});

  bool Reaches(Incarnation device) const override;
  void Recv(StepId step, const TensorKey& key, int64_t* sent_micros,
            DoneWith<Tensor> done) override;
  void Abandon(StepId step, const absl::Status& why) override;

  // The worker's errors come in the response's body. This task sends the edges that the request
  // offers as soon as its own part of the step makes them.
  void RunGraph(const Cancellation& cancellation, const tensorflow::RunGraphRequest& request,
                DoneWith<tensorflow::RunGraphResponse> done);
  // Has no reply.
  void CleanupGraph(StepId step);

  // Whether a RunGraph call is waiting for its reply.
  bool has_calls();
  // Whether a step depends on the peer, or bytes wait for it.
  bool is_in_use();

 private:
  friend class LinkHub;
  using Calls = absl::flat_hash_map<uint64_t, DoneWith<tensorflow::RunGraphResponse>>;

  struct Incoming;

  absl::Status OnHello(const link::Hello& hello);
  absl::Status OnItem(link::Item& item, int64_t sent_micros, PacketReader& payload);
  void SendWhenMade(StepId step, const TensorKey& key, uint64_t ticket);
  void Serve(link::Call& call);
  void CancelServed(uint64_t call);
  void EndCall(uint64_t call, absl::StatusOr<tensorflow::RunGraphResponse> outcome);
  absl::Status Lost(std::string_view cause) const;
  void FailWaiters(const absl::Status& why);

  LinkHub& hub_;
  const std::shared_ptr<LinkWriter> writer_;
  LinkInbox inbox_;
  LinkEnd peer_;                        // Constant once the hub lists this link.
  std::shared_ptr<Incoming> incoming_;  // The reader's. One that was replaced keeps a share.

  Mutex mu_;
  absl::Status lost_ ABSL_GUARDED_BY(mu_);
  uint64_t next_call_ ABSL_GUARDED_BY(mu_) = 0;
  Calls made_ ABSL_GUARDED_BY(mu_);
  absl::flat_hash_map<uint64_t, Cancellation> served_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_LINK_LINK_H_
