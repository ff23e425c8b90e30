#ifndef TENSORD_RUNTIME_LINK_LINK_H_
#define TENSORD_RUNTIME_LINK_LINK_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensord/runtime/link/inbox.h"
#include "tensord/runtime/link/link_writer.h"
#include "tensord/runtime/rendezvous_mgr.h"
#include "tensord/runtime/worker_interface.h"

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
  mutable Mutex mu_;
  // Two tasks may each open one at the same moment.
  absl::flat_hash_map<Incarnation, std::vector<std::shared_ptr<Link>>> links_ ABSL_GUARDED_BY(mu_);
};

// One end of the stream between two tensord tasks (link.proto). It carries their tensors, RunGraph
// calls and clean-up, so that a step costs a few messages however many tensors cross. Thread-safe.
class Link final : public TensorLink, public std::enable_shared_from_this<Link> {
 public:
  static constexpr std::string_view kUsualCause = "It may have stopped or restarted.";

  Link(LinkHub& hub, LinkStream& stream);

  // For the transport. The end that opened the stream begins with `Greet`. Messages are passed on
  // one at a time, and an error means that the stream must be closed. `Close` comes last.
  void Greet(LinkEnd peer);
  absl::Status OnMessage(PacketReader& reader);
  void OnWritten() { writer_->OnWritten(); }
  const LinkEnd& peer() const { return peer_; }
  // Makes the other end send something, and shows it that this one lives.
  void Ping();
  void Close(std::string_view cause = kUsualCause);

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

 private:
  friend class LinkHub;
  using Calls = absl::flat_hash_map<uint64_t, DoneWith<tensorflow::RunGraphResponse>>;

  absl::Status OnHello(const link::Hello& hello);
  absl::Status OnItem(link::Item& item, int64_t sent_micros, PacketReader& payload);
  void SendWhenMade(StepId step, const TensorKey& key, uint64_t ticket);
  void Serve(link::Call& call);
  void CancelServed(uint64_t call);
  void EndCall(uint64_t call, absl::StatusOr<tensorflow::RunGraphResponse> outcome);
  absl::Status Lost(std::string_view cause = kUsualCause) const;

  LinkHub& hub_;
  const std::shared_ptr<LinkWriter> writer_;
  LinkInbox inbox_;
  LinkEnd peer_;  // Constant once the hub lists this link.

  Mutex mu_;
  bool closed_ ABSL_GUARDED_BY(mu_) = false;
  uint64_t next_call_ ABSL_GUARDED_BY(mu_) = 0;
  Calls made_ ABSL_GUARDED_BY(mu_);
  absl::flat_hash_map<uint64_t, Cancellation> served_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_LINK_LINK_H_
